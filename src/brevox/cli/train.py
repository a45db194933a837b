"""`brevox train`: labelled speech in, a calibrated model out."""

import logging
import shutil
from contextlib import suppress
from pathlib import Path

import click
import msgspec

from brevox.cli.compute import device_option
from brevox.cli.options import (
    PATH,
    features_option,
    pipes_option,
    utt2dur_option,
    utt2spk_option,
    where_option,
)
from brevox.cli.outputs import MODEL, check_output, check_spares_audio
from brevox.core.embeddings import Embeddings
from brevox.core.errors import InputError
from brevox.extractors.hub import HUB_MODELS
from brevox.extractors.pretrained import names_network
from brevox.formats.data import read_data
from brevox.formats.embeddings import embeddings_extractor
from brevox.model.durations import needs_durations_to_train
from brevox.recipe import built_in_recipes
from brevox.training.train import choose_recipe, train

log = logging.getLogger(__name__)


@click.command()
@click.argument("data", type=PATH)
@click.option("-o", "--output", type=PATH, required=True, metavar="MODEL", help="File to write.")
@click.option(
    "--recipe",
    metavar="R",
    help=f"A TOML file, or one of: {', '.join(built_in_recipes())}. "
    "By default, the one that suits the extractor.",
)
@click.option(
    "--extractor",
    default="ivector",
    metavar="E",
    help=f"ivector, which is trained too; an ONNX file; or one of: {', '.join(HUB_MODELS)}.",
)
@features_option
@where_option
@utt2dur_option
@utt2spk_option
@pipes_option
@click.option("--seed", type=click.IntRange(0), help="In place of the recipe's seed.")
@click.option("--source", metavar="TEXT", help="Where the speech comes from, for reports.")
@click.option("--cache", type=PATH, metavar="DIR", help="Keep finished steps here for later runs.")
@device_option
def command(
    data: Path,
    output: Path,
    recipe: str | None,
    extractor: str,
    features: str | None,
    where: dict[str, str],
    utt2dur: Path | None,
    utt2spk: Path | None,
    allow_pipes: bool,
    seed: int | None,
    source: str | None,
    cache: Path | None,
) -> None:
    """Train a model on DATA: speaker folders, a manifest, a Kaldi directory, or embeddings.

    After an interruption, run the same command again to resume.
    """
    check_output(output, data, recipe, extractor, utt2dur, utt2spk, kind=MODEL)
    if names_network(output):
        raise InputError(f"{output} would be taken for a network; name it {output.stem}.brevox")
    network = None if extractor == "ivector" else extractor
    chosen = choose_recipe(recipe, network)
    items = read_data(
        data,
        where,
        allow_pipes=allow_pipes,
        utt2dur=utt2dur,
        utt2spk=utt2spk,
        needs_durations=needs_durations_to_train(chosen),
    )
    check_spares_audio(output, items)
    given = {
        name: value for name, value in [("seed", seed), ("source", source)] if value is not None
    }
    chosen.training = msgspec.structs.replace(chosen.training, **given)
    own_cache = output.with_name(f"{output.name}.brevox-steps")
    try:
        model = train(
            items,
            chosen,
            extractor=network,
            features=features,
            name=output.stem,
            cache=cache or own_cache,
        )
    except InputError:
        with suppress(OSError):
            own_cache.rmdir()
        if own_cache.exists():
            log.info("Finished steps stay in %s, for the next try", own_cache)
        raise
    if isinstance(items, Embeddings):
        model.embeddings_from = embeddings_extractor(data)
    model.save(output)
    if cache is None:
        shutil.rmtree(own_cache, ignore_errors=True)
    log.info("Wrote %s", output)
