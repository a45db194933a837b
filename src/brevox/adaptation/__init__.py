"""Fitting a trained model to a new domain: `adapt` without labels, then `calibrate` with a few."""

from brevox.adaptation.adapt import adapt
from brevox.adaptation.calibrate import calibrate
from brevox.adaptation.data import load_data
from brevox.adaptation.results import Adaptation, Calibration

__all__ = ["Adaptation", "Calibration", "adapt", "calibrate", "load_data"]
