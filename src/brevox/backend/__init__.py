"""From speaker vectors to scores: transforms, scorers and the chain that joins them."""

from brevox.backend.base import Scorer, Side, TrainingSet, Transform
from brevox.backend.cohort import Cohort
from brevox.backend.cosine import Cosine
from brevox.backend.evidence import Evidence
from brevox.backend.factors import Factors
from brevox.backend.joint import Joint
from brevox.backend.joint_gmm import JointGmm
from brevox.backend.kaldi_plda import KaldiPlda
from brevox.backend.mapping import Mapping
from brevox.backend.modified_prior import ModifiedPrior
from brevox.backend.pipeline import AnyScorer, AnyTransform, Backend
from brevox.backend.plda import Plda
from brevox.backend.residual import ResidualCosine
from brevox.backend.sessions import is_long_version, long_short_pairs, long_version_rows
from brevox.backend.transforms import Centre, Lda, LengthNorm, Lw, Wccn, Whiten
from brevox.backend.trials import score_trials

__all__ = [
    "AnyScorer",
    "AnyTransform",
    "Backend",
    "Centre",
    "Cohort",
    "Cosine",
    "Evidence",
    "Factors",
    "Joint",
    "JointGmm",
    "KaldiPlda",
    "Lda",
    "LengthNorm",
    "Lw",
    "Mapping",
    "ModifiedPrior",
    "Plda",
    "ResidualCosine",
    "Scorer",
    "Side",
    "TrainingSet",
    "Transform",
    "Wccn",
    "Whiten",
    "is_long_version",
    "long_short_pairs",
    "long_version_rows",
    "score_trials",
]
