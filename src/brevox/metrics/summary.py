"""The figures by which a verification system is judged."""

from dataclasses import dataclass
from statistics import fmean

from numpy.typing import ArrayLike

from brevox.metrics.costs import DEFAULT_PRESET, Preset, operating_points
from brevox.metrics.scored import SortedScores


@dataclass(frozen=True)
class Metrics:
    """Error rates are fractions; Cllr and its relatives are in bits."""

    eer: float
    """Where the straight-line ROC meets Pmiss = Pfa."""
    eer_hull: float
    eer_kaldi: float
    min_dcf: float
    act_dcf: float
    cllr: float
    min_cllr: float
    c_mc: float
    """The cost of miscalibration: Cllr − minCllr."""
    r_mc: float | None
    """Cmc as a fraction of minCllr; None when minCllr is 0."""
    targets: int
    nontargets: int


def evaluate(
    scores: ArrayLike,
    is_target: ArrayLike,
    preset: Preset = DEFAULT_PRESET,
    *,
    normalise: bool = True,
) -> Metrics:
    """Every metric from one sort. actDCF and Cllr read the scores as natural-log LLRs.

    `preset` is a name in `PRESETS` or an `OperatingPoint`; `normalise` applies to the DCFs.
    """
    points = operating_points(preset)
    scored = SortedScores.from_trials(scores, is_target)
    roc = scored.roc
    actual, least = scored.cross_entropy(), roc.min_cross_entropy()
    c_mc, r_mc = miscalibration(actual, least)
    return Metrics(
        eer=roc.eer(),
        eer_hull=roc.hull.eer(),
        eer_kaldi=scored.eer_kaldi(),
        min_dcf=fmean(roc.min_dcf(point, normalise=normalise) for point in points),
        act_dcf=fmean(scored.act_dcf(point, normalise=normalise) for point in points),
        cllr=actual,
        min_cllr=least,
        c_mc=c_mc,
        r_mc=r_mc,
        targets=len(scored.targets),
        nontargets=len(scored.nontargets),
    )


def miscalibration(actual: float, least: float) -> tuple[float, float | None]:
    """Cmc and Rmc from Cllr and minCllr (Hong et al. 2015, eq. 12 and 13)."""
    loss = max(actual - least, 0.0)
    return loss, loss / least if least > 0 else None


def eer(scores: ArrayLike, is_target: ArrayLike) -> float:
    """The interpolated equal error rate, as a fraction."""
    return SortedScores.from_trials(scores, is_target).roc.eer()


def cllr(llrs: ArrayLike, is_target: ArrayLike) -> float:
    """½[mean over targets of log₂(1 + e⁻ˢ) + mean over non-targets of log₂(1 + eˢ)]."""
    return SortedScores.from_trials(llrs, is_target).cross_entropy()


def min_cllr(scores: ArrayLike, is_target: ArrayLike) -> float:
    """Cllr after the best monotonic recalibration of these same scores."""
    return SortedScores.from_trials(scores, is_target).roc.min_cross_entropy()
