"""What a study found: the content of results.json, and all that its report needs.

Rates are fractions. What the corpus could not supply is absent, and named in `gaps`.
"""

from pathlib import Path
from typing import Self, TypeAlias

import msgspec
from msgspec import Struct, field

from brevox.core.files import PathLike, write_atomically
from brevox.metrics import Interval, Intervals

Grid: TypeAlias = dict[str, dict[str, Interval]]
"""EERs, or their differences, by row and then column."""
MetricsGrid: TypeAlias = dict[str, dict[str, Intervals]]

ALL_CUTS = "Pooled"
BOTH_CUT = "Both cut"
MIXED = "Mixed"
UNMAPPED = "No mapping"


class CorpusSize(Struct):
    speakers: int
    recordings: int
    speech_hours: float


class SystemSize(Struct):
    components: int
    rank: int
    plda_rank: int | None


class SampleSizes(Struct):
    """How much stands behind the figures of one duration. Ranks are before flooring."""

    targets: int | None = None
    nontargets: int | None = None
    training_vectors: int | None = None
    within_rank: int | None = None
    pairs: int | None = None
    long_versions: int | None = None
    short_rank: int | None = None
    """Of Σyy."""
    mapping_rank: int | None = None
    """Of F, the dimensions that mapped vectors span."""


class BenKheder(Struct):
    system: SystemSize
    min_long_seconds: float
    table_1: Grid = field(default_factory=dict)
    """By test duration, then the PLDA's training duration."""
    table_2: Grid = field(default_factory=dict)
    """By duration, then mapping."""
    table_2_changes: Grid = field(default_factory=dict)
    """Each mapping's EER minus the unmapped one."""
    figure_1: dict[str, dict[int, list[float]]] = field(default_factory=dict)
    """By duration, then the number of pairs: each repeat's EER."""
    figure_2: list[float] = field(default_factory=list)
    """Seconds of speech in each test of table 3."""
    table_3: dict[str, Interval] = field(default_factory=dict)
    table_3_changes: dict[str, Interval] = field(default_factory=dict)
    support: dict[str, SampleSizes] = field(default_factory=dict)


class Scores(Struct):
    """Each class's scores, thinned evenly if they are many."""

    targets: list[float]
    nontargets: list[float]


class Hong(Struct):
    system: SystemSize
    exponent: float | None = None
    within_rank: int | None = None
    calibration_speakers: int | None = None
    table_1: MetricsGrid = field(default_factory=dict)
    """By test duration, then system; not calibrated."""
    table_1_changes: Grid = field(default_factory=dict)
    """Each system's EER minus G-PLDA's."""
    table_2: MetricsGrid = field(default_factory=dict)
    """By the duration that trained QMF, then test duration."""
    table_3: dict[str, Intervals] = field(default_factory=dict)
    figure_1: dict[str, tuple[Scores, Scores]] = field(default_factory=dict)
    """By system: before and after calibration."""
    pooled: dict[str, Intervals] = field(default_factory=dict)
    """By calibrator, trained and tested on cuts of all durations."""
    qmf_change: Intervals | None = None
    """In `pooled`, QMF minus logistic calibration."""


class Comparison(Struct):
    """Every treatment, on one extractor and the same trials."""

    eers: Grid = field(default_factory=dict)
    """By treatment, best first, then test duration. BOTH_CUT pools trials with cut enrolments."""
    behind_best: dict[str, Interval] = field(default_factory=dict)
    """Pooled EER minus the best treatment's."""
    recipe: str = ""
    """TOML that trains the best treatment."""


class Results(Struct):
    answer: list[str]
    train: CorpusSize
    evaluation: CorpusSize
    quick: bool
    held_out: bool
    seed: int
    resamples: int
    durations: list[float]
    hong_durations: list[float]
    gaps: dict[str, str]
    comparison: Comparison
    ben_kheder: BenKheder
    hong: Hong

    def write(self, path: PathLike) -> None:
        with write_atomically(path) as stream:
            stream.write(msgspec.json.format(msgspec.json.encode(self), indent=1) + b"\n")

    @classmethod
    def read(cls, path: PathLike) -> Self:
        return msgspec.json.decode(Path(path).read_bytes(), type=cls)
