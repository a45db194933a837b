"""All that an extractor can say of a comparison without a back end."""

from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from brevox.backend import Cosine
from brevox.core.embeddings import Embeddings
from brevox.core.errors import InputError


@dataclass(frozen=True)
class Similarity:
    cosine: float
    """Uncalibrated: what a value means depends on the extractor, durations and channels."""
    enrol_seconds: float
    test_seconds: float
    model: str

    def as_dict(self) -> dict[str, Any]:
        """With the main keys of a verification, so that scripts find them empty."""
        return {"llr": None, "decision": None, "calibrated": False} | asdict(self)


def similarity(enrol: Embeddings, test: Embeddings, model: str) -> Similarity:
    if len(enrol) == 0:
        raise InputError("a comparison takes at least one enrolment")
    known = Cosine().prepare(enrol.vectors, groups=np.zeros(len(enrol), int))
    return Similarity(
        cosine=known.pairs(Cosine().prepare(test.vectors)).item(),
        enrol_seconds=enrol.qualities.seconds.sum().item(),
        test_seconds=test.qualities.seconds.item(),
        model=model,
    )
