"""Features in, one vector for each segment out."""

from brevox.extractors.ivector import IvectorExtractor
from brevox.extractors.observation import Observation
from brevox.extractors.total_variability import TotalVariability
from brevox.extractors.ubm import BaumWelch, Ubm

__all__ = ["BaumWelch", "IvectorExtractor", "Observation", "TotalVariability", "Ubm"]
