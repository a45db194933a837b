"""The features that a network was trained on. With any others it errs without a sign."""

from collections.abc import Mapping
from typing import Literal, TypeAlias

import msgspec
import numpy as np

from brevox.core.arrays import Array
from brevox.core.errors import InputError
from brevox.core.stage import Settings
from brevox.features import Fbank, Framing, Normalisation
from brevox.features.spectral import INT16_SCALE, LOG_FLOOR

Family: TypeAlias = Literal["3d-speaker", "wespeaker"]


class NetworkFeatures(Settings, frozen=True, kw_only=True):
    framing: Framing
    fbank: Fbank
    sample_scale: Literal["int16", "unit"]
    normalisation: Literal["none", "mean", "mean_variance"]
    """Of each bin, over the frames that the network sees at once."""

    def finish(self, energies: Array) -> Array:
        """The network's input, from (frames, bins) log energies on the int16 scale."""
        if self.sample_scale == "unit":
            # The floor stays put as the scale falls, so it flattens quiet bands.
            energies = np.maximum(energies - 2 * np.log(INT16_SCALE), np.log(LOG_FLOOR))
        return Normalisation(kind=self.normalisation).transform(energies.astype(np.float32))


FAMILIES: dict[str, NetworkFeatures] = {
    "3d-speaker": NetworkFeatures(
        framing=Framing(window="povey"),
        fbank=Fbank(bins=80),
        sample_scale="unit",
        normalisation="mean",
    ),
    "wespeaker": NetworkFeatures(
        framing=Framing(window="hamming"),
        fbank=Fbank(bins=80),
        sample_scale="int16",
        normalisation="mean",
    ),
}
_SCALES = {"0": "int16", "1": "unit"}
_NORMALISATIONS = {"global-mean": "mean", "per_feature": "mean_variance"}


def features_of_family(family: str) -> NetworkFeatures:
    if family not in FAMILIES:
        raise InputError(f"no features are called {family!r}; choose {' or '.join(FAMILIES)}")
    return FAMILIES[family]


def features_in_metadata(metadata: Mapping[str, str]) -> NetworkFeatures | None:
    """From the keys that sherpa-onnx's exports carry. None unless all of them are understood."""
    if (family := FAMILIES.get(metadata.get("framework", ""))) is None:
        return None
    table = msgspec.to_builtins(family)
    try:
        if rate := metadata.get("sample_rate"):
            table["framing"]["sample_rate"] = int(rate)
        if scale := metadata.get("normalize_samples"):
            table["sample_scale"] = _SCALES[scale]
        if normalisation := metadata.get("feature_normalize_type"):
            table["normalisation"] = _NORMALISATIONS[normalisation]
        return msgspec.convert(table, NetworkFeatures)
    except (KeyError, ValueError, msgspec.ValidationError):
        return None
