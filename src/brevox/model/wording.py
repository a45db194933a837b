"""A verification in words that need no statistics."""

import math

from brevox.model.verification import Verification

VERDICTS = {
    "same": "Same speaker",
    "different": "Different speakers",
    "inconclusive": "Inconclusive",
}
_LEAST_RATIO = 1.5


def describe_evidence(llr: float) -> str:
    ratio = math.exp(abs(llr))
    if ratio < _LEAST_RATIO:
        return "The audio is about as likely from one speaker as from two."
    likelier, other = ("one speaker", "two") if llr > 0 else ("two speakers", "one")
    times = f"{float(f'{ratio:.2g}'):,.10g}"
    return f"The audio is about {times} times likelier from {likelier} than from {other}."


def describe_chance(probability: float) -> str:
    chance = 100 * probability
    # Enough decimals that a near certainty never reads as 0 or 100.
    doubt = max(min(chance, 100 - chance), 1e-8)
    decimals = max(0, 1 - math.floor(math.log10(doubt)))
    return f"{chance:.{decimals}f} %"


def describe_probability(result: Verification) -> str:
    chance = describe_chance(result.probability())
    return f"{chance} that the speaker is the same, from a prior of {result.prior}"


def describe_thresholds(result: Verification) -> str:
    threshold = result.threshold
    return (
        f"same above LLR {threshold.same_above:z.2f}, different below "
        f"{threshold.different_below:z.2f} ({threshold.reason})"
    )
