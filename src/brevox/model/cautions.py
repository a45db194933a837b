"""What a user should know about a comparison before relying on it."""

from collections.abc import Iterator

import numpy as np

from brevox.calibration.bounds import Bounds
from brevox.model.comparison import Comparison
from brevox.model.neighbours import trained_conditions
from brevox.model.parties import Parties
from brevox.model.policy import Thresholds
from brevox.model.support import Support

_LEAST_FAMILIARITY = 0.8
_LEAST_BANDWIDTH_RATIO = 0.7
_DURATION_SLACK, _LIST_SLACK = 1.1, 2


def is_familiar(familiarity: float) -> bool:
    return bool(familiarity >= _LEAST_FAMILIARITY)


def unfamiliar_sides(comparison: Comparison) -> list[str]:
    sides = {"enrolment": comparison.enrol_familiarity, "test": comparison.test_familiarity}
    return [name for name, familiarity in sides.items() if not is_familiar(familiarity)]


def unreachable(thresholds: Thresholds, bounds: Bounds) -> dict[str, str]:
    """For each decision that no audio could earn, why."""
    found = {}
    if thresholds.same_above >= bounds.highest:
        found["same"] = f"above {thresholds.same_above:.1f}", bounds.highest
    if thresholds.different_below <= bounds.lowest:
        found["different"] = f"below {thresholds.different_below:.1f}", bounds.lowest
    return {
        decision: f'No audio can earn "{decision}" with these settings: that needs an LLR '
        f"{needed}, and the model's calibration data support none beyond {bound:.1f}."
        for decision, (needed, bound) in found.items()
    }


def cautions(comparison: Comparison, support: Support) -> Iterator[str]:
    if comparison.test_is_enrolled:
        yield (
            "The test holds the same audio as an enrolment, so the match says nothing about "
            "the speaker; use a separate recording."
        )
    if comparison.repeated_enrolments:
        yield (
            f"{comparison.repeated_enrolments} enrolment(s) repeat the audio of another, "
            "and were left out."
        )
    if disagreement := comparison.disagreement:
        yield (
            "The enrolments sound like more than one person: number "
            f"{', '.join(str(row + 1) for row in disagreement.apart)} against the rest has an "
            f"LLR of {disagreement.llr:.1f}. If they are, either person may pass."
        )
    for side in unfamiliar_sides(comparison):
        yield (
            f"The {side} is unlike the speech that the model was trained on, so the LLR was "
            "drawn towards 0 and a match is never accepted."
        )
    yield from _bandwidth_mismatch(comparison)
    yield from _untrained_durations(comparison, support)


def list_cautions(segments: Parties, support: Support) -> Iterator[str]:
    """What holds for most segments of a trial list, and so points at the data as a whole."""
    if not is_familiar(float(np.median(segments.familiarity))):
        yield (
            "Most segments are unlike those that the model was trained on, so their LLRs were "
            "drawn towards 0. Check the model, or see `brevox adapt`."
        )
    conditions, seconds = trained_conditions(support), np.median(segments.qualities.seconds)
    shortest, longest = conditions.shortest_seconds, conditions.longest_seconds
    # A model trained without durations has one stand-in for them all.
    if shortest < longest and not shortest / _LIST_SLACK <= seconds <= longest * _LIST_SLACK:
        yield (
            f"The typical segment has {seconds:.3g} s of speech, far outside the {shortest:.3g} to "
            f"{longest:.0f} s that the model was trained on. Check that durations are in seconds."
        )


def _bandwidth_mismatch(comparison: Comparison) -> Iterator[str]:
    enrol, test = comparison.enrol.bandwidth_hz, comparison.test.bandwidth_hz
    if enrol is None or test is None:
        return
    low, high = sorted([enrol.item(), test.item()])
    if low < _LEAST_BANDWIDTH_RATIO * high:
        yield (
            f"The bandwidths differ: {enrol.item() / 1000:.1f} kHz in the enrolment and "
            f"{test.item() / 1000:.1f} kHz in the test. Recordings from one kind of channel "
            "give stronger evidence."
        )


def _untrained_durations(comparison: Comparison, support: Support) -> Iterator[str]:
    conditions = trained_conditions(support)
    shortest, longest = conditions.shortest_seconds, conditions.longest_seconds
    for name, side in (("enrolment", comparison.enrol), ("test", comparison.test)):
        # The range runs between quantiles, so training went somewhat beyond it.
        if not shortest / _DURATION_SLACK <= side.seconds.item() <= longest * _DURATION_SLACK:
            yield (
                f"The {name} has {side.seconds.item():.3g} s of speech, outside the "
                f"{shortest:.2g} to {longest:.0f} s that the model was trained on, so the LLR "
                "is less well tested."
            )
