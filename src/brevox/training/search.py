"""Choosing the back end's settings by cross-validation over speakers."""

import copy
import logging
from collections import Counter
from dataclasses import dataclass

import numpy as np
from msgspec.structs import replace

from brevox.backend import Backend, Joint, Plda, is_long_version
from brevox.backend.scored import ScoredTrials
from brevox.calibration import QualityAware
from brevox.calibration.base import Calibrator
from brevox.core.arrays import Array
from brevox.metrics import cllr
from brevox.recipe import Recipe
from brevox.training.copies import CLEAN, seeded
from brevox.training.examples import Examples
from brevox.training.trials import HeldOutTrials, draw_trials, held_out_scores, trial_weights

log = logging.getLogger(__name__)

_DRAWS, _ROWS = 60_000, 16_000
# The setting nearest to cosine scoring wins, unless another beats it by more than this.
_NEGLIGIBLE_CLLR_SHARE = 0.005
# With fewer who have two sessions, a gain from the standing terms is as likely to be chance.
_LEAST_SPEAKERS_FOR_STANDING = 40
# Over the square of their number, this is the least ridge that the calibration gets.
_RIDGE_OF_ONE_SPEAKER = 0.2


def choose_settings(examples: Examples, recipe: Recipe) -> None:
    """Set the shrinkage and ridge, and drop the cohort and the standing terms unless they help."""
    backend, plan = recipe.backend, recipe.training
    calibrators, repeated = [recipe.calibrator], _repeated_speakers(examples)
    if isinstance(recipe.calibrator, QualityAware):
        recipe.calibrator.ridge = max(recipe.calibrator.ridge, _RIDGE_OF_ONE_SPEAKER / repeated**2)
    if isinstance(recipe.calibrator, QualityAware) and recipe.calibrator.standing:
        calibrators.insert(0, replace(recipe.calibrator, standing=False))
        if repeated < _LEAST_SPEAKERS_FOR_STANDING:
            calibrators.pop()
            recipe.calibrator = calibrators[0]
    if not (plan.shrinkages and isinstance(backend.scorer, Joint | Plda)):
        return
    sample = _sample_cuts(examples, plan.seed)
    judge = _Judge(sample, draw_trials(sample, plan.seed, _DRAWS))

    scorers = {value: replace(backend.scorer, shrinkage=value) for value in plan.shrinkages}
    scored = {value: judge.score(replace(backend, scorer=one)) for value, one in scorers.items()}
    costs = {value: judge.cost(scored[value], calibrators[0]) for value in scorers}
    for value, cost in costs.items():
        log.info("Shrinkage %g: Cllr %.4f", value, cost)
    chosen = min(costs, key=costs.__getitem__)
    if costs[max(costs)] <= (1 + _NEGLIGIBLE_CLLR_SHARE) * costs[chosen]:
        chosen = max(costs)
    backend.scorer = scorers[chosen]

    cohorts = [(backend.cohort, scored[chosen])]
    if backend.cohort:
        cohorts.insert(0, (None, judge.score(replace(backend, cohort=None))))
    options = []
    for cohort, scores in cohorts:
        for one in calibrators:
            options.append((judge.cost(scores, one, across=len(calibrators) > 1), cohort, one))
            cohort_word = "With" if cohort else "Without"
            standing = ", with standing" if one is not calibrators[0] else ""
            log.info("%s a cohort%s: Cllr %.4f", cohort_word, standing, options[-1][0])
    _, backend.cohort, recipe.calibrator = min(options, key=lambda option: option[0])


@dataclass(frozen=True)
class _Judge:
    examples: Examples
    trials: HeldOutTrials

    def score(self, backend: Backend) -> ScoredTrials:
        return held_out_scores(backend, self.examples, self.trials)

    def cost(self, scored: ScoredTrials, calibrator: Calibrator, *, across: bool = False) -> float:
        """`across` holds each fold out of the calibration too, which calibrators of different
        sizes need for a fair race."""
        llrs, folds = np.empty(len(scored)), self.examples.folds[self.trials.enrol]
        everyone, weights = np.ones(len(folds), bool), trial_weights(self.examples, self.trials)
        splits = [(folds != fold, folds == fold) for fold in np.unique(folds)]
        for seen, unseen in splits if across else [(everyone, everyone)]:
            known, new, fitted = scored[seen], scored[unseen], copy.deepcopy(calibrator)
            fitted.fit(
                known.scores, self.trials.is_target[seen], *known.sides, weights=weights[seen]
            )
            llrs[unseen] = fitted.transform(new.scores, *new.sides)
        return self._balanced_cllr(llrs)

    def _balanced_cllr(self, llrs: Array) -> float:
        """The geometric mean over clean and degraded trials, or the larger errors of the
        degraded ones would decide alone."""
        channels, is_target = self.examples.channels, self.trials.is_target
        is_clean = (channels[self.trials.enrol] == CLEAN) & (channels[self.trials.test] == CLEAN)
        kinds = [kind for kind in (is_clean, ~is_clean) if len(np.unique(is_target[kind])) == 2]
        costs = [cllr(llrs[kind], is_target[kind]) for kind in kinds or [slice(None)]]
        return float(np.prod(costs) ** (1 / len(costs)))


def _repeated_speakers(examples: Examples) -> int:
    occasions = set(zip(examples.people.tolist(), examples.occasions.tolist(), strict=True))
    sessions = Counter(person for person, _ in occasions if person)
    return sum(count > 1 for count in sessions.values())


def _sample_cuts(examples: Examples, seed: int) -> Examples:
    """Fewer rows for the search: every long version, and a random share of the cuts."""
    embeddings = examples.embeddings
    assert embeddings.sessions is not None
    kept = seeded(seed, "search").random(len(examples)) < _ROWS / len(examples)
    seconds = embeddings.qualities.seconds
    return examples[
        kept | is_long_version(embeddings.sessions, seconds, speakers=embeddings.speakers)
    ]
