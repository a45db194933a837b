"""Statistics of other features than those that align the frames.

A few mean-normalised cepstra sort frames by their sound, much the same for any speaker or
channel. Richer features then describe how this speaker makes each sound, under a full
covariance, which costs nothing per frame because it never takes part in the alignment.
"""

from collections.abc import Sequence
from typing import Self

import msgspec
import numpy as np

from brevox.core.arrays import Array, as_rows
from brevox.core.devices import DeviceArray, cached_on_device, current_device
from brevox.core.parallel import parallel_map
from brevox.core.stage import UNFITTED, Stage
from brevox.extractors.ubm import BaumWelch, Ubm
from brevox.features import FrontEnd

_DIAGONAL_SHARE = 0.05
_LEAST_POSTERIOR = 0.01
# Keeps a constant feature's whitener within half precision.
_LEAST_VARIANCE = 1e-6


class Observation(Stage, kw_only=True):
    front_end: FrontEnd = msgspec.field(default_factory=FrontEnd)

    means_: Array = UNFITTED
    """(components, dim)"""
    whiteners_: Array = UNFITTED
    """(components, dim, dim): centred rows times these have unit covariance."""

    def fit(self, ubm: Ubm, aligned: Array, observed: Array) -> Self:
        """Learn from two descriptions of the same frames."""
        observed = as_rows(observed, "frames", dtype=np.float32)
        overall = np.diag(observed.var(axis=0, dtype=np.float64))

        def describe(members: tuple[Array, Array]) -> tuple[Array, Array]:
            near, weights = observed[members[0]], members[1]
            count = weights.sum(dtype=np.float64)
            mean = weights @ near / count if count else observed.mean(axis=0)
            scaled = (near - mean) * np.sqrt(weights[:, None])
            # One imaginary frame of the overall spread keeps a rare component invertible.
            covariance = (scaled.T @ scaled + overall) / (count + 1)
            covariance += _LEAST_VARIANCE * np.eye(len(covariance))
            covariance += _DIAGONAL_SHARE * (np.diag(covariance.diagonal()) - covariance)
            return mean, np.linalg.inv(np.linalg.cholesky(covariance)).T

        described = parallel_map(describe, ubm.members(aligned, _LEAST_POSTERIOR))
        means, whiteners = zip(*described, strict=True)
        self.means_, self.whiteners_ = np.array(means, np.float32), np.array(whiteners, np.float16)
        return self

    def transform(self, ubm: Ubm, aligned: Sequence[Array], observed: Sequence[Array]) -> BaumWelch:
        return self.statistics(ubm, aligned, observed).in_numpy()

    def statistics(
        self, ubm: Ubm, aligned: Sequence[Array], observed: Sequence[Array]
    ) -> BaumWelch:
        """`transform`, left on the current device."""
        xp, (means, whiteners) = current_device().xp, self._resident
        counts, sums = ubm.gather(aligned, means, observed=observed)
        whitened = xp.empty_like(sums)
        xp.matmul(sums.swapaxes(0, 1), whiteners, out=whitened.swapaxes(0, 1))
        return BaumWelch(counts, whitened.reshape(len(counts), self.means_.size))

    @cached_on_device
    def _resident(self) -> tuple[DeviceArray, DeviceArray]:
        self.check_fitted()
        put = current_device().put
        return put(self.means_, "float32"), put(self.whiteners_, "float32")
