"""Fitting the back end, and calibrating it on speakers that it has not seen."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace

import msgspec
import numpy as np

from brevox.backend import Backend, Cohort, Joint, Plda, is_long_version
from brevox.backend.transforms import unit_length
from brevox.calibration.distortion import Distortion
from brevox.calibration.familiarity import Familiarity
from brevox.core.arrays import Array
from brevox.core.embeddings import Qualities
from brevox.core.errors import InputError
from brevox.metrics import cllr, evaluate
from brevox.model.support import Population, Support, Validation
from brevox.recipe import Recipe
from brevox.training.copies import CLEAN, seeded
from brevox.training.examples import Examples
from brevox.training.trials import HeldOutTrials, draw_trials, held_out_scores, supported_bounds

log = logging.getLogger(__name__)

_CALIBRATION_DRAWS, _SEARCH_DRAWS = 300_000, 60_000
_SEARCH_ROWS = 16_000
_VALIDATION_TRIALS_OF_EACH_KIND = 20_000
# The setting nearest to cosine scoring wins, unless another beats it by more than this.
_NEGLIGIBLE_CLLR_SHARE = 0.005


@dataclass(frozen=True)
class HeldOut:
    trials: HeldOutTrials
    llrs: Array


def fit_back_end(examples: Examples, recipe: Recipe) -> Support:
    """Fit the recipe's back end and calibrator in place."""
    scorer, seed = recipe.backend.scorer, recipe.training.seed
    if isinstance(scorer, Joint) and not (scorer.widths or recipe.backend.transforms):
        scorer.widths = tuple(one.total_variability.rank for one in recipe.extractors)
    distortion = None
    if (is_degraded := examples.channels != CLEAN).any():
        distortion = Distortion().fit(examples.embeddings, is_degraded)
        examples = with_held_out_distortion(examples)
    with _quiet_back_end():
        _search(examples, recipe)
        held_out = calibrate_held_out(examples, recipe, _CALIBRATION_DRAWS)
    recipe.backend.fit(examples.embeddings)
    bounds = supported_bounds(examples, held_out.trials)
    llrs = bounds.apply(held_out.llrs)
    metrics = evaluate(llrs, held_out.trials.is_target)
    log.info("Held-out speakers: EER %.2f %%, Cllr %.3f", 100 * metrics.eer, metrics.cllr)
    if metrics.eer >= 0.5:
        raise InputError("the model cannot tell held-out speakers apart; check the speaker labels")
    return Support(
        bounds=bounds,
        distortion=distortion,
        same_audio_cosine=likest_sessions(examples, held_out.trials),
        familiarity=Familiarity().fit(examples.embeddings),
        population=population_of(examples, recipe.training.source),
        validation=validation_of(examples, held_out.trials, llrs, seed),
    )


@contextmanager
def _quiet_back_end() -> Iterator[None]:
    """Dozens of trial fits would each repeat the warnings that the final fit gives."""
    logger = logging.getLogger("brevox.backend")
    level = logger.level
    logger.setLevel(logging.ERROR)
    try:
        yield
    finally:
        logger.setLevel(level)


def with_held_out_distortion(examples: Examples) -> Examples:
    embeddings, values = examples.embeddings, np.empty(len(examples))
    for fold in np.unique(examples.folds):
        unseen = examples.folds == fold
        fitted = Distortion().fit(embeddings[~unseen], examples.channels[~unseen] != CLEAN)
        values[unseen] = fitted.transform(embeddings[unseen]).qualities.distortion
    qualities = replace(embeddings.qualities, distortion=values)
    return replace(examples, embeddings=replace(embeddings, qualities=qualities))


def calibrate_held_out(examples: Examples, recipe: Recipe, draws: int) -> HeldOut:
    trials = draw_trials(examples, recipe.training.seed, draws)
    scores, qualities = (
        held_out_scores(recipe.backend, examples, trials),
        examples.embeddings.qualities,
    )
    sides = qualities[trials.enrol], qualities[trials.test]
    recipe.calibrator.fit(scores, trials.is_target, *sides)
    return HeldOut(trials, recipe.calibrator.transform(scores, *sides))


def _search(examples: Examples, recipe: Recipe) -> None:
    """Choose the shrinkage, and then whether the cohort earns its place."""
    backend = recipe.backend
    if not (recipe.training.shrinkages and isinstance(backend.scorer, Joint | Plda)):
        return
    sample = _sample_cuts(examples, recipe.training.seed)

    def cost(shrinkage: float, cohort: Cohort | None) -> float:
        scorer = msgspec.structs.replace(backend.scorer, shrinkage=shrinkage)
        candidate = Backend(transforms=backend.transforms, scorer=scorer, cohort=cohort)
        trial = msgspec.structs.replace(recipe, backend=candidate)
        held_out = calibrate_held_out(sample, trial, _SEARCH_DRAWS)
        found = _balanced_cllr(sample, held_out)
        log.info("Shrinkage %g%s: Cllr %.4f", shrinkage, " with cohort" if cohort else "", found)
        return found

    costs = {shrinkage: cost(shrinkage, backend.cohort) for shrinkage in recipe.training.shrinkages}
    chosen = min(costs, key=costs.__getitem__)
    if costs[max(costs)] <= (1 + _NEGLIGIBLE_CLLR_SHARE) * costs[chosen]:
        chosen = max(costs)
    backend.scorer.shrinkage = chosen
    if backend.cohort and cost(chosen, None) <= costs[chosen]:
        backend.cohort = None


def _balanced_cllr(examples: Examples, held_out: HeldOut) -> float:
    """The geometric mean over clean and degraded trials, or the larger errors of the degraded
    ones would decide alone."""
    trials = held_out.trials
    is_clean = (examples.channels[trials.enrol] == CLEAN) & (
        examples.channels[trials.test] == CLEAN
    )
    kinds = [kind for kind in (is_clean, ~is_clean) if len(np.unique(trials.is_target[kind])) == 2]
    costs = [cllr(held_out.llrs[kind], trials.is_target[kind]) for kind in kinds or [slice(None)]]
    return float(np.prod(costs) ** (1 / len(costs)))


def _sample_cuts(examples: Examples, seed: int) -> Examples:
    """Fewer rows for the search: every long version, and a random share of the cuts."""
    embeddings = examples.embeddings
    assert embeddings.sessions is not None
    kept = seeded(seed, "search").random(len(examples)) < _SEARCH_ROWS / len(examples)
    seconds = embeddings.qualities.seconds
    return examples[
        kept | is_long_version(embeddings.sessions, seconds, speakers=embeddings.speakers)
    ]


def likest_sessions(examples: Examples, trials: HeldOutTrials) -> float:
    """A cosine a little beyond the closest clean pairs of one speaker's sessions."""
    vectors, is_clean = examples.embeddings.vectors, examples.channels == CLEAN
    targets = trials[trials.is_target & is_clean[trials.enrol] & is_clean[trials.test]]
    directions = unit_length(vectors - vectors.mean(axis=0))
    cosines = np.vecdot(directions[targets.enrol], directions[targets.test])
    likest = float(np.quantile(np.r_[cosines, 0], 0.999))
    return min(likest + 0.1 * (1 - likest), 0.999)


def validation_of(examples: Examples, trials: HeldOutTrials, llrs: Array, seed: int) -> Validation:
    shuffled = seeded(seed, "validation").permutation(len(trials))
    is_target = trials.is_target[shuffled]
    kept = np.concatenate(
        [shuffled[kind][:_VALIDATION_TRIALS_OF_EACH_KIND] for kind in (is_target, ~is_target)]
    )
    trials = trials[kept]
    columns = examples.embeddings.qualities.columns().items()
    qualities = Qualities(**{name: np.clip(v, -6e4, 6e4).astype(np.float16) for name, v in columns})
    people, groups = _numbers(examples.people), _numbers(examples.groups)
    return Validation(
        llrs[kept].astype(np.float16),
        trials.is_target,
        qualities[trials.enrol],
        qualities[trials.test],
        people[trials.enrol],
        people[trials.test],
        groups[trials.enrol],
    )


def _numbers(labels: Array) -> Array:
    codes = np.unique(labels, return_inverse=True)[1]
    return codes.astype(np.min_scalar_type(codes.max()))


def population_of(examples: Examples, description: str) -> Population:
    real = examples[examples.speeds == 1]
    seconds = real.embeddings.qualities.seconds
    whole = is_long_version(real.occasions, seconds, speakers=real.people)
    return Population(
        groups={
            str(group): len(set(examples.people[examples.groups == group]) - {""})
            for group in np.unique(examples.groups)
        },
        recordings=int(whole.sum()),
        speech_hours=round(float(seconds[whole].sum()) / 3600, 2),
        description=description,
    )
