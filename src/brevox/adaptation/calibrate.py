"""Refitting a model's calibration on a few labelled speakers."""

from dataclasses import dataclass, replace

import msgspec
import numpy as np

from brevox.adaptation.data import Data, gather
from brevox.adaptation.held_out import FOLDS, fair_scores, fold_pairs, without_training_speakers
from brevox.adaptation.results import Calibration
from brevox.adaptation.trust import (
    NEGLIGIBLE_DRIFT,
    drift,
    move_familiarity,
    new_familiarity,
    provisional,
)
from brevox.backend.scored import ScoredTrials
from brevox.calibration import Logistic
from brevox.calibration.bounds import Bounds
from brevox.calibration.corrected import Corrected
from brevox.calibration.familiarity import Familiarity
from brevox.core.arrays import Array
from brevox.core.errors import InputError
from brevox.metrics import Interval, confidence_intervals, evaluate
from brevox.metrics.intervals import MIN_SPEAKERS
from brevox.model import Model
from brevox.model.false_accept import Impostors
from brevox.model.support import Support
from brevox.training.back_end import EER_OF_GUESSING, likest_sessions, population_of, validation_of
from brevox.training.examples import Examples
from brevox.training.folds import assign_folds
from brevox.training.trials import HeldOutTrials, draw_trials, supported_bounds

_DRAWS_PER_SPEAKER, _MOST_DRAWS = 600, 60_000
# Keeps a first calibration's scale finite where the trials hold hardly an error.
_FIRST_RIDGE = 0.05
_TOLERATED_MISCALIBRATION = 0.1
_RESAMPLES = 200


@dataclass(frozen=True)
class _Scored:
    examples: Examples
    trials: HeldOutTrials
    raw: ScoredTrials

    def __getitem__(self, rows: Array) -> "_Scored":
        return _Scored(self.examples, self.trials[rows], self.raw[rows])

    def llrs(self, calibrator: Corrected) -> Array:
        return calibrator.transform(self.raw.scores, *self.raw.sides)

    def cllr(self, llrs: Array) -> Interval:
        people, trials = self.examples.people, self.trials
        sides = people[trials.enrol], people[trials.test]
        return confidence_intervals(llrs, trials.is_target, *sides, resamples=_RESAMPLES).cllr


def calibrate(
    data: Data, model: Model, *, name: str | None = None, source: str = ""
) -> Calibration:
    """A copy of `model` calibrated on the speakers of `data`. `source` names them in reports."""
    examples, model = gather(data, model)
    old, seed = model.support, model.recipe.training.seed
    is_first = old is None
    strangers = without_training_speakers(examples, model)
    examples = _labelled(strangers, seed, least=MIN_SPEAKERS if is_first else 2)
    speakers = len(set(examples.people))
    familiarity = _familiarity(old, examples, speakers)
    examples = replace(examples, embeddings=familiarity.measure(examples.embeddings))
    # `draw_trials` keeps within folds, but with so few speakers every pair is needed.
    together = replace(examples, folds=np.zeros(len(examples), int))
    trials = draw_trials(together, seed, min(_DRAWS_PER_SPEAKER * speakers, _MOST_DRAWS))
    start = Corrected.of(model.recipe.calibrator)
    raw, shared_sessions = fair_scores(model.recipe.backend, start.origin_, examples, trials)
    scored = _Scored(examples, trials, raw)
    if speakers >= MIN_SPEAKERS and evaluate(raw.scores, trials.is_target).eer >= EER_OF_GUESSING:
        raise InputError("the model cannot tell these speakers apart; check the speaker labels")

    # Each pair of speakers counts as one trial: two barely move the prior, and fifty swamp it.
    start.evidence, start.conditions_ = speakers * (speakers - 1) / 2, familiarity.conditions_
    fitted = _fit(start, scored, is_first)
    llrs, bounds = scored.llrs(fitted), supported_bounds(examples, trials)
    before, confirmed = None, False
    if old:
        before = old.bounds.apply(scored.llrs(start))
        confirmed = len(old.validation) > 0 and _agree(before, old.bounds.apply(llrs), trials)
        floor = old.bounds if confirmed else provisional(old.bounds)
        bounds = Bounds(
            lowest=min(bounds.lowest, floor.lowest), highest=max(bounds.highest, floor.highest)
        )
    support = Support(
        bounds=bounds,
        familiarity=familiarity,
        population=population_of(examples, source),
        validation=validation_of(examples, trials, bounds.apply(llrs), seed),
        distortion=old.distortion if old else None,
        channel_trace=old.channel_trace if old else None,
    )
    likest = old.same_audio_cosine if old else support.same_audio_cosine
    support.same_audio_cosine = max(likest, likest_sessions(examples, trials))

    after = _held_out_llrs(start, scored, is_first) if speakers >= MIN_SPEAKERS else None
    recipe = msgspec.structs.replace(model.recipe, calibrator=fitted)
    impostors = Impostors.among(support.validation, np.arange(len(support.validation)))
    return Calibration(
        msgspec.structs.replace(model, name=name or model.name, recipe=recipe, support=support),
        speakers=speakers,
        cllr_before=None if before is None or after is None else scored.cllr(before),
        cllr_after=None if after is None else scored.cllr(bounds.apply(after)),
        bounds=bounds,
        confirmed=confirmed,
        lowest_false_accept=impostors.lowest_rate(0),
        shared_sessions=shared_sessions,
    )


def _labelled(examples: Examples, seed: int, least: int) -> Examples:
    """The rows with a speaker, in folds, and in impostor groups if those leave any impostors."""
    examples = examples[examples.people != ""]
    people, groups = examples.people, examples.groups
    if (count := len(set(people))) < least:
        raise InputError(
            f"calibrating needs at least {least} labelled speakers who are new to the model, and "
            f"found {count}; use a folder for each speaker, a `speaker` column, or --utt2spk"
        )
    if len(set(groups)) >= count:
        groups = np.full(len(groups), "")
    # These trials cross folds, so small groups need not make the folds few. With two or three,
    # leaving a pair out would leave the back end all but unadapted.
    folds = assign_folds(people, examples.occasions, np.zeros(len(people)), FOLDS, seed)
    return replace(examples, folds=folds, groups=groups)


def _familiarity(old: Support | None, examples: Examples, speakers: int) -> Familiarity:
    if old is None:
        return new_familiarity(examples.embeddings, examples.folds)
    return move_familiarity(old.familiarity, examples.embeddings, speakers)


def _fit(start: Corrected, scored: _Scored, is_first: bool) -> Corrected:
    calibrator, is_target = msgspec.structs.replace(start), scored.trials.is_target
    if is_first:
        calibrator.base_ = Logistic(ridge=_FIRST_RIDGE / start.evidence).fit(
            scored.raw.scores, is_target
        )
    return calibrator.fit(scored.raw.scores, is_target, *scored.raw.sides)


def _agree(before: Array, after: Array, trials: HeldOutTrials) -> bool:
    """A small correction is not enough, as the prior allows a few speakers no other."""
    is_calibrated = evaluate(before, trials.is_target).c_mc <= _TOLERATED_MISCALIBRATION
    return is_calibrated and drift(before, after) <= NEGLIGIBLE_DRIFT


def _held_out_llrs(start: Corrected, scored: _Scored, is_first: bool) -> Array | None:
    """None if leaving some speakers out leaves no targets or no impostors."""
    llrs, folds, trials = np.empty(len(scored.trials)), scored.examples.folds, scored.trials
    for pair, served in fold_pairs(scored.examples, trials):
        others = scored[~np.isin(folds[trials.enrol], pair) & ~np.isin(folds[trials.test], pair)]
        if len(set(others.trials.is_target)) < 2:
            return None
        llrs[served] = scored[served].llrs(_fit(start, others, is_first))
    return llrs
