"""The part of a recipe that says how training uses its data."""

from typing import Annotated, Literal

import msgspec

from brevox.core.stage import Count, Fraction, Positive, Settings

Speed = Annotated[float, msgspec.Meta(ge=0.5, le=2)]
Natural = Annotated[int, msgspec.Meta(ge=0)]


class Copies(Settings, frozen=True, kw_only=True):
    """Altered copies of each recording."""

    speeds: tuple[Speed, ...] = ()
    """Each makes a new speaker of every speaker."""
    max_seconds: Positive = 120.0
    """Copies are made from this much of a recording's start."""
    degraded: Natural = 0
    """Excerpts at each speed, each through a channel of its own."""
    shared: Natural = 0
    """Excerpts at each speed through a channel that many speakers share."""
    excerpt_seconds: Positive = 20.0


class Cuts(Settings, frozen=True, kw_only=True):
    """Random contiguous cuts of each recording, besides the whole of it."""

    seconds: tuple[Positive, ...] = ()
    """Of speech. A recording gives no cut as long as itself."""
    count: Count = 1
    """Of each length, but no more than fit side by side."""
    spread: Annotated[float, msgspec.Meta(ge=1)] = 1.0
    """Lengths vary at random by up to this factor either way."""


class Plan(Settings, frozen=True, kw_only=True):
    source: str = ""
    """Where the speech comes from, with its credit, for the model to carry into reports."""
    seed: Natural = 0
    copies: Copies = msgspec.field(default_factory=Copies)
    cuts: Cuts = msgspec.field(default_factory=Cuts)
    ubm_frames: Count = 500_000
    """The most frames sampled for a background model."""
    piece_seconds: Positive | None = 8.0
    """Extractors train on pieces of about this much speech; None keeps recordings whole."""
    examples: Literal["cuts", "pieces"] = "cuts"
    """What the back end learns from, besides whole recordings. The pieces are faster, since
    i-vector extractors have aligned them already, but they are all of one length."""
    folds: Annotated[int, msgspec.Meta(ge=2)] = 5
    """Of speakers, for cross-validation."""
    shared_weight: Positive = 1.0
    """In calibration, of trials through one channel. More is warier of strangers in one room."""
    shrinkages: tuple[Fraction, ...] = ()
    """For the scorer. If any are listed, cross-validation picks one, and drops a cohort
    or standing terms that do not help."""
    impostors_match: tuple[str, ...] = ("sex",)
    """Manifest columns, where present, on which impostors must agree with their targets.
    Without such a column, they come from the target's half of the voices."""
