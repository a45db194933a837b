"""`brevox score`: a list of trials in, their likelihood ratios out."""

from pathlib import Path

import click
import numpy as np

from brevox.cli.options import PATH, check_output, end_with_refusals, model_option
from brevox.core.embeddings import Embeddings
from brevox.core.errors import InputError
from brevox.formats.data import read_data
from brevox.formats.embeddings import embeddings_extractor
from brevox.formats.scores import write_scores
from brevox.formats.trials import Trials, read_trials
from brevox.model import load


@click.command()
@click.argument("data", type=PATH)
@click.option("--trials", "trial_list", type=PATH, required=True, help="Lines of `enrol test`.")
@click.option("-o", "--output", type=PATH, required=True, metavar="SCORES", help="File to write.")
@model_option
def command(data: Path, trial_list: Path, output: Path, model: str) -> None:
    """Score trials between the segments of DATA: audio, or its embeddings."""
    check_output(output, data, trial_list, model)
    loaded, items, trials = load(model), read_data(data), read_trials(trial_list)
    if isinstance(items, Embeddings):
        if embeddings_extractor(data) != loaded.extractor_fingerprint:
            raise InputError(
                f"{data} does not come from this model's extractor; embed the audio with this "
                "model, or train a model on embeddings like these"
            )
        parties = loaded.prepare(items)
        write_scores(output, trials, loaded.score(parties, parties, *trials.rows(items.ids)))
        return
    ids = np.array([segment.id for segment in items])
    enrol, test = trials.rows(ids)
    needed = np.zeros(len(items), bool)
    needed[enrol] = needed[test] = True
    done = loaded.embed_segments([items[row] for row in np.flatnonzero(needed)])
    embedded = needed & ~np.isin(ids, list(done.refusals))
    usable, place = embedded[enrol] & embedded[test], np.cumsum(embedded) - 1
    outcome = "nothing was written"
    if done.embeddings is not None and usable.any():
        parties = loaded.prepare(done.embeddings)
        llrs = loaded.score(parties, parties, place[enrol[usable]], place[test[usable]])
        write_scores(output, Trials(trials.enrol.filter(usable), trials.test.filter(usable)), llrs)
        outcome = f"{output} lacks their {np.count_nonzero(~usable)} trials"
    end_with_refusals(done.refusals, outcome)
