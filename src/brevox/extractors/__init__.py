"""Features in, one vector for each segment out."""

from functools import reduce
from operator import or_
from typing import TYPE_CHECKING, TypeAlias

from brevox.extractors.base import Extractor as Extractor
from brevox.extractors.ivector import IvectorExtractor as IvectorExtractor
from brevox.extractors.observation import Observation as Observation
from brevox.extractors.residual import Residual as Residual
from brevox.extractors.total_variability import TotalVariability as TotalVariability
from brevox.extractors.ubm import BaumWelch as BaumWelch
from brevox.extractors.ubm import Ubm as Ubm

if TYPE_CHECKING:
    AnyExtractor: TypeAlias = Extractor
else:
    AnyExtractor = reduce(or_, Extractor.__subclasses__())
