"""Where a stream stands."""

from dataclasses import asdict, dataclass
from typing import Any, Literal, TypeAlias

from brevox.model.verification import Decision

State: TypeAlias = Decision | Literal["listening"]


@dataclass(frozen=True)
class Update:
    llr: float | None
    """Of all the audio so far, as `verify` would give it. None with too little speech."""
    decision: State
    speech_seconds: float
    audio_seconds: float
    same_above: float
    different_below: float
    reason: str
    """A sentence for the user."""
    warnings: list[str]

    @property
    def done(self) -> bool:
        return self.decision != "listening"

    def as_dict(self) -> dict[str, Any]:
        """Every field and `done`, in JSON's types."""
        return asdict(self) | {"done": self.done}
