"""What adapting and calibrating hand back: the new model, and how far to trust it."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, fields
from typing import Any

import msgspec

from brevox.adaptation.trust import PROVISIONAL_ODDS
from brevox.calibration.bounds import Bounds
from brevox.metrics import Interval
from brevox.model import Model
from brevox.model.policy import Policy, log_odds, percent


@dataclass(frozen=True)
class _Result:
    model: Model

    def as_dict(self) -> dict[str, Any]:
        """Every field in JSON's types, with the model by its name."""
        rest = {one.name: msgspec.to_builtins(getattr(self, one.name)) for one in fields(self)[1:]}
        return {"model": self.model.name, **rest}


@dataclass(frozen=True)
class Adaptation(_Result):
    sessions: int
    voices: float
    """What the sessions are worth in independent speakers, which sets their weight."""
    drift: float | None
    """How far adapting moves LLRs near even odds, in nats; None for an uncalibrated model."""
    moved: bool
    """False if that is too little to give up the calibration for, and the back end was kept."""

    def describe(self) -> str:
        found = f"{self.sessions} recordings, worth about {self.voices:.0f} independent voices."
        if self.drift is None:
            return f"{found}\nThe back end moved. For likelihood ratios, run `brevox calibrate`."
        if not self.moved:
            return (
                f"{found}\nAdapting would move LLRs by only {self.drift:.1f}, "
                "so the back end and its calibration were kept."
            )
        return (
            f"{found}\nThe back end moved LLRs by about {self.drift:.1f}, so its calibration is "
            f"out of date.\nUntil you run `brevox calibrate`, LLRs stay within "
            f"±{math.log(PROVISIONAL_ODDS):.1f} and promise no false-accept rate."
        )


@dataclass(frozen=True)
class Calibration(_Result):
    speakers: int
    cllr_before: Interval | None
    """None for a model that had no calibration."""
    cllr_after: Interval | None
    """Each trial calibrated without its own speakers. With too few for that, both are None."""
    bounds: Bounds
    confirmed: bool
    """The speakers agree with the model's own calibration, so its bounds still stand."""
    lowest_false_accept: float | None
    """The least rate that the impostors can show, over all durations together."""
    shared_sessions: int
    """Those of the adaptation data that were these speakers', and so were held out."""

    def describe(self) -> str:
        return "\n".join(self._lines())

    def _lines(self) -> Iterator[str]:
        yield f"Calibrated on {self.speakers} speakers."
        if self.shared_sessions:
            yield (
                f"{self.shared_sessions} recordings that the model was adapted to sound like "
                "theirs, and were held out of their trials."
            )
        if self.cllr_after is None:
            yield "They are too few to test the result on speakers left out."
        for name, cllr in (("before", self.cllr_before), ("after", self.cllr_after)):
            if cllr:
                yield (
                    f"Cllr on speakers left out, {name}: {cllr.value:.3f} "
                    f"(95 %: {cllr.low:.3f} to {cllr.high:.3f})"
                )
        reason = ", as before: these speakers agree with the model" if self.confirmed else ""
        yield f"LLRs supported: {self.bounds.lowest:.1f} to {self.bounds.highest:.1f}{reason}"
        rate = self.lowest_false_accept
        yield f"Lowest false-accept rate supported: {percent(rate) if rate else 'none'}"
        reach, default = min(self.bounds.highest, -self.bounds.lowest), Policy().max_error
        if reach <= -log_odds(default):
            # The bounds are approached but never reached, so leave room below them.
            error = min(math.ceil(150 / (1 + math.exp(reach))) / 100, 0.5)
            yield (
                f"That is too narrow for both decisions at {percent(default)} error. "
                f"Add speakers and sessions, or verify with --max-error {error:g}."
            )
