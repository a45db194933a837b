"""Samples in, one row of features for each frame out."""

from brevox.features.analysis import Analyser, Speech
from brevox.features.deltas import add_deltas
from brevox.features.front_end import FrontEnd
from brevox.features.normalisation import Normalisation
from brevox.features.spectral import Fbank, Framing, Mfcc, fbank, mfcc
from brevox.features.vad import EnergyVad, RelativeVad

__all__ = [
    "Analyser",
    "EnergyVad",
    "Fbank",
    "Framing",
    "FrontEnd",
    "Mfcc",
    "Normalisation",
    "RelativeVad",
    "Speech",
    "add_deltas",
    "fbank",
    "mfcc",
]
