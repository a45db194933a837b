"""Fitting the back end, and calibrating it on speakers that it has not seen."""

import logging
from dataclasses import replace

import msgspec
import numpy as np

from brevox.backend import Joint, ResidualCosine, is_long_version
from brevox.backend.transforms import unit_length
from brevox.calibration.channel_trace import ChannelTrace
from brevox.calibration.distortion import Distortion
from brevox.calibration.familiarity import Familiarity
from brevox.core.arrays import Array
from brevox.core.embeddings import Qualities
from brevox.core.errors import InputError
from brevox.core.progress import quiet_stages
from brevox.metrics import eer, evaluate
from brevox.model.support import Population, Support, Validation
from brevox.recipe import Recipe
from brevox.training.calibration import fit_calibrator
from brevox.training.copies import CLEAN, seeded
from brevox.training.examples import Examples
from brevox.training.search import choose_settings
from brevox.training.trials import (
    HeldOutTrials,
    draw_trials,
    held_out_scores,
    supported_bounds,
    with_like_impostors,
)

log = logging.getLogger(__name__)

EER_OF_GUESSING = 0.45
_CALIBRATION_DRAWS = 300_000
_VALIDATION_TRIALS_OF_EACH_KIND = 20_000


def fit_back_end(examples: Examples, recipe: Recipe) -> Support:
    """Fit the recipe's back end and calibrator in place."""
    seed = recipe.training.seed
    lay_out(recipe, examples.embeddings.vectors.shape[1])
    examples = replace(examples, embeddings=recipe.backend.split(examples.embeddings))
    distortion = channel_trace = None
    if (is_degraded := examples.channels != CLEAN).any():
        distortion = Distortion().fit(examples.embeddings, is_degraded)
        channel_trace = ChannelTrace().fit(examples.embeddings, is_degraded)
        traced = replace(examples, embeddings=channel_trace.transform(examples.embeddings))
        examples = with_held_out_distortion(traced)
    familiarity = Familiarity().fit(examples.embeddings)
    examples = replace(examples, embeddings=familiarity.measure(examples.embeddings))
    # The model reports the groups that it was given, not these guessed ones.
    matched = with_like_impostors(examples) if recipe.training.impostors_match else examples
    trials = draw_trials(matched, seed, _CALIBRATION_DRAWS)
    with quiet_stages():
        choose_settings(matched, recipe)
        scored = held_out_scores(recipe.backend, matched, trials)
    fit_calibrator(recipe.calibrator, examples, trials, scored, recipe.training.shared_weight)
    recipe.backend.fit(examples.embeddings)
    bounds = supported_bounds(examples, trials)
    llrs = bounds.apply(recipe.calibrator.transform(scored.scores, *scored.sides))
    metrics = evaluate(llrs, trials.is_target)
    log.info("Held-out speakers: EER %.2f %%, Cllr %.3f", 100 * metrics.eer, metrics.cllr)
    # Calibration would turn inverted scores the right way up.
    if max(metrics.eer, eer(scored.scores, trials.is_target)) >= EER_OF_GUESSING:
        raise InputError("the model cannot tell held-out speakers apart; check the speaker labels")
    return Support(
        bounds=bounds,
        distortion=distortion,
        channel_trace=channel_trace,
        same_audio_cosine=likest_sessions(examples, trials),
        familiarity=familiarity,
        population=population_of(examples, recipe.training.source),
        validation=validation_of(examples, trials, llrs, seed),
    )


def lay_out(recipe: Recipe, width: int) -> None:
    """Tell the back end which columns are whose, if the recipe's extractors give this `width`."""
    backend, extractors = recipe.backend, recipe.extractors
    is_theirs = sum(one.dimensions for one in extractors) == width
    widths = tuple(one.dimensions - one.residual_dimensions for one in extractors if is_theirs)
    if isinstance(backend.scorer, Joint) and not (backend.scorer.widths or backend.transforms):
        backend.scorer.widths = widths
    residual, backend.residual = backend.residual or ResidualCosine(), None
    if 0 < sum(widths) < width:
        backend.residual = msgspec.structs.replace(residual, start_=sum(widths), stop_=width)


def with_held_out_distortion(examples: Examples) -> Examples:
    embeddings, values = examples.embeddings, np.empty(len(examples))
    for fold in np.unique(examples.folds):
        unseen = examples.folds == fold
        fitted = Distortion().fit(embeddings[~unseen], examples.channels[~unseen] != CLEAN)
        values[unseen] = fitted.transform(embeddings[unseen]).qualities.distortion
    qualities = replace(embeddings.qualities, distortion=values)
    return replace(examples, embeddings=replace(embeddings, qualities=qualities))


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
    kept_qualities = replace(examples.embeddings.qualities, remoteness=None, channel_trace=None)
    columns = kept_qualities.columns().items()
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
