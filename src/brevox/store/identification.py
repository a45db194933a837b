"""Who is speaking, if anybody enrolled is.

With a prior π that the speaker is enrolled, shared equally among N speakers,

    P(speaker i) = (π / N) LR_i / D      P(nobody) = (1 − π) / D      D = 1 − π + (π / N) Σ_j LR_j

The ratios are the model's bounded ones. A large gallery asks for more evidence than the
calibration data can vouch for, and the probabilities then stay low, however good the match.
"""

import math
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from typing import Any, Literal

import numpy as np

from brevox.core.arrays import Array
from brevox.core.embeddings import Embeddings
from brevox.core.errors import InputError
from brevox.model import Model
from brevox.model.cautions import is_familiar
from brevox.model.parties import Parties
from brevox.model.policy import Policy, percent, posterior
from brevox.store.gallery import Selection


@dataclass(frozen=True)
class Candidate:
    name: str
    probability: float
    llr: float
    """As verification against this speaker alone gives it."""


@dataclass(frozen=True)
class Identification:
    speaker: str | None
    """The candidate who is likelier than all else together, if there is one."""
    decision: Literal["identified", "nobody", "inconclusive"]
    """The first two only if their chance of error is under the rate asked for."""
    candidates: list[Candidate]
    """The likeliest first."""
    nobody_probability: float
    others_probability: float
    """Of the enrolled speakers who are not among the candidates."""
    prior: float
    """That the speaker is enrolled, before hearing the audio."""
    gallery_size: int
    test_seconds: float
    warnings: list[str]
    model: str

    def __bool__(self) -> bool:
        raise InputError(
            'an identification is neither true nor false; test `.decision == "identified"`'
        )

    def as_dict(self) -> dict[str, Any]:
        return asdict(self)


def identify(
    model: Model, selection: Selection, test: Embeddings, policy: Policy, top: int
) -> Identification:
    seconds, prior = test.qualities.seconds.item(), float(policy.prior)
    panels, size = selection.panels, selection.gallery_size
    if not panels:
        warnings = ["Nobody is enrolled."]
        return Identification(None, "nobody", [], 1.0, 0.0, prior, 0, seconds, warnings, model.name)
    questioned = model.prepare(test)
    members = [(panel, row) for panel in panels for row in range(len(panel.names))]
    llrs = np.concatenate([_llrs(model, panel.parties, questioned) for panel in panels])
    weights = prior / size * np.exp(llrs)
    total = 1 - prior + float(weights.sum()) + prior / size * selection.other_ratios
    order = np.argsort(-llrs, kind="stable")[:top].tolist()
    names = [panel.names[row] for panel, row in members]
    candidates = [Candidate(names[i], float(weights[i] / total), float(llrs[i])) for i in order]
    best, nobody = candidates[0], (1 - prior) / total

    panel, row = members[order[0]]
    is_speech = is_familiar(questioned.familiarity.item())
    is_named = best.probability > 0.5 and is_speech and is_familiar(panel.parties.familiarity[row])
    decision: Literal["identified", "nobody", "inconclusive"] = "inconclusive"
    if is_named and best.probability > 1 - policy.max_error:
        decision = "identified"
    elif nobody > 1 - policy.max_error:
        decision = "nobody"
    enrolled = panel.voices.embeddings[panel.voices.members[row]]
    return Identification(
        speaker=best.name if is_named else None,
        decision=decision,
        candidates=candidates,
        nobody_probability=nobody,
        others_probability=max(0.0, 1 - nobody - sum(c.probability for c in candidates)),
        prior=prior,
        gallery_size=size,
        test_seconds=seconds,
        warnings=[*_cautions(model, enrolled, test, is_speech), *_limit(model, size, policy)],
        model=model.name,
    )


def _llrs(model: Model, speakers: Parties, test: Parties) -> Array:
    rows = np.arange(len(speakers.side))
    return model.score(speakers, test, rows, np.zeros_like(rows))


def _cautions(model: Model, best: Embeddings, test: Embeddings, is_speech: bool) -> Iterator[str]:
    if model.require_support().is_same_audio(best.vectors, test.vectors).any():
        yield (
            "The test holds the same audio as an enrolment of the first candidate, so the match "
            "says nothing about the speaker; use a separate recording."
        )
    if not is_speech:
        yield (
            "The test is unlike the speech that the model was trained on, so the LLRs were "
            "drawn towards 0 and nobody is named."
        )


def _limit(model: Model, size: int, policy: Policy) -> Iterator[str]:
    highest = model.require_support().bounds.highest
    ceiling = posterior(highest - math.log(size), policy.prior)
    if ceiling <= 1 - policy.max_error:
        yield (
            f"Among {size:,} speakers, no audio can give one a probability above "
            f"{percent(float(f'{ceiling:.3g}'))}: the model's calibration data support no LLR "
            f"beyond {highest:.1f}. The candidates' order still holds."
        )
