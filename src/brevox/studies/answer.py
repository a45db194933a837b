"""The results in plain words: which duration treatment to use."""

from brevox.metrics import Interval
from brevox.studies.hong import LOGISTIC, QMF
from brevox.studies.results import ALL_CUTS, BOTH_CUT, Comparison, Hong
from brevox.studies.treatments import MAPPING, MODIFIED_PRIOR, UNTREATED


def answer(comparison: Comparison, hong: Hong) -> list[str]:
    """Paragraphs, of which the first stands alone. A gap is clear if its interval excludes 0."""
    pooled = {name: row[ALL_CUTS].value for name, row in comparison.eers.items()}
    best, *others = pooled
    first = f"Use “{best}”. Its EER over all test durations is {_percent(pooled[best])}"
    if UNTREATED in others:
        gain = comparison.behind_best[UNTREATED]
        doubt = "" if gain.low > 0 else ", though these speakers are too few to be sure of the gain"
        first += f", against {_percent(pooled[UNTREATED])} for an untreated PLDA{doubt}"
    paragraphs = [first + "."]
    if close := [f"“{name}”" for name in others if comparison.behind_best[name].low <= 0]:
        paragraphs.append(f"These data cannot tell it from {', '.join(close)}.")
    elif others:
        paragraphs.append(f"It is clearly ahead of all others; next comes “{others[0]}”.")
    paragraphs += _short_enrolments(comparison, best)
    published = [
        f"{label} gives {_percent(pooled[name])}"
        for name, label in (
            (MAPPING, "Ben Kheder's mapping"),
            (MODIFIED_PRIOR, "Hong's modified prior"),
        )
        if name in pooled
    ]
    if published:
        paragraphs.append(f"With long enrolments and as published, {' and '.join(published)}.")
    if hong.qmf_change is not None:
        paragraphs.append(_calibration(hong, hong.qmf_change.cllr))
    return paragraphs


def _short_enrolments(comparison: Comparison, best: str) -> list[str]:
    eers = {name: row[BOTH_CUT].value for name, row in comparison.eers.items() if BOTH_CUT in row}
    if best not in eers:
        return []
    opening = "That is with long enrolments. If they are as short as the tests, it"
    if (leader := min(eers, key=eers.__getitem__)) == best:
        return [f"{opening} still leads, at {_percent(eers[best])}."]
    return [f"{opening} gives {_percent(eers[best])} and “{leader}” {_percent(eers[leader])}."]


def _calibration(hong: Hong, change: Interval) -> str:
    if change.high < 0:
        advice = "Calibrate with QMF"
    elif change.low > 0:
        advice = "Calibrate without QMF"
    else:
        advice = "QMF makes no clear difference"
    return (
        f"{advice}: on Hong's system, Cllr over all test durations is "
        f"{hong.pooled[QMF].cllr.value:.3f} with it and {hong.pooled[LOGISTIC].cllr.value:.3f} "
        "with one scale and offset."
    )


def _percent(rate: float) -> str:
    return f"{100 * rate:.1f}\N{NO-BREAK SPACE}%"
