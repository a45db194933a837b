"""NIST SPHERE files of μ-law compressed by shorten 2, the one coding that FFmpeg lacks.

Robinson (1994), "SHORTEN: simple lossless and near-lossless waveform compression". The channels
take turns to give a block: a predictor, then its errors in a Rice code. The values are the ranks
of μ-law codes, from -128 to 127.
"""

import re
from collections import deque
from collections.abc import Iterator
from enum import IntEnum
from functools import cache
from itertools import cycle
from typing import BinaryIO

import numpy as np

from brevox.audio.blocks import BLOCK_SAMPLES, MAX_CHANNELS, Block
from brevox.core.arrays import Array
from brevox.core.errors import UnreadableAudio

_SHORTENED_MU_LAW = re.compile(rb"NIST_1A\n.*sample_coding -s\d+ (?:u|mu-?)law,embedded-sh", re.S)
_SIGNATURE, _MU_LAW_TYPE = b"ajkg\x02", 8
_READ_BYTES = 1 << 14
_MAX_RUN_BITS = 1 << 20
# Encoders write blocks of 256. Far smaller ones, bar the last, would only waste time.
_MIN_BLOCK, _MAX_BLOCK, _MAX_ORDER, _MAX_MEANS, _MAX_SHIFT = 32, 1 << 16, 32, 32, 12
_LPC_BITS = 5


class _Command(IntEnum):
    """Commands 1 to 3 predict by that many differences."""

    MEAN = 0
    QUIT = 4
    BLOCK_SIZE = 5
    SHIFT = 6
    LPC = 7
    ZEROS = 8


class _Damaged(Exception):
    pass


def is_shortened_mu_law(head: bytes) -> bool:
    return bool(_SHORTENED_MU_LAW.match(head))


def decode_shortened(file: BinaryIO, head: bytes, name: str) -> Iterator[Block]:
    try:
        rate = _number(rb"sample_rate -[ir] (\d{1,9})", head)
        file.seek(_number(rb"NIST_1A\n *(\d{1,9})", head))
        _require(file.read(len(_SIGNATURE)) == _SIGNATURE)
        waiting, size = [], 0
        for samples in _rounds(_Bits(file)):
            waiting.append(samples)
            if (size := size + samples.shape[1]) >= BLOCK_SAMPLES:
                yield Block(np.hstack(waiting), rate)
                waiting, size = [], 0
        if waiting:
            yield Block(np.hstack(waiting), rate)
    except _Damaged:
        raise UnreadableAudio(
            f"{name}: its shortened μ-law is damaged, cut short or not of version 2; "
            "copy it again, or convert it with sph2pipe"
        ) from None


def _require(condition: object) -> None:
    if not condition:
        raise _Damaged


def _number(pattern: bytes, head: bytes) -> int:
    if not (found := re.search(pattern, head)):
        raise _Damaged
    return int(found[1])


class _Bits:
    """Rice codes: a run of zeros counts the high part, and the low bits follow a one."""

    def __init__(self, file: BinaryIO) -> None:
        self._file, self._bits, self._place = file, b"", 0

    def codes(self, count: int, low_bits: int) -> Array:
        _require(low_bits <= 24)
        while not (ones := self._ones(count, 1 + low_bits)):
            content, unread = self._file.read(_READ_BYTES), self._bits[self._place :]
            _require(content and len(unread) < _MAX_RUN_BITS)
            self._bits = unread + np.unpackbits(np.frombuffer(content, np.uint8)).tobytes()
            self._place = 0
        places = np.array(ones)
        starts = np.concatenate([[self._place], places[:-1] + 1 + low_bits])
        self._place = ones[-1] + 1 + low_bits
        lows = np.frombuffer(self._bits, np.uint8)[places[:, None] + np.arange(1, 1 + low_bits)]
        return np.asarray(((places - starts) << low_bits) + lows @ 2 ** np.arange(low_bits)[::-1])

    def signed(self, count: int, low_bits: int) -> Array:
        codes = self.codes(count, 1 + low_bits)
        return np.asarray((codes >> 1) ^ -(codes & 1))

    def unsigned(self, low_bits: int) -> int:
        return int(self.codes(1, low_bits)[0])

    def setting(self, least: int, most: int) -> int:
        value = self.unsigned(self.unsigned(2))
        _require(least <= value <= most)
        return value

    def _ones(self, count: int, step: int) -> list[int] | None:
        """Where each code's run of zeros ends, if all of the codes have been read."""
        find, one = self._bits.find, self._place - step
        ones = [one := find(1, one + step) for _ in range(count)]
        return None if -1 in ones or one + step > len(self._bits) else ones


def _rounds(bits: _Bits) -> Iterator[Array]:
    """(channels, samples) of each round of blocks."""
    bits.setting(_MU_LAW_TYPE, _MU_LAW_TYPE)
    count, size = bits.setting(1, MAX_CHANNELS), bits.setting(_MIN_BLOCK, _MAX_BLOCK)
    bits.setting(0, _MAX_ORDER)
    remembered_means = bits.setting(0, _MAX_MEANS)
    bits.setting(0, 0)  # The bytes of a header to skip, which SPHERE keeps outside.
    channels = cycle([_Channel(remembered_means) for _ in range(count)])
    blocks: list[Array] = []
    shift, has_ended = 0, False
    while (command := bits.unsigned(2)) != _Command.QUIT:
        _require(not has_ended)
        if command == _Command.BLOCK_SIZE:
            _require(not blocks)
            size = bits.setting(1, _MAX_BLOCK)
        elif command == _Command.SHIFT:
            _require((shift := bits.unsigned(2)) <= _MAX_SHIFT)
        else:
            ranks = next(channels).read(bits, command, size, shift)
            blocks.append(_amplitudes(shift)[ranks + 128])
        if len(blocks) == count:
            yield np.stack(blocks)
            blocks, has_ended = [], size < _MIN_BLOCK


class _Channel:
    def __init__(self, remembered_means: int) -> None:
        self._past = np.zeros(_MAX_ORDER, np.int64)
        self._means = deque([0] * remembered_means, remembered_means)

    def read(self, bits: _Bits, command: int, size: int, shift: int) -> Array:
        mean = _rounded(sum(self._means), len(self._means)) >> shift if self._means else 0
        if command == _Command.ZEROS:
            ranks = np.zeros(size, np.int64)
        elif command == _Command.LPC:
            ranks = self._linear_prediction(bits, size, mean)
        else:
            _require(command < _Command.QUIT)
            ranks = bits.signed(size, bits.unsigned(3)) + (mean if command == _Command.MEAN else 0)
            for order in reversed(range(command)):
                ranks = np.diff(self._past, order)[-1] + ranks.cumsum()
        _require(ranks.min() >= -128 and ranks.max() <= 127)
        self._past = np.concatenate([self._past, ranks])[-_MAX_ORDER:]
        self._means.append(_rounded(int(ranks.sum()), size) << shift)
        return ranks

    def _linear_prediction(self, bits: _Bits, size: int, mean: int) -> Array:
        low_bits, order = bits.unsigned(3), bits.unsigned(2)
        _require(order <= _MAX_ORDER)
        weights = bits.signed(order, _LPC_BITS).tolist() if order else []
        values: list[int] = (self._past - mean).tolist()
        for error in bits.signed(size, low_bits).tolist():
            weighted = sum(map(int.__mul__, weights, reversed(values)))
            values.append(error + ((weighted + 2**_LPC_BITS) >> _LPC_BITS))
            _require(abs(values[-1] + mean) <= 128)
        return np.array([value + mean for value in values[-size:]])


def _rounded(total: int, count: int) -> int:
    """As C divides, towards zero."""
    return int((total + count // 2) / count)


@cache
def _amplitudes(shift: int) -> Array:
    """Of each rank from -128. Under a shift, ranks count only the codes on that coarser grid."""
    exponents, mantissas = np.divmod(np.arange(128), 16)
    steps = ((16 + mantissas) << exponents) - 16
    on_grid = np.unique(steps.searchsorted(np.arange(0, 4080, 1 << shift), "right") - 1)
    codes = np.pad(on_grid, (0, 128 - len(on_grid)), constant_values=127)
    magnitudes = (((132 + 8 * mantissas) << exponents) - 132)[codes]
    return np.asarray(np.r_[-magnitudes[::-1], magnitudes] / 32768, np.float32)
