"""The experiments of Hong et al., Interspeech 2015. Tables and figures are theirs."""

import copy
from dataclasses import dataclass
from typing import Self

import numpy as np
from msgspec.structs import replace

from brevox.backend import Backend, Cosine, ModifiedPrior, Plda
from brevox.calibration import Calibrator, Logistic, Qmf
from brevox.core.arrays import Array
from brevox.core.errors import InputError
from brevox.core.progress import track
from brevox.metrics.intervals import percentile_interval
from brevox.studies.design import Design, plda_of
from brevox.studies.gaps import Gaps
from brevox.studies.results import ALL_CUTS, Hong, Scores
from brevox.studies.trials import Trials
from brevox.studies.vectors import FULL, Vectors, duration_name

PRESET = "sre08"
"""The paper's minDCF values fit these costs, though it names those of 2010."""
COSINE, G_PLDA, PROPOSED, EXACT = "Cosine", "G-PLDA", "Modified prior", "Exact scoring"
FIXED_EXPONENT = 1.0
"""Within the paper's range of 0.5 to 2. It does not say which value it used."""
PUBLISHED_SYSTEMS = (COSINE, G_PLDA, PROPOSED)
LOGISTIC, QMF = "Logistic", "QMF"

_MAX_KEPT_SCORES = 2000


@dataclass(frozen=True)
class Scored:
    """The paper's systems on one extractor, and their trials at each test duration."""

    backends: dict[str, Backend]
    trials: dict[str, Trials]

    @classmethod
    def of(cls, design: Design, train: Vectors, test: Vectors, gaps: Gaps, role: str) -> Self:
        trials = {}
        for seconds in (FULL, *reversed(design.hong.training.cuts.seconds)):
            with gaps.noting(f"Hong, {role} trials of {duration_name(seconds)}"):
                trials[duration_name(seconds)] = Trials.test_cut(test, seconds, design)
        return cls(_fit_systems(design, train), trials)

    def scores(self, system: str, duration: str) -> tuple[Trials, Array]:
        if duration == ALL_CUTS:
            cut = [trials for name, trials in self.trials.items() if name != duration_name(FULL)]
            trials = Trials.pooled(cut)
        elif duration in self.trials:
            trials = self.trials[duration]
        else:
            raise InputError(f"there are no trials of {duration}")
        return trials, trials.scores(self.backends[system])

    def calibrator(self, blank: Calibrator, system: str, duration: str) -> Calibrator:
        trials, scores = self.scores(system, duration)
        return blank.fit(scores, trials.is_target, *trials.qualities)

    def llrs(self, calibrator: Calibrator, system: str, duration: str) -> tuple[Trials, Array]:
        trials, scores = self.scores(system, duration)
        return trials, calibrator.transform(scores, *trials.qualities)


def discrimination(main: Scored, results: Hong) -> None:
    """Table 1."""
    scorer = main.backends[PROPOSED].scorer
    assert isinstance(scorer, ModifiedPrior)
    results.exponent, results.within_rank = scorer.exponent_, scorer.within_rank_
    for duration, trials in track(main.trials.items(), "Hong's systems", len(main.trials)):
        scores = {name: trials.scores(backend) for name, backend in main.backends.items()}
        results.table_1[duration] = {n: trials.intervals(s, PRESET) for n, s in scores.items()}
        baseline = trials.eers(scores.pop(G_PLDA))
        results.table_1_changes[duration] = {
            name: percentile_interval(trials.eers(others) - baseline)
            for name, others in scores.items()
        }


def calibration(main: Scored, reference: Scored, results: Hong, gaps: Gaps) -> None:
    """Tables 2 and 3 and figure 1. Only the reference system's scores train a calibrator."""
    if not reference.trials:
        raise InputError("too few speakers of TRAIN have two sessions; add some")
    full = duration_name(FULL)
    results.calibration_speakers = max(
        len(np.unique(trials.enrol.speakers)) for trials in reference.trials.values()
    )
    rows = [*reference.trials, ALL_CUTS]
    for trained_on in track(rows, "Hong's calibration", len(rows)):
        with gaps.noting(f"Hong, QMF trained on {trained_on}"):
            qmf = reference.calibrator(Qmf(), PROPOSED, trained_on)
            row = results.table_2[trained_on] = {}
            for duration in main.trials:
                trials, llrs = main.llrs(qmf, PROPOSED, duration)
                row[duration] = trials.intervals(llrs, PRESET)
    with gaps.noting("Hong, table 3 and figure 1"):
        for system in PUBLISHED_SYSTEMS:
            trials, llrs = main.llrs(reference.calibrator(Qmf(), system, full), system, full)
            results.table_3[system] = trials.intervals(llrs, PRESET)
            _, raw = main.scores(system, full)
            results.figure_1[system] = _thinned(raw, trials), _thinned(llrs, trials)
    with gaps.noting("Hong, calibration across durations"):
        _compare_calibrators(main, reference, results)


def _compare_calibrators(main: Scored, reference: Scored, results: Hong) -> None:
    llrs = {}
    for name, blank in ((LOGISTIC, Logistic()), (QMF, Qmf())):
        calibrator = reference.calibrator(blank, PROPOSED, ALL_CUTS)
        trials, llrs[name] = main.llrs(calibrator, PROPOSED, ALL_CUTS)
        results.pooled[name] = trials.intervals(llrs[name], PRESET)
    results.qmf_change = trials.differences(llrs[QMF], llrs[LOGISTIC], PRESET)


def _fit_systems(design: Design, train: Vectors) -> dict[str, Backend]:
    proposed = copy.deepcopy(design.hong.backend).fit(train.embeddings)
    assert isinstance(proposed.scorer, ModifiedPrior)
    normalised = proposed.transform(train.embeddings).vectors
    gaussian = Plda(rank=plda_of(design.hong).rank).fit(normalised, train.speakers)
    fixed = replace(proposed.scorer, exponent=FIXED_EXPONENT)
    fixed.fit(normalised, train.speakers, qualities=train.embeddings.qualities)
    return {
        COSINE: Backend(scorer=Cosine()),
        G_PLDA: replace(proposed, scorer=gaussian),
        PROPOSED: proposed,
        EXACT: replace(proposed, scorer=replace(proposed.scorer, scoring="exact")),
        f"λ = {FIXED_EXPONENT:g}": replace(proposed, scorer=fixed),
    }


def _thinned(scores: Array, trials: Trials) -> Scores:
    def thin(values: Array) -> list[float]:
        step = -(-len(values) // _MAX_KEPT_SCORES)
        return list(np.sort(values)[step // 2 :: step].round(4).tolist())

    return Scores(thin(scores[trials.is_target]), thin(scores[~trials.is_target]))
