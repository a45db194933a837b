"""From scores to log-likelihood ratios."""

from typing import TypeAlias

from brevox.calibration.base import Calibrator
from brevox.calibration.corrected import Corrected
from brevox.calibration.logistic import Logistic
from brevox.calibration.qmf import Qmf
from brevox.calibration.quality import QualityAware
from brevox.calibration.regression import logistic_regression

AnyCalibrator: TypeAlias = Logistic | Qmf | QualityAware | Corrected

__all__ = [
    "AnyCalibrator",
    "Calibrator",
    "Corrected",
    "Logistic",
    "Qmf",
    "QualityAware",
    "logistic_regression",
]
