"""Time brevox beside its peers, check that the answers agree, and write docs/speed.md's table.

\b
    micromamba create -y -p kaldi -c conda-forge 'kaldi=*=cpu*'
    python benchmarks/kaldi.py --kaldi kaldi --speech TRAIN --held-out EVAL

Both folders hold a folder for each speaker. The run needs an otherwise idle machine.
"""

import os
import tempfile
from pathlib import Path

import click
import kaldi_commands as commands
import kaldi_races as stages
from kaldi_tools import Kaldi, Race
from kaldi_workload import Workload
from threadpoolctl import threadpool_limits

ROWS = {
    "mfcc": stages.cepstra,
    "ubm": stages.ubm_iteration,
    "extractor": stages.extractor_iteration,
    "extraction": stages.extraction,
    "plda": stages.plda_training,
    "trials": commands.trials,
    "metrics": stages.metrics,
    "train": commands.training,
    "verify": commands.cold_verify,
    "cores": commands.two_cores,
}
DOCS = Path(__file__).parents[1] / "docs" / "speed.md"
START, END = "<!-- races -->\n", "<!-- end of races -->"
HEAD = [
    "| Row | Work | Peer | Peer s | Left out s | brevox s | Speed-up | Target | Agreement |",
    "|---|---|---|--:|--:|--:|--:|---|---|",
]
VERDICTS = {True: "met", False: "missed"}
FOLDER = click.Path(exists=True, file_okay=False, resolve_path=True, path_type=Path)


def line(row: str, race: Race) -> str:
    if theirs := race.theirs:
        gain = theirs.net / race.ours
        timings = f"{theirs.net:.2f} | {theirs.overhead:.2f} | {race.ours:.2f} | {gain:.1f}×"
        target = race.target and f"{race.target:g}×, {VERDICTS[gain >= race.target]}"
    else:
        timings = f"| | {race.ours:.2f} |"
        target = f"{race.target:g} s, {VERDICTS[race.ours <= race.target]}"
    agreement = race.check.text if race.check.passed else f"**disagree**: {race.check.text}"
    return f"| `{row}` | {race.work} | {race.peer} | {timings} | {target or ''} | {agreement} |"


def write_table(page: Path, lines: dict[str, list[str]]) -> None:
    """Replace the lines of these rows between the markers, and keep those of the others."""
    before, _, rest = page.read_text("utf-8").partition(START)
    table, _, after = rest.partition(END)
    kept = {
        row: [old for old in table.splitlines() if old.startswith(f"| `{row}`")] for row in ROWS
    }
    body = [one for own in (kept | lines).values() for one in own]
    page.write_text(before + START + "\n".join([*HEAD, *body, END]) + after, "utf-8")


@click.command(help=__doc__)
@click.option("--kaldi", type=FOLDER, required=True, help="Kaldi's programs, or the folder above.")
@click.option("--speech", type=FOLDER, required=True, help="Two hours or more: wav, flac or opus.")
@click.option("--held-out", type=FOLDER, help="Other speakers, on whom `train` is checked.")
@click.option(
    "--row", "rows", type=click.Choice(list(ROWS)), multiple=True, help="By default, all."
)
@click.option("--cores", type=click.IntRange(1), default=1, show_default=True)
@click.option(
    "--scale",
    type=click.FloatRange(0, min_open=True),
    default=1.0,
    help="Multiplies the data and the Gaussians; 0.02 is a smoke run.",
)
@click.option(
    "--write/--no-write", default=True, help="Update the docs, after a full-size run on one core."
)
def main(
    kaldi: Path,
    speech: Path,
    held_out: Path | None,
    rows: tuple[str, ...],
    cores: int,
    scale: float,
    write: bool,
) -> None:
    chosen = [row for row in ROWS if row in rows or not rows]
    if "train" in chosen and held_out is None:
        raise click.UsageError("the row train compares error rates, so it needs --held-out")
    os.environ["BREVOX_THREADS"] = str(cores)
    disagreeing = []
    click.echo("\n".join(HEAD))
    with tempfile.TemporaryDirectory() as name, threadpool_limits(cores):
        work, peer = Workload(speech, held_out, Path(name), scale), Kaldi(kaldi, Path(name), cores)
        for row in chosen:
            races = list(ROWS[row](work, peer))
            lines = [line(row, race) for race in races]
            click.echo("\n".join(lines))
            if not all(race.check.passed for race in races):
                disagreeing.append(row)
            elif write and scale == cores == 1:
                write_table(DOCS, {row: lines})
    if disagreeing:
        raise click.ClickException(f"the answers disagree in: {', '.join(disagreeing)}")


if __name__ == "__main__":
    main()
