"""What would settle an inconclusive comparison, judged by how held-out trials fared."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import product
from typing import Literal

import numpy as np

from brevox.core.embeddings import Qualities
from brevox.model.cautions import unfamiliar_sides, unreachable
from brevox.model.comparison import Comparison
from brevox.model.neighbours import Neighbours, as_bits, trained_conditions
from brevox.model.policy import Thresholds
from brevox.model.support import Support

_LENGTH_FACTORS = np.array([2, 4, 8, 32, np.inf])
_LEAST_TRIALS_OF_EACH_KIND = 20
_GOOD_SHARE, _USEFUL_GAIN = 0.8, 0.15
_WORTHWHILE_STEP = 0.03
"""A longer recording is advised over a shorter one only for this much more."""
_CLEAN_SNR_DB = 40.0
_ONE_SOUND_SECONDS = 0.5
"""A single vowel may not pass for speech, and then the remedy is to say more."""


@dataclass(frozen=True)
class Advice:
    obstacle: Literal["duration", "channel", "unfamiliar", "bounds", "voices", "unknown"]
    text: str
    enrol_seconds: float | None = None
    test_seconds: float | None = None
    """The speech to aim for in all, on each side where more would help."""
    decided_share: float | None = None
    """Of the held-out trials that had what is advised."""


@dataclass(frozen=True)
class _Outlook:
    seconds: tuple[float, float]
    decided_share: float


def advise(
    comparison: Comparison, support: Support, thresholds: Thresholds, probability: float
) -> Advice:
    """`probability`, of the same speaker, weighs the held-out targets against the impostors."""
    shorter = min(comparison.enrol.seconds.item(), comparison.test.seconds.item())
    if (sides := unfamiliar_sides(comparison)) and shorter > _ONE_SOUND_SECONDS:
        return Advice(
            "unfamiliar",
            f"More of this audio will not help: the model does not recognise the "
            f"{' or the '.join(sides)} as ordinary speech. Record again, with one person "
            "talking and no music or effects.",
        )
    if ("same" if comparison.llr > 0 else "different") in unreachable(thresholds, support.bounds):
        return Advice(
            "bounds",
            "More speech will not help: the error rate asked for is out of this model's reach "
            "at this prior. Allow more errors, or calibrate on more speakers.",
        )
    return _Forecast(support, thresholds, probability).advise(comparison.enrol, comparison.test)


@dataclass(frozen=True)
class _Forecast:
    support: Support
    thresholds: Thresholds
    probability: float

    def advise(self, enrol: Qualities, test: Qualities) -> Advice:
        present = enrol.seconds.item(), test.seconds.item()
        outlooks = self._outlooks(enrol, test, *map(self._lengths, present))
        now, cheapest_first = outlooks[present], sorted(outlooks, key=sum)[1:]
        share_now = now.decided_share if now else 0.0
        # Where most trials are decided already, more speech must halve the rest.
        goal, best = max(_GOOD_SHARE, (1 + share_now) / 2), now
        for seconds in cheapest_first:
            if outlook := outlooks[seconds]:
                if outlook.decided_share >= goal and share_now < 1:
                    return _more_speech(present, now, outlook)
                if best is None or outlook.decided_share > best.decided_share + _WORTHWHILE_STEP:
                    best = outlook
        if best is None:
            return Advice(
                "unknown",
                "The model was tested on too few recordings like these to say whether more "
                "speech would help. Try a quiet, full-band recording.",
            )
        if advice := self._better_channel(enrol, test, best):
            return advice
        if best.decided_share >= share_now + _USEFUL_GAIN and best is not now:
            return _more_speech(present, now, best)
        return Advice(
            "voices",
            "More speech is unlikely to help: longer held-out trials were decided little more "
            "often. The voices may be alike, or one voice may have changed; try a recording "
            "from another occasion.",
        )

    def _lengths(self, seconds: float) -> list[float]:
        """The present length, and whole numbers of seconds up to the longest in training."""
        longest = trained_conditions(self.support).longest_seconds
        longer = np.ceil(np.minimum(seconds * _LENGTH_FACTORS, longest)).tolist()
        return [seconds, *sorted({length for length in longer if length > 1.3 * seconds})]

    def _outlooks(
        self,
        enrol: Qualities,
        test: Qualities,
        enrol_lengths: Sequence[float],
        test_lengths: Sequence[float],
    ) -> dict[tuple[float, float], _Outlook | None]:
        """For each pair of lengths on these channels; None where too few trials were like it."""
        trials = self.support.validation
        llrs, is_target = trials.wide_llrs, as_bits(trials.is_target)
        decided = as_bits(
            (llrs > self.thresholds.same_above) | (llrs < self.thresholds.different_below)
        )
        kinds = np.array([is_target, ~is_target, decided & is_target, decided & ~is_target])
        sets = Neighbours.of(self.support, enrol, test).sets(enrol_lengths, test_lengths)
        counts = np.bitwise_count(sets[:, :, None] & kinds).sum(axis=-1, dtype=np.uint32)
        lengths = product(enrol_lengths, test_lengths)
        return {
            seconds: self._outlook(seconds, *row)
            for seconds, row in zip(lengths, counts.reshape(-1, len(kinds)).tolist(), strict=True)
        }

    def _outlook(
        self,
        seconds: tuple[float, float],
        targets: int,
        impostors: int,
        decided_targets: int,
        decided_impostors: int,
    ) -> _Outlook | None:
        if min(targets, impostors) < _LEAST_TRIALS_OF_EACH_KIND:
            return None
        share = self.probability * decided_targets / targets
        return _Outlook(seconds, share + (1 - self.probability) * decided_impostors / impostors)

    def _better_channel(self, enrol: Qualities, test: Qualities, best: _Outlook) -> Advice | None:
        conditions = trained_conditions(self.support)
        clean = replace(
            enrol,
            bandwidth_hz=np.array([conditions.full_bandwidth_hz or 0.0]),
            snr_db=np.array([_CLEAN_SNR_DB]),
        )
        faults = [
            f"the {name} is {fault}"
            for name, side in (("enrolment", enrol), ("test", test))
            for fault, is_poor in (
                ("narrow-band", conditions.narrowness(side).item() > 0.5),
                ("noisy", conditions.noisiness(side).item() > 0.2),
            )
            if is_poor
        ]
        if not faults:
            return None
        [outlook] = self._outlooks(clean, clean, best.seconds[:1], best.seconds[1:]).values()
        if outlook is None or outlook.decided_share < best.decided_share + _USEFUL_GAIN:
            return None
        return Advice(
            "channel",
            f"The channel is the obstacle: {' and '.join(faults)}. Even at the best length, "
            f"{_share(best)} of such held-out trials were decided, against {_share(outlook)} "
            "of quiet, full-band ones. Record again on a better channel.",
            decided_share=outlook.decided_share,
        )


def _more_speech(present: tuple[float, float], now: _Outlook | None, aim: _Outlook) -> Advice:
    enrol, test = (
        new if new > old else None for new, old in zip(aim.seconds, present, strict=True)
    )
    wishes = [
        f"{seconds:g} s in the {name}"
        for name, seconds in (("enrolment", enrol), ("test", test))
        if seconds
    ]
    against = f", against {_share(now)} at the present lengths" if now else ""
    text = (
        f"More speech should help: aim for {' and '.join(wishes)}. With that much, "
        f"{_share(aim)} of similar held-out trials were decided{against}."
    )
    return Advice("duration", text, enrol, test, aim.decided_share)


def _share(outlook: _Outlook) -> str:
    return f"{100 * outlook.decided_share:.0f} %"
