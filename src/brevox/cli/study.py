"""`brevox study`: both papers' experiments on any corpus."""

import logging
from pathlib import Path

import click

from brevox.cli.options import PATH, pipes_option, where_option
from brevox.core.errors import InputError
from brevox.core.files import write_atomically
from brevox.formats.manifest import read_segments
from brevox.studies import Design, run_study

log = logging.getLogger(__name__)


def _parse_durations(_: click.Context, __: click.Parameter, given: str | None) -> list[float]:
    try:
        return [] if given is None else [float(text) for text in given.split(",")]
    except ValueError:
        raise click.BadParameter("write seconds with commas between, such as 2,5,10") from None


@click.command()
@click.argument("train", type=PATH)
@click.option(
    "--eval",
    "evaluation",
    type=PATH,
    required=True,
    metavar="EVAL",
    help="Whole recordings of other speakers, who only ever test.",
)
@click.option("-o", "--output", type=PATH, required=True, metavar="OUT", help="Folder to write.")
@where_option
@pipes_option
@click.option(
    "--durations",
    metavar="S,S,...",
    callback=_parse_durations,
    help="Seconds of speech; by default 1, 2, 3 and each paper's own.",
)
@click.option("--quick", is_flag=True, help="Small systems on a sample of the audio.")
@click.option(
    "--in-sample",
    is_flag=True,
    help="Embed training speakers with the extractor that they trained, as the papers do.",
)
@click.option("--seed", type=click.IntRange(0), default=0, help="Of all random choices.")
@click.option("--cache", type=PATH, metavar="DIR", help="For finished steps; by default OUT/cache.")
def command(
    train: Path,
    evaluation: Path,
    output: Path,
    where: dict[str, str],
    allow_pipes: bool,
    durations: list[float],
    quick: bool,
    in_sample: bool,
    seed: int,
    cache: Path | None,
) -> None:
    """Find which duration treatment suits your data.

    TRAIN and EVAL are speaker folders or manifests, and --where filters both. Writes
    results.json, report.html and best.toml, a recipe for the best treatment.
    """
    # A missing extra should be named before the work, not after it.
    from brevox.studies.report import study_page

    design = Design.of(durations, quick=quick, held_out=not in_sample, seed=seed)
    if output.exists() and not output.is_dir():
        raise InputError(f"{output} is a file; name a folder to write in")
    corpora = [read_segments(data, where, allow_pipes=allow_pipes) for data in (train, evaluation)]
    output.mkdir(parents=True, exist_ok=True)
    results = run_study(corpora[0], corpora[1], design, cache or output / "cache")
    results.write(output / "results.json")
    with write_atomically(output / "best.toml") as stream:
        stream.write(results.comparison.recipe.encode())
    inputs = {"TRAIN": str(train), "EVAL": str(evaluation)}
    if where:
        inputs["Only rows with"] = ", ".join(f"{name}={value}" for name, value in where.items())
    study_page(results, inputs).write(output / "report.html")
    click.echo("\n".join(results.answer))
    log.info("Wrote %s", output / "report.html")
