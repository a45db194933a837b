"""What an i-vector leaves unexplained in each Gaussian.

Loadings learned from a few hundred speakers span only part of a stranger's voice. The rest stays
in the statistics, as r_c = (f_c − n_c T_c w) / √n_c. It has too many dimensions to model, but its
cosine is evidence that the i-vector lacks. Each Gaussian keeps the directions in which r lasts
from one piece of a recording to the next, and these are found without speaker labels.
"""

from collections.abc import Iterable
from typing import Self

import msgspec
import numpy as np

from brevox.core.arrays import Array
from brevox.core.devices import DeviceArray, cached_on_device, current_device, to_numpy
from brevox.core.errors import InputError
from brevox.core.stage import UNFITTED, Count, Stage
from brevox.extractors.total_variability import TotalVariability
from brevox.extractors.ubm import BaumWelch

# Keeps a Gaussian with a fraction of a frame from counting in full.
_PRIOR_FRAMES = 3
_RIDGE_SHARE = 1e-3
_LEAST_PERSISTENCE = 1e-3


class Residual(Stage, kw_only=True):
    directions: Count = 16
    """For each Gaussian."""

    axes_: Array = UNFITTED
    """(components, dim, directions)"""

    def estimated(self, scatters: Array) -> Self:
        """A fitted copy, from the sum of any number of `residual_scatters`."""
        total, lasting = scatters
        if self.directions > (dim := total.shape[-1]):
            raise InputError(f"a residual in {dim} features has no {self.directions} directions")
        total = total + _RIDGE_SHARE * np.einsum("cii", total).mean() / dim * np.eye(dim)
        whiteners = np.linalg.inv(np.linalg.cholesky(total))
        persistence, axes = np.linalg.eigh(whiteners @ lasting @ whiteners.mT)
        # For faint signals, the best score weighs each direction by its share of signal.
        axes = whiteners.mT @ axes * np.sqrt(persistence.clip(_LEAST_PERSISTENCE))[:, None]
        kept = axes[..., -self.directions :]
        # Eigenvectors' signs follow rounding, which differs between devices.
        kept *= np.sign(np.take_along_axis(kept, abs(kept).argmax(axis=1, keepdims=True), axis=1))
        return msgspec.structs.replace(self, axes_=(kept / abs(kept).max()).astype(np.float16))

    def transform(self, model: TotalVariability, statistics: BaumWelch, ivectors: Array) -> Array:
        """(n, components × directions), of unit length."""
        kept = _unexplained(model, statistics, ivectors) @ self._axes
        rows = to_numpy(kept.swapaxes(0, 1).reshape(len(ivectors), len(kept) * self.directions))
        return np.asarray(rows / (np.linalg.norm(rows, axis=1, keepdims=True) + 1e-30))

    @cached_on_device
    def _axes(self) -> DeviceArray:
        self.check_fitted()
        return current_device().put(self.axes_, "float32")


def residual_scatters(model: TotalVariability, batches: Iterable[BaumWelch]) -> Array:
    """(2, components, dim, dim): of each residual with itself, and with the next row's.

    Where the next row is another recording's, the product averages to nothing.
    """

    def scatter(batch: BaumWelch) -> Array:
        rows = _unexplained(model, batch, model.transform(batch))
        lagged = rows[:, 1:].mT @ rows[:, :-1]
        return np.array([to_numpy(rows.mT @ rows), to_numpy(lagged + lagged.mT) / 2], np.float64)

    return np.asarray(sum(current_device().map(scatter, batches)))


def _unexplained(model: TotalVariability, statistics: BaumWelch, ivectors: Array) -> DeviceArray:
    """(components, n, dim)"""
    on_device, shifts = statistics.on_device(), model.shifts(ivectors)
    counts = on_device.counts[..., None]
    rows = (on_device.sums.reshape(shifts.shape) - counts * shifts) / (
        counts + _PRIOR_FRAMES
    ) ** 0.5
    return rows.swapaxes(0, 1)
