"""Everything about a study that is settled before it sees a score."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Self

from msgspec.structs import replace

from brevox.backend import Mapping, Plda
from brevox.core.errors import InputError
from brevox.extractors import IvectorExtractor
from brevox.recipe import Recipe, read_recipe

ADDED_SECONDS = (1.0, 2.0, 3.0)
"""Studied besides each paper's own durations."""
SHRINKAGE = 0.5
"""Of every regularised variant. It is the middle of the range, and is never tuned."""

_LEAST_SECONDS = 0.5
# A cut's speech is found again within the cut, and its length must still tell its duration.
_LEAST_RATIO = 1.15
_QUICK_DIVISOR = 8


@dataclass(frozen=True)
class Design:
    ben_kheder: Recipe
    hong: Recipe
    """Their `training.cuts` hold the durations. They share a framing, so audio is read once."""
    quick: bool = False
    """Read only a sample of each corpus."""
    held_out: bool = True
    """Training speakers get their vectors from extractors made without them, as in `train`."""
    test_cuts: int = 4
    """Of each duration, from each evaluation recording."""
    repeats: int = 10
    resamples: int = 500
    seed: int = 0

    @classmethod
    def of(
        cls,
        durations: Sequence[float] = (),
        *,
        quick: bool = False,
        held_out: bool = True,
        seed: int = 0,
    ) -> Self:
        """The papers' designs. `durations` replace theirs; `quick` shrinks the systems too."""
        recipes = [read_recipe(name) for name in ("ben-kheder", "hong")]
        for recipe in recipes:
            plan = recipe.training
            seconds = _checked(durations or (*ADDED_SECONDS, *plan.cuts.seconds))
            recipe.training = replace(plan, seed=seed, cuts=replace(plan.cuts, seconds=seconds))
            if quick:
                _reduce(recipe)
        sizes = {"test_cuts": 2, "repeats": 3, "resamples": 200} if quick else {}
        return cls(recipes[0], recipes[1], quick, held_out, seed=seed, **sizes)


def mapping_of(recipe: Recipe) -> Mapping:
    return next(stage for stage in recipe.backend.transforms if isinstance(stage, Mapping))


def plda_of(recipe: Recipe) -> Plda:
    assert isinstance(recipe.backend.scorer, Plda)
    return recipe.backend.scorer


def extractor_of(recipe: Recipe) -> IvectorExtractor:
    (extractor,) = recipe.extractors
    assert isinstance(extractor, IvectorExtractor)
    return extractor


def _reduce(recipe: Recipe) -> None:
    extractor, plda = extractor_of(recipe), plda_of(recipe)
    extractor.ubm.components //= _QUICK_DIVISOR
    extractor.total_variability.rank //= _QUICK_DIVISOR
    plda.rank = plda.rank and plda.rank // _QUICK_DIVISOR * 2
    plan = recipe.training
    recipe.training = replace(plan, ubm_frames=plan.ubm_frames // _QUICK_DIVISOR)


def _checked(durations: Sequence[float]) -> tuple[float, ...]:
    ordered = tuple(sorted({float(seconds) for seconds in durations}))
    if not all(_LEAST_SECONDS <= seconds < math.inf for seconds in ordered):
        raise InputError(f"give durations of at least {_LEAST_SECONDS} s of speech, such as 2,5,10")
    for shorter, longer in pairwise(ordered):
        if longer < _LEAST_RATIO * shorter:
            raise InputError(
                f"cuts of {shorter:g} and {longer:g} s are too alike to tell apart; "
                f"keep durations {_LEAST_RATIO - 1:.0%} apart"
            )
    return ordered
