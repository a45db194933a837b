"""A segment's measured qualities as smooth terms that models can be linear in."""

import numpy as np

from brevox.core.arrays import Array
from brevox.core.embeddings import Qualities
from brevox.core.errors import InputError
from brevox.core.stage import Settings

# Shares of the training audio's bandwidth: a telephone line in 16 kHz audio has about half.
_NARROW, _WIDE = 0.55, 0.72
_QUIET_SNR_DB = 35.0


class Conditions(Settings, frozen=True, kw_only=True):
    """The range of qualities seen in training. Terms stay constant beyond it."""

    shortest_seconds: float
    longest_seconds: float
    full_bandwidth_hz: float | None
    lowest_snr_db: float | None
    has_distortion: bool = False

    @classmethod
    def of(cls, qualities: Qualities) -> "Conditions":
        shortest, longest = np.quantile(qualities.seconds, [0.002, 0.98])
        bandwidth, snr = qualities.bandwidth_hz, qualities.snr_db
        return cls(
            shortest_seconds=float(shortest),
            longest_seconds=float(longest),
            full_bandwidth_hz=None if bandwidth is None else float(np.quantile(bandwidth, 0.9)),
            lowest_snr_db=None if snr is None else float(np.quantile(snr, 0.002)),
            has_distortion=qualities.distortion is not None,
        )

    def log_seconds(self, qualities: Qualities) -> Array:
        seconds = np.minimum(
            np.maximum(qualities.seconds, self.shortest_seconds), self.longest_seconds
        )
        return np.asarray(np.log(seconds))

    def shortfall(self, qualities: Qualities) -> Array:
        """1, falling in proportion to the speech for segments shorter than any in training."""
        return np.asarray(np.minimum(1, np.divide(qualities.seconds, self.shortest_seconds)))

    def channel(self, qualities: Qualities) -> list[Array]:
        """The terms of those channel qualities that training had."""
        terms = [(self.full_bandwidth_hz, self.narrowness), (self.lowest_snr_db, self.noisiness)]
        measured = [term(qualities) for known, term in terms if known is not None]
        if self.has_distortion:
            measured.append(_measured(qualities.distortion, "distortion"))
        return measured

    def narrowness(self, qualities: Qualities) -> Array:
        """0 for the full band, rising to 1 for a telephone line."""
        if self.full_bandwidth_hz is None:
            return np.zeros(len(qualities))
        share = _measured(qualities.bandwidth_hz, "bandwidth_hz") / self.full_bandwidth_hz
        return np.minimum(np.maximum((_WIDE - share) / (_WIDE - _NARROW), 0), 1)

    def noisiness(self, qualities: Qualities) -> Array:
        """0 in quiet, rising ever faster to 1 at 0 dB."""
        if self.lowest_snr_db is None:
            return np.zeros(len(qualities))
        snr_db = np.maximum(_measured(qualities.snr_db, "snr_db"), self.lowest_snr_db)
        return np.maximum(1 - snr_db / _QUIET_SNR_DB, 0) ** 2


def _measured(values: Array | None, name: str) -> Array:
    if values is None or not np.isfinite(values).all():
        raise InputError(f"this model was trained with `{name}`, so every embedding needs one")
    return values
