"""The experiments of Ben Kheder et al., Interspeech 2016. Tables and figures are theirs."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from msgspec.structs import replace

from brevox.backend import Backend, JointGmm, Lw, long_short_pairs
from brevox.core.arrays import Array
from brevox.core.embeddings import Rows
from brevox.core.errors import InputError
from brevox.core.progress import track
from brevox.metrics import eer
from brevox.metrics.intervals import percentile_interval
from brevox.recipe import Cuts, Recipe
from brevox.studies.design import SHRINKAGE, Design, mapping_of, plda_of
from brevox.studies.gaps import Gaps
from brevox.studies.results import MIXED, UNMAPPED, BenKheder, SampleSizes
from brevox.studies.trials import Trials
from brevox.studies.vectors import FULL, Vectors, duration_name
from brevox.training.copies import seeded

MIN_SNR_DB = 20
CURVE_SECONDS = (5, 10, 15, 20)
"""The durations of figure 1."""
SHRUNK = "K = 1, shrunk"

_MAPPINGS = {f"K = {k}": JointGmm(components=k) for k in (1, 2, 3)} | {
    SHRUNK: JointGmm(shrinkage=SHRINKAGE)
}
_CURVE_SHARES = (1 / 16, 1 / 8, 1 / 4, 1 / 2, 3 / 4, 1)
_VARIED_SECONDS, _VARIED_SPREAD = 12.5, 2.0


@dataclass(frozen=True)
class Pairs(Rows):
    """Rows of one set of vectors."""

    long: Array
    short: Array

    @classmethod
    def of(cls, train: Vectors, seconds: float | None, min_long_seconds: float) -> Self:
        """With the cuts of one duration, or of all."""
        pairs = cls(
            *long_short_pairs(
                train.sessions,
                train.seconds,
                speakers=train.speakers,
                min_long_seconds=min_long_seconds,
            )
        )
        if seconds is not None:
            pairs = pairs[train.durations[pairs.short] == seconds]
        if not len(pairs):
            needed = max(2 * (seconds or 0), min_long_seconds)
            raise InputError(f"no recording of TRAIN has the {needed:g} s of speech for a pair")
        return pairs

    def fit(self, model: JointGmm, train: Vectors) -> JointGmm:
        vectors = train.embeddings.vectors
        return replace(model).fit(vectors[self.long], vectors[self.short])


def fit_plda(recipe: Recipe, train: Vectors, shrinkage: float = 0.0) -> Backend:
    """The recipe's LW normalisation and PLDA, on all of `train`."""
    lw = next(stage for stage in recipe.backend.transforms if isinstance(stage, Lw))
    return Backend(
        transforms=[replace(lw, fit_on="all", shrinkage=shrinkage)],
        scorer=replace(plda_of(recipe), fit_on="all", shrinkage=shrinkage),
    ).fit(train.embeddings)


def mapping_rank(model: JointGmm, short: Array) -> int:
    """The dimensions that the mapped `short` vectors span."""
    mapped = model.transform(short)
    return int(np.linalg.matrix_rank(mapped - mapped.mean(axis=0), rtol=1e-6))


def least_long_version(recipe: Recipe, train: Vectors) -> float:
    """The recipe's, lowered if need be so that a quarter of the recordings qualify."""
    reached = float(np.floor(np.quantile(train.at(FULL).seconds, 0.75)))
    return min(mapping_of(recipe).min_long_seconds, reached)


def varied_cuts(test: Vectors, count: int) -> Cuts:
    """Up to 25 s of speech, like the paper's SITW tests; less if the recordings are short."""
    typical = float(np.median(test.at(FULL).seconds))
    middle = min(_VARIED_SECONDS, typical / _VARIED_SPREAD)
    return Cuts(seconds=(middle,), count=count, spread=_VARIED_SPREAD)


class Experiments:
    def __init__(self, design: Design, train: Vectors, results: BenKheder, gaps: Gaps) -> None:
        self.design, self.train, self.results, self.gaps = design, train, results, gaps
        self.durations = design.ben_kheder.training.cuts.seconds
        self.pldas: dict[str, Backend] = {}
        self.pairs: dict[str, Pairs] = {}
        self.mappings: dict[str, JointGmm] = {}

    def run(self, test: Vectors, varied: Vectors) -> None:
        self._fit()
        every = (FULL, *reversed(self.durations))
        for seconds in track(every, "Ben Kheder's experiments", len(every)):
            name = duration_name(seconds)
            with self.gaps.noting(f"Ben Kheder, trials of {name}"):
                trials = Trials.both_cut(test, seconds, self.design)
                self._table_1(name, trials)
                if name in self.mappings:
                    self._table_2(name, trials)
                    if seconds in CURVE_SECONDS or not set(CURVE_SECONDS) & set(self.durations):
                        self._figure_1(name, trials)
        with self.gaps.noting("Ben Kheder, table 3"):
            self._table_3(varied)

    @property
    def baseline(self) -> Backend:
        if (name := duration_name(FULL)) not in self.pldas:
            raise InputError("there is no PLDA of whole recordings to compare with")
        return self.pldas[name]

    def _fit(self) -> None:
        for seconds in (FULL, *reversed(self.durations), None):
            name = MIXED if seconds is None else duration_name(seconds)
            support = self.results.support[name] = SampleSizes()
            with self.gaps.noting(f"Ben Kheder, PLDA trained on {name}"):
                train = self.train if seconds is None else self.train.at(seconds)
                self.pldas[name] = fit_plda(self.design.ben_kheder, train)
                lw = self.pldas[name].transforms[0]
                assert isinstance(lw, Lw)
                support.training_vectors, support.within_rank = len(train), lw.rank_
            if seconds == FULL:
                continue
            with self.gaps.noting(f"Ben Kheder, mapping of {name}"):
                pairs = Pairs.of(self.train, seconds, self.results.min_long_seconds)
                model = pairs.fit(JointGmm(), self.train)
                self.pairs[name], self.mappings[name] = pairs, model
                support.pairs, support.long_versions = len(pairs), len(np.unique(pairs.long))
                support.short_rank = model.rank_
                shorts = self.train.embeddings.vectors[pairs.short]
                support.mapping_rank = mapping_rank(model, shorts)

    def _table_1(self, name: str, trials: Trials) -> None:
        support, is_target = self.results.support[name], trials.is_target
        support.targets, support.nontargets = int(is_target.sum()), int((~is_target).sum())
        self.results.table_1[name] = {
            trained_on: percentile_interval(trials.eers(trials.scores(plda)))
            for trained_on, plda in self.pldas.items()
        }

    def _table_2(self, name: str, trials: Trials) -> None:
        unmapped = trials.eers(trials.scores(self.baseline))
        row = self.results.table_2[name] = {UNMAPPED: percentile_interval(unmapped)}
        changes = self.results.table_2_changes[name] = {}
        for label, blank in _MAPPINGS.items():
            with self.gaps.noting(f"Ben Kheder, mapping of {name} with {label}"):
                model = self.pairs[name].fit(replace(blank, seed=self.design.seed), self.train)
                eers = trials.eers(trials.scores(self.baseline, model.transform))
                row[label], changes[label] = map(percentile_interval, (eers, eers - unmapped))

    def _figure_1(self, name: str, trials: Trials) -> None:
        pairs, rng = self.pairs[name], seeded(self.design.seed, "pairs", name)

        def measure(count: int) -> float:
            model = pairs[rng.choice(len(pairs), count, replace=False)].fit(JointGmm(), self.train)
            return eer(trials.scores(self.baseline, model.transform), trials.is_target)

        # A handful of pairs may all come from one recording, which no model can be fitted to.
        least = min(len(pairs), int(np.bincount(pairs.long).max()) + 1)
        counts = sorted({max(least, round(share * len(pairs))) for share in _CURVE_SHARES})
        self.results.figure_1[name] = {
            count: [measure(count) for _ in range(self.design.repeats if count < len(pairs) else 1)]
            for count in counts
        }

    def _table_3(self, varied: Vectors) -> None:
        snr_db = np.asarray(varied.embeddings.qualities.snr_db)
        if not len(tests := varied[(varied.durations != FULL) & (snr_db > MIN_SNR_DB)]):
            raise InputError(f"no cut of EVAL has an SNR above {MIN_SNR_DB} dB")
        trials = Trials.between(varied.at(FULL), tests, self.design)
        self.results.figure_2 = trials.test.seconds.round(2).tolist()
        unmapped = trials.eers(trials.scores(self.baseline))
        self.results.table_3[UNMAPPED] = percentile_interval(unmapped)
        for name, model in self.mappings.items():
            eers = trials.eers(trials.scores(self.baseline, model.transform))
            self.results.table_3[name] = percentile_interval(eers)
            self.results.table_3_changes[name] = percentile_interval(eers - unmapped)
