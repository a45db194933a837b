"""The page of `brevox verify --report`: one comparison, and what stands behind its LLR."""

import hashlib
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from importlib import metadata
from pathlib import Path
from typing import Self

import numpy as np

from brevox.core.errors import InputError
from brevox.core.files import PathLike
from brevox.metrics import Interval, evaluate
from brevox.metrics.display import DISPLAYS, Display
from brevox.model.interval import RESAMPLES, llr_interval
from brevox.model.neighbours import DURATION_FACTOR, Neighbours
from brevox.model.support import Population, Support, Validation
from brevox.model.verification import Verification
from brevox.model.wording import (
    VERDICTS,
    describe_evidence,
    describe_probability,
    describe_thresholds,
)
from brevox.reports.figure import Figure
from brevox.reports.page import Block, Cell, Facts, Notice, Page, Section, Table
from brevox.reports.plots import plot_tippett

_LEAST_TRIALS, _AMPLE_TRIALS, _LEAST_SPEAKERS = 20, 100, 5
_DURATION_FACTORS = (DURATION_FACTOR, 4.0, 8.0)
_METRICS = ("eer", "cllr", "min_cllr")
_LLR, _PERCENT = Display("LLR", decimals=2), Display("%", scale=100, decimals=1)

_SPOOFING = (
    "Replayed, cloned and synthetic voices are not detected. A recording or an imitation of the "
    "known speaker can score as that speaker."
)
_LIMITS = (
    "The LLR weighs two propositions: that the known speaker speaks in the test, and that another "
    "person like the reference speakers does. It is not the probability of either, which also "
    "depends on the other evidence in the case.",
    "Each file is taken to hold one speaker. The figures do not cover relatives, disguise, or a "
    "language, age or manner of speaking that the reference speakers lack.",
    f"The interval comes from drawing the speakers of the trials above with replacement, "
    f"{RESAMPLES} times. Each time, a scale and an offset are fitted to those trials' LLRs by "
    "logistic regression and applied to this LLR, within the model's bounds. It shows how much "
    "the LLR depends on the choice of reference speakers. It leaves out the variation of a voice "
    "between recordings, the training of the extractor and back end, and any difference between "
    "this case and the reference population.",
    "The extractor and back end that scored the held-out trials never saw their speakers. The "
    "calibration was fitted on the same speakers, so the figures flatter it a little.",
)


@dataclass(frozen=True)
class HashedFile:
    name: str
    sha256: str

    @classmethod
    def read(cls, path: PathLike) -> Self:
        file = Path(path)
        if file.exists() and not file.is_file():
            raise InputError(f"{path} is not a regular file, so a report cannot hash it; give one")
        with file.open("rb") as stream:
            return cls(str(path), hashlib.file_digest(stream, "sha256").hexdigest())


@dataclass(frozen=True)
class CaseFiles:
    enrol: Sequence[HashedFile]
    test: HashedFile
    model: HashedFile

    @classmethod
    def read(cls, enrol: Sequence[PathLike], test: PathLike, model: PathLike) -> Self:
        known = [HashedFile.read(path) for path in enrol]
        return cls(known, HashedFile.read(test), HashedFile.read(model))


@dataclass(frozen=True)
class _Reference:
    """One group's held-out trials near the comparison's condition."""

    name: str
    trials: Validation
    duration_factor: float
    interval: Interval


def case_page(
    result: Verification, support: Support, files: CaseFiles, group: str | None = None
) -> Page:
    """`group` names the reference speakers, such as a sex. Without it, each group is shown."""
    neighbours = Neighbours.of(support, *result.qualities())
    references = {
        name: _reference(result, support, neighbours, name)
        for name in _chosen_groups(support.population, group)
    }
    sections = [
        Section("", [describe_evidence(result.llr), *map(Notice, [*result.warnings, _SPOOFING])]),
        Section("Result", list(_result(result, references))),
        Section("Recordings and model", _inputs(result, files)),
        Section("Reference population", _population(support.population, group)),
        Section("Validation in this condition", list(_validation(result, references))),
        Section("Method and limits", _LIMITS),
    ]
    return Page("Voice comparison", sections)


def _chosen_groups(population: Population, group: str | None) -> list[str]:
    names = [name for name, speakers in population.groups.items() if speakers]
    if group is None:
        return names
    if group not in names:
        remedy = f"choose {' or '.join(names)}" if any(names) else "it has none, so name none"
        raise InputError(f"the model has no group of speakers called {group!r}; {remedy}")
    return [group]


def _label(group: str) -> str:
    return f"Group {group}" if group else "Ungrouped speakers"


def _reference(
    result: Verification, support: Support, neighbours: Neighbours, group: str
) -> _Reference | None:
    """Lengths are matched more loosely if trials are scarce; channels never are."""
    position = list(support.population.groups).index(group)
    for factor in _DURATION_FACTORS:
        rows = neighbours.near(result.enrol_seconds, result.test_seconds, factor)
        trials = support.validation[rows[support.validation.groups[rows] == position]]
        scarcer = min(trials.is_target.sum(), (~trials.is_target).sum())
        if scarcer >= _AMPLE_TRIALS:
            break
    speakers = np.unique(trials.enrol_speakers[trials.is_target])
    if scarcer < _LEAST_TRIALS or len(speakers) < _LEAST_SPEAKERS:
        return None
    bounded = support.bounds.apply(np.array(result.unbounded_llr)).item()
    found = llr_interval(bounded, trials, support.bounds, np.random.default_rng(0))
    shrunk = Interval(*(result.familiarity * v for v in (found.value, found.low, found.high)))
    return _Reference(_label(group), trials, factor, shrunk)


def _signed(value: float) -> str:
    return Cell.of(value, _LLR).text


def _result(result: Verification, references: dict[str, _Reference | None]) -> Iterator[Block]:
    facts = {"LLR": f"{_signed(result.llr)} (log₁₀ LR {_signed(result.llr / math.log(10))})"}
    for group, reference in references.items():
        text = "none: too few held-out trials are like this one"
        if reference:
            text = f"{_signed(reference.interval.low)} to {_signed(reference.interval.high)}"
        facts[f"95 % interval, group {group}" if group else "95 % interval"] = text
    facts["Bound"] = (
        "none applied"
        if result.bound is None
        else f"the calibrated LLR of {_signed(result.unbounded_llr)} was lessened, as the "
        f"calibration data support none beyond {_signed(result.bound)}"
    )
    facts["Shrinking"] = (
        "none: the audio is like the training speech"
        if result.familiarity > 0.995
        else f"multiplied by {result.familiarity:.2f}, as the audio is unlike the training speech"
    )
    facts["Probability"] = describe_probability(result)
    facts["Decision"] = VERDICTS[result.decision]
    facts["Thresholds"] = describe_thresholds(result)
    yield Facts(facts)
    for reference in filter(None, references.values()):
        # The bounds are approached, never reached, so a little slack is no disagreement.
        if not reference.interval.low - 0.25 <= result.llr <= reference.interval.high + 0.25:
            yield Notice(
                f"{reference.name}: the LLR lies outside the interval, so these speakers in this "
                "condition support another value than the model's calibration as a whole. Rely "
                "on whichever is nearer to 0."
            )
    if result.advice:
        yield result.advice.text


def _inputs(result: Verification, files: CaseFiles) -> list[Block]:
    roles = {f"Enrolment {n}": file for n, file in enumerate(files.enrol, 1)}
    roles["Test"] = files.test
    # The folder of a model says nothing about it, and the embedded one's is an install path.
    roles["Model"] = HashedFile(
        f"{result.model} ({Path(files.model.name).name})", files.model.sha256
    )
    facts: dict[str, str] = {}
    for role, file in roles.items():
        facts |= {role: file.name, f"{role}, SHA-256": file.sha256}
    facts["Software"] = f"brevox {metadata.version('brevox')}"
    tenths, whole = Display("", decimals=1), Display("", decimals=0)
    rows: list[list[Cell | str]] = [
        [name, Cell.of(seconds, tenths), Cell.of(bandwidth, whole), Cell.of(snr, whole)]
        for name, seconds, bandwidth, snr in (
            ("Enrolment", result.enrol_seconds, result.enrol_bandwidth_hz, result.enrol_snr_db),
            ("Test", result.test_seconds, result.test_bandwidth_hz, result.test_snr_db),
        )
    ]
    caption = "Measured from the audio. Speech leaves out pauses, and is summed over enrolments."
    return [Facts(facts), Table(caption, ["", "Speech (s)", "Bandwidth (Hz)", "SNR (dB)"], rows)]


def _population(population: Population, group: str | None) -> list[Block]:
    facts = {"Source": population.description or "not recorded in the model"}
    facts |= {_label(name): f"{n:,} speakers" for name, n in population.groups.items() if n}
    facts["Speech"] = f"{population.speech_hours:g} hours in {population.recordings:,} recordings"
    choice = (
        "No group was named, and none is guessed from the voices, so each is shown."
        if group is None
        else f"Group {group} was named by the user; it is not checked against the voices."
    )
    note = (
        f"Impostors are drawn from the speaker's own group. {choice} The LLR is the same for all."
    )
    return [Facts(facts), note] if any(population.groups) else [Facts(facts)]


def _validation(result: Verification, references: dict[str, _Reference | None]) -> Iterator[Block]:
    for group, reference in references.items():
        if reference is None:
            yield Notice(
                f"{_label(group)}: too few held-out trials are like this comparison, so the LLR "
                "is not validated for this condition."
            )
    found = list(filter(None, references.values()))
    if not found:
        return
    header = ["", "Speakers", "Same-speaker trials", "Different-speaker trials"]
    header += [*(DISPLAYS[name].label for name in _METRICS), "Refitted LLR"]
    yield Table(
        "Held-out trials of similar bandwidth, noise and length. Under each count is the share "
        "of misleading LLRs. Lower is better for EER and Cllr; a Cllr near minCllr means good "
        "calibration. The last column is this LLR, recalibrated on these trials alone.",
        header,
        [_validation_row(reference) for reference in found],
    )
    for reference in found:
        yield _tippett(reference, result.llr, wide=len(found) == 1)


def _validation_row(reference: _Reference) -> list[Cell | str]:
    trials = reference.trials
    metrics = evaluate(trials.llrs, trials.is_target)
    misleading = trials.llrs[trials.is_target] < 0, trials.llrs[~trials.is_target] > 0
    return [
        Cell(reference.name, f"lengths within ×{reference.duration_factor:g}"),
        f"{len(np.union1d(trials.enrol_speakers, trials.test_speakers)):,}",
        *(Cell(f"{len(wrong):,}", f"{_PERCENT.format(wrong.mean())} %") for wrong in misleading),
        *(Cell.of(getattr(metrics, name), DISPLAYS[name]) for name in _METRICS),
        Cell.of(reference.interval, _LLR),
    ]


def _tippett(reference: _Reference, llr: float, *, wide: bool) -> Figure:
    trials = reference.trials
    same, different = (
        f"{np.count_nonzero(trials.llrs[kind] >= llr):,} of {np.count_nonzero(kind):,}"
        for kind in (trials.is_target, ~trials.is_target)
    )
    return Figure.draw(
        lambda axes: plot_tippett(axes, trials.llrs, trials.is_target, case_llr=llr),
        f"{reference.name}: Tippett plot. {same} same-speaker trials and {different} "
        "different-speaker trials reached this comparison's ratio.",
        wide=wide,
    )
