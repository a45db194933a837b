"""What requests hold and what answers look like, for validation and for OpenAPI."""

from dataclasses import dataclass
from typing import Annotated, Any, Literal

from fastapi import UploadFile
from pydantic import BaseModel, ConfigDict, Field

from brevox.audio.blocks import MAX_RATE, MIN_RATE
from brevox.model.verification import Policy, Verification
from brevox.service.refusals import STATUSES, Cause
from brevox.service.settings import Limits
from brevox.store import Mode, Speaker
from brevox.store.admission import MOST_RECORDINGS
from brevox.store.names import MOST_BYTES

Name = Annotated[str, Field(min_length=1, max_length=MOST_BYTES)]
Fraction = Annotated[float, Field(gt=0, lt=1)]
MaxError = Annotated[
    float,
    Field(gt=0, le=0.5, description="Decide only if the chance of being wrong is under this."),
]
Channel = Annotated[
    int | None,
    Field(ge=0, description="Use only this channel, counted from 0, as for one side of a call."),
]
Recordings = Annotated[list[UploadFile], Field(max_length=MOST_RECORDINGS)]


class _Request(BaseModel):
    # A misspelt threshold must not pass for the default.
    model_config = ConfigDict(extra="forbid", use_attribute_docstrings=True)


class VerifyForm(_Request):
    test: UploadFile
    """The recording in question."""
    enrol: Recordings = []
    """One or more recordings of the known speaker."""
    speaker: Name | None = None
    """An enrolled name, in place of `enrol`."""
    prior: Fraction = Policy.prior
    """The chance of the same speaker, before hearing the audio."""
    max_error: MaxError = Policy.max_error
    max_false_accept: Fraction | None = None
    """For log-in: say `same` above the LLR that at most this share of impostors reach."""
    channel: Channel = None
    enrol_channel: Annotated[int | None, Field(ge=0)] = None
    """As `channel` is for `test`, this is for each `enrol`."""


class IdentifyForm(_Request):
    audio: UploadFile
    """The unknown voice."""
    prior: Fraction = Policy.prior
    """The chance that the speaker is enrolled, before hearing the audio."""
    max_error: MaxError = Policy.max_error
    top: Annotated[int, Field(ge=1, le=100)] = 5
    """How many candidates to list."""
    channel: Channel = None


class EnrolForm(_Request):
    name: Name
    """Any one line of text."""
    audio: Annotated[Recordings, Field(min_length=1)]
    """One or more recordings of this person."""
    mode: Mode = "new"
    """`add` and `replace` are for a name that is already enrolled."""
    force: bool = False
    """Accept recordings that sound like different people."""
    channel: Channel = None


class Named(_Request):
    name: Name
    """The speaker."""


class Listing(_Request):
    name: Name | None = None
    """List only this speaker, if enrolled."""
    limit: Annotated[int, Field(ge=1, le=10_000)] = 200
    """The most speakers to list."""
    offset: Annotated[int, Field(ge=0)] = 0
    """How many to skip."""


class Opening(_Request):
    """The first message of a stream."""

    speaker: Name
    rate: Annotated[int, Field(ge=MIN_RATE, le=MAX_RATE)]
    encoding: Literal["s16le", "f32le"] = "s16le"
    prior: Fraction = Policy.prior
    max_error: MaxError = Policy.max_error
    max_seconds: Annotated[float, Field(gt=0)] | None = None
    stop_early: bool = True


class Finish(_Request):
    type: Literal["finish"]


@dataclass(frozen=True)
class Verdict(Verification):
    """What `brevox verify --json` prints."""

    probability: float = Field()  # type: ignore[assignment]


class Speakers(BaseModel):
    speakers: list[Speaker]
    total: int


class Info(BaseModel):
    version: str
    model: str
    speakers: int
    limits: Limits


class Health(BaseModel):
    status: Literal["ok"]
    workers: int


class Problem(BaseModel):
    error: Cause
    detail: str = Field(description="The cause and the remedy, in words.")


def refused_for(*causes: Cause) -> dict[int | str, dict[str, Any]]:
    """OpenAPI's responses for these causes, and for those that the guard has."""
    every = (*causes, "foreign_host", "foreign_origin")
    return {
        status: {
            "model": Problem,
            "description": ", ".join(f"`{cause}`" for cause in every if STATUSES[cause] == status),
        }
        for status in sorted({STATUSES[cause] for cause in every})
    }


def explain(errors: Any) -> str:
    """Pydantic's findings in one line, without the input that they would quote."""

    def one(error: dict[str, Any]) -> str:
        names = [str(part)[:40] for part in error["loc"] if part not in ("body", "query")]
        message = error["msg"]
        if error["type"] == "missing":
            message = "this field is required"
        elif error["type"] == "extra_forbidden":
            message = "there is no such field"
        elif "UploadFile" in message:
            message = "send a file here, not text"
        return ": ".join([*names[:1], message[0].lower() + message[1:]])

    return "; ".join(dict.fromkeys(map(one, list(errors)[:5])))
