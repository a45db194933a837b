"""What each part of the default recipe contributes.

    python benchmarks/ablation.py TRAIN SPEECH --cache DIR --work DIR

Each row refits the back end and calibration with one change, on the same extractors. `--cache`
is the one given to `brevox train`, and `--work` the one given to conditions.py.
"""

import argparse
import copy
from dataclasses import replace
from pathlib import Path

import msgspec
import numpy as np
from conditions import Evaluation

import brevox
from brevox.backend import Backend, Centre, Cosine, LengthNorm, Plda
from brevox.calibration import Logistic, Qmf, QualityAware
from brevox.formats.manifest import read_segments
from brevox.metrics import cllr, confidence_intervals, difference_intervals
from brevox.recipe import read_recipe
from brevox.training.back_end import fit_back_end
from brevox.training.copies import CLEAN
from brevox.training.train import train_extractors
from brevox.training.workspace import Workspace

OTHER_CONDITIONS = ("telephone test", "one room")


def variants(recipe, examples):
    """Name, recipe and examples."""

    def changed(**parts):
        return copy.deepcopy(msgspec.structs.replace(recipe, **parts))

    def first_extractor(scorer, transforms=()):
        backend = Backend(transforms=list(transforms), scorer=scorer)
        return changed(extractors=recipe.extractors[:1], backend=backend)

    joint, normalise = recipe.backend.scorer, (Centre(), LengthNorm())
    yield "The default", changed(), examples
    plain = [msgspec.structs.replace(one, residual=msgspec.UNSET) for one in recipe.extractors]
    yield "No residual", changed(extractors=plain), examples
    yield "No cohort", changed(backend=Backend(scorer=joint)), examples
    yield "No standing", changed(calibrator=QualityAware()), examples
    yield "QMF calibration", changed(calibrator=Qmf()), examples
    yield "One scale and offset", changed(calibrator=Logistic()), examples
    yield "No degraded copies", changed(), examples[examples.channels == CLEAN]
    yield "No speed copies", changed(), examples[examples.speeds == 1]
    yield "First extractor, no cohort", first_extractor(joint), examples
    yield "… with PLDA", first_extractor(Plda(shrinkage=0.1), normalise), examples
    yield "… with cosine", first_extractor(Cosine(), normalise), examples


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("train", type=Path)
    parser.add_argument("speech", type=Path)
    parser.add_argument("--cache", type=Path, required=True)
    parser.add_argument("--work", type=Path, required=True)
    options = parser.parse_args()
    recipe = read_recipe("default")
    examples = train_extractors(read_segments(options.train), recipe, Workspace(options.cache))
    recipe.backend.scorer.shrinkage = brevox.load().recipe.backend.scorer.shrinkage
    recipe.training = msgspec.structs.replace(recipe.training, shrinkages=())
    evaluation = Evaluation(options.speech, options.work, brevox.Model(name="", recipe=recipe))
    print(
        "| Back end | Clean EER % | Clean Cllr | Against the default | Cllr, telephone test "
        "| Cllr, one room |\n|---|--:|--:|--:|--:|--:|"
    )
    default = None
    for name, changed, rows in variants(recipe, examples):
        dimensions = slice(sum(one.dimensions for one in changed.extractors))
        seen = replace(rows.embeddings, vectors=rows.embeddings.vectors[:, dimensions])
        support = fit_back_end(replace(rows, embeddings=seen), changed)
        model = brevox.Model(name=name, recipe=changed, support=support)
        clean = evaluation.scored("clean", model, dimensions)
        default = clean.llrs if default is None else default
        found = confidence_intervals(clean.llrs, clean.is_target, *clean.speakers)
        gap = difference_intervals(clean.llrs, default, clean.is_target, *clean.speakers).cllr
        others = (evaluation.scored(other, model, dimensions) for other in OTHER_CONDITIONS)
        eer = 100 * np.array([found.eer.value, found.eer.low, found.eer.high])
        print(
            f"| {name} | {eer[0]:.2f} ({eer[1]:.1f}–{eer[2]:.1f}) | {found.cllr.value:.3f} "
            f"| {gap.value:+.3f} ({gap.low:+.3f} to {gap.high:+.3f}) |",
            *(f"{cllr(other.llrs, other.is_target):.3f} |" for other in others),
            flush=True,
        )


if __name__ == "__main__":
    main()
