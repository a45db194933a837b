"""Whether the recordings given as one speaker's sound like one person.

A decision of `different` would be no guard here: real speakers change so much between sessions
that few LLRs fall that low. Recordings disagree as soon as the evidence favours two people.
"""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from brevox.core.arrays import Array
from brevox.model.parties import Parties

if TYPE_CHECKING:
    from brevox.model.model import Model


@dataclass(frozen=True)
class Disagreement:
    apart: list[int]
    """The positions of the recordings that stand apart from the others."""
    llr: float
    """The mean over pairs of one of these and one of the others."""


def find_disagreement(
    model: "Model", recordings: Parties, rows: Array, settled: int = 0
) -> Disagreement | None:
    """Among `rows` of `recordings`, of which the first `settled` are known to be one person's."""
    count = len(rows)
    if count <= max(settled, 1):
        return None
    first, second = np.triu_indices(count, 1)
    llrs = np.zeros((count, count))
    llrs[first, second] = model.score(recordings, recordings, rows[first], rows[second])
    return weakest_link(llrs + llrs.T, settled)


def weakest_link(llrs: Array, settled: int = 0) -> Disagreement | None:
    """Join the two groups of highest mean LLR until one is left, or none agree.

    Holding each recording against all the rest would pass two recordings each of two people.
    """
    groups = [list(range(settled))] if settled else []
    groups += [[row] for row in range(settled, len(llrs))]
    while len(groups) > 1:
        shares = np.zeros((len(groups), len(llrs)))
        for share, group in zip(shares, groups, strict=True):
            share[group] = 1 / len(group)
        means = shares @ llrs @ shares.T
        np.fill_diagonal(means, -np.inf)
        if means.max() < 0:
            main = groups[0] if settled else max(groups, key=len)
            apart = sorted(set(range(len(llrs))) - set(main))
            return Disagreement(apart, float(llrs[np.ix_(main, apart)].mean()))
        kept, joined = sorted(divmod(int(means.argmax()), len(groups)))
        groups[kept] += groups.pop(joined)
    return None
