"""Kaldi's vectors and matrices, binary or text, and the files that hold a single object."""

import math
import mmap
import re
import struct
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from brevox.core.arrays import Array
from brevox.core.errors import InputError
from brevox.core.files import PathLike, write_atomically

_BINARY_MARK = b"\0B"
_PLAIN = {"FV": ("<f4", 1), "DV": ("<f8", 1), "FM": ("<f4", 2), "DM": ("<f8", 2)}
_UNIFORMLY_COMPRESSED = {"CM2": "<u2", "CM3": "u1"}
_QUARTILE_CODES = (0, 64, 192, 255)

_TOKEN = re.compile(rb"\s*(\S{1,4096})\s")
_LAST_TOKEN = re.compile(rb"\s*(\S{1,4096})")
_OPENING = re.compile(rb"(?:\s|\xef\xbb\xbf)*\[")
_END = re.compile(rb"\s*\Z")


class Reader:
    """A position in the bytes of a Kaldi file, which errors call `name`."""

    def __init__(self, content: bytes | mmap.mmap, name: PathLike) -> None:
        self.content, self.name = content, name
        self.position = 0
        self._is_binary = False

    def at_end(self) -> bool:
        return _END.match(self.content, self.position) is not None

    def error(self, problem: str) -> InputError:
        return InputError(f"{self.name}, byte {self.position}: {problem}")

    def token(self) -> str:
        found = _TOKEN.match(self.content, self.position)
        if not (found := found or _LAST_TOKEN.match(self.content, self.position)):
            raise self.error("the file ends too soon; copy or write it again")
        try:
            word = found[1].decode().removeprefix("\ufeff")
        except UnicodeDecodeError:
            raise self.error("this is neither Kaldi's binary form nor UTF-8 text") from None
        self.position = found.end()
        return word

    def expect(self, token: str) -> None:
        if (found := self.token()) != token:
            raise self.error(f"found {found[:20]!r} where Kaldi writes {token}")

    def start_object(self) -> None:
        """Each object, though not each array within one, says whether it is binary."""
        self._is_binary = self.content[self.position : self.position + 2] == _BINARY_MARK
        self.position += len(_BINARY_MARK) * self._is_binary

    def array(self) -> Array:
        if not self._is_binary:
            return self._text_array()
        if self.content[self.position : self.position + 1] == b"\4":
            raise self.error("the entry holds integers; only float vectors and matrices are read")
        kind = self.token()
        if kind in _PLAIN:
            dtype, rank = _PLAIN[kind]
            return self._values(dtype, *(self._size() for _ in range(rank)))
        if kind == "CM" or kind in _UNIFORMLY_COMPRESSED:
            return self._decompress(kind).astype(np.float32)
        raise self.error(f"found {kind[:20]!r}; only float vectors and matrices are read")

    def _take(self, count: int) -> bytes:
        left = len(self.content) - self.position
        if count > left:
            raise self.error(
                f"{count} more bytes are announced, but {left} are left; "
                "the file is cut short or damaged, so copy or write it again"
            )
        self.position += count
        return self.content[self.position - count : self.position]

    def _size(self) -> int:
        width, size = struct.unpack("<bi", self._take(5))
        if width != 4:
            raise self.error("a size is not a 4-byte integer; the file is damaged")
        return int(size)

    def _values(self, dtype: str, *shape: int) -> Array:
        if min(shape) < 0:
            raise self.error(f"a size is {min(shape)}; the file is damaged")
        content = self._take(math.prod(shape) * np.dtype(dtype).itemsize)
        return np.frombuffer(content, dtype).reshape(shape).copy()

    def _decompress(self, kind: str) -> Array:
        least, span, rows, columns = struct.unpack("<ffii", self._take(16))

        def expand(codes: Array) -> Array:
            return np.asarray(least + span * (codes / np.iinfo(codes.dtype).max))

        if kind != "CM":
            return expand(self._values(_UNIFORMLY_COMPRESSED[kind], rows, columns))
        # Each column has four quantiles, and its bytes interpolate between them.
        quantiles = expand(self._values("<u2", columns, 4))
        codes = self._values("u1", columns, rows)
        matrix = np.empty((rows, columns))
        for column in range(columns):
            matrix[:, column] = np.interp(codes[column], _QUARTILE_CODES, quantiles[column])
        return matrix

    def _text_array(self) -> Array:
        opening = _OPENING.match(self.content, self.position)
        if opening is None:
            found = self.content[self.position : self.position + 12]
            raise self.error(
                f"found {found!r}, not a Kaldi vector or matrix such as `[ 1 2 ]`; "
                "nothing else is read, and pickles never are"
            )
        end = self.content.find(b"]", opening.end())
        if end < 0:
            raise self.error("a `[` is never closed; the file is cut short")
        lines = self.content[opening.end() : end].decode(errors="replace").splitlines()
        rows = [row for line in lines if (row := line.split())]
        if len(set(map(len, rows))) > 1:
            raise self.error("the lines between `[` and `]` differ in length; check the brackets")
        try:
            values = np.array(rows, dtype=np.float64)
        except ValueError as error:
            raise self.error(f"{str(error)[:80]}; write numbers such as 1.25") from None
        self.position = end + 1
        # A matrix breaks the line after its bracket.
        return values[0] if len(rows) == 1 and lines[0].strip() else values


def encode(array: Array, *, text: bool = False) -> bytes:
    """A vector or matrix as one object: float32 if it is, and otherwise float64."""
    return _text(array) if text else _BINARY_MARK + _binary(array)


def _binary(array: Array) -> bytes:
    kind = ("F" if array.dtype == np.float32 else "D") + ("V" if array.ndim == 1 else "M")
    sizes = b"".join(struct.pack("<bi", 4, size) for size in array.shape)
    return f"{kind} ".encode() + sizes + array.astype(_PLAIN[kind][0]).tobytes()


def _text(array: Array) -> bytes:
    lines = [" ".join(map(str, row)) for row in np.atleast_2d(array)]
    body = f" {lines[0]}" if array.ndim == 1 else "".join(f"\n  {line}" for line in lines)
    return f" [{body} ]\n".encode()


def read_array(path: PathLike) -> Array:
    """A file such as `mean.vec` or `transform.mat`."""
    reader = _open(path)
    array = reader.array()
    if not reader.at_end():
        raise reader.error("more follows the array; the file must hold one vector or matrix")
    return array


def write_array(path: PathLike, array: Array, *, text: bool = False) -> None:
    with write_atomically(path) as stream:
        stream.write(encode(array, text=text))


@dataclass(frozen=True, eq=False)
class PldaFile:
    """u = transform (x − mean) has covariance I within speakers, and diag(psi) between them."""

    mean: Array
    transform: Array
    psi: Array


def read_plda(path: PathLike) -> PldaFile:
    reader = _open(path)
    reader.expect("<Plda>")
    mean, transform, psi = (reader.array().astype(np.float64) for _ in range(3))
    reader.expect("</Plda>")
    dim = mean.size
    if not dim or (mean.shape, transform.shape, psi.shape) != ((dim,), (dim, dim), (dim,)):
        shapes = f"{mean.shape}, {transform.shape} and {psi.shape}"
        raise InputError(f"{path} is damaged: its mean, transform and psi have shapes {shapes}")
    if not all(np.isfinite(array).all() for array in (mean, transform, psi)) or psi.min() < 0:
        raise InputError(f"{path} holds NaN, infinity or a negative variance; train it again")
    return PldaFile(mean, transform, psi)


def write_plda(path: PathLike, plda: PldaFile, *, text: bool = False) -> None:
    arrays = map(_text if text else _binary, (plda.mean, plda.transform, plda.psi))
    with write_atomically(path) as stream:
        stream.writelines([b"" if text else _BINARY_MARK, b"<Plda> ", *arrays, b"</Plda> "])


def _open(path: PathLike) -> Reader:
    reader = Reader(Path(path).read_bytes(), path)
    reader.start_object()
    return reader
