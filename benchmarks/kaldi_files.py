"""Kaldi's binary files, so that both sides start from one model and their answers compare."""

import io
import struct
from collections.abc import Iterable
from pathlib import Path

import numpy as np

from brevox.core.arrays import Array
from brevox.extractors import TotalVariability, Ubm
from brevox.extractors.symmetric import pack

PRIOR_OFFSET = 100.0
"""Kaldi's prior mean in the first dimension, whose loadings carry the Gaussians' means."""
_DTYPES = {"F": np.dtype("<f4"), "D": np.dtype("<f8")}


def write_table(path: Path, arrays: Iterable[Array]) -> None:
    """An ark of float32 vectors or matrices, keyed by position."""
    with path.open("wb") as file:
        for index, array in enumerate(arrays):
            file.write(_entry(index) + _shape(array, "F"))
            file.write(np.ascontiguousarray(array, _DTYPES["F"]))


def key(index: int) -> str:
    return f"{index:07}"


def read_table(path: Path) -> list[Array]:
    stream, arrays = io.BytesIO(path.read_bytes()), []
    while stream.read(len(_entry(0))):
        arrays.append(_read_array(stream))
    return arrays


def write_ubm(path: Path, ubm: Ubm) -> None:
    parts = [
        b"\0B<DiagGMM> <WEIGHTS> " + _array(ubm.weights_, "F"),
        b"<MEANS_INVVARS> " + _array(ubm.means_ / ubm.variances_, "F"),
        b"<INV_VARS> " + _array(1 / ubm.variances_, "F"),
        b"</DiagGMM> ",
    ]
    path.write_bytes(b"".join(parts))


def read_ubm(path: Path) -> Ubm:
    content = path.read_bytes()
    weights, scaled_means, precisions = (
        _read_array(_after(content, token))
        for token in (b"<WEIGHTS> ", b"<MEANS_INVVARS> ", b"<INV_VARS> ")
    )
    return Ubm(weights_=weights, means_=scaled_means / precisions, variances_=1 / precisions)


def write_extractor(path: Path, ubm: Ubm, model: TotalVariability) -> None:
    """The same model, given first loadings of the standardised means over `PRIOR_OFFSET`."""
    components, dim = ubm.means_.shape
    with path.open("wb") as file:
        file.write(b"\0B<IvectorExtractor> <w> " + _array(np.empty((0, 0)), "D"))
        file.write(b"<w_vec> " + _array(ubm.weights_, "D") + b"<M> " + _integer(components))
        for loadings, variances in zip(model.loadings_, ubm.variances_, strict=True):
            file.write(_array(loadings * np.sqrt(variances)[:, None], "D"))
        file.write(b"<SigmaInv> ")
        for variances in ubm.variances_:
            lower = np.diag(1 / variances)[np.tril_indices(dim)]
            file.write(b"DP " + _integer(dim) + lower.astype("<f8").tobytes())
        file.write(b"<IvectorOffset> " + struct.pack("<bd", 8, PRIOR_OFFSET))
        file.write(b"</IvectorExtractor> ")


def read_second_moments(path: Path, rank: int) -> Array:
    """Each Gaussian's Σ n E[wwᵀ] from an extractor's accumulators, packed as brevox packs."""
    packed = _read_array(_after(path.read_bytes(), b"<R> ", b"FM "))
    lower = np.zeros((1, rank, rank), np.intp)
    lower[0][np.tril_indices(rank)] = np.arange(packed.shape[1])
    return packed[:, pack(np.maximum(lower, lower.mT))[0]]


def _entry(index: int) -> bytes:
    return key(index).encode() + b" \0B"


def _integer(value: int) -> bytes:
    return struct.pack("<bi", 4, value)


def _array(array: Array, precision: str) -> bytes:
    return _shape(array, precision) + array.astype(_DTYPES[precision]).tobytes()


def _shape(array: Array, precision: str) -> bytes:
    token = f"{precision}{'VM'[array.ndim - 1]} ".encode()
    return token + b"".join(map(_integer, array.shape))


def _after(content: bytes, token: bytes, then: bytes = b"") -> io.BytesIO:
    """`then` tells a short token from the same bytes among millions of numbers."""
    stream = io.BytesIO(content)
    stream.seek(content.index(token + then) + len(token))
    return stream


def _read_array(stream: io.BytesIO) -> Array:
    precision, form, _ = stream.read(3).decode()
    shape = [struct.unpack("<bi", stream.read(5))[1] for _ in range(1 + "VM".index(form))]
    dtype = _DTYPES[precision]
    return np.frombuffer(stream.read(np.prod(shape) * dtype.itemsize), dtype).reshape(shape)
