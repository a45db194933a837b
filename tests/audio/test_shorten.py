import io

import numpy as np
import pytest
from audio.recordings import RATE, chord, mu_law, shorten_blocks, sphere
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from brevox.audio.decode import decode
from brevox.core.errors import UnreadableAudio

MU_LAW, PCM = 8, 5
MEAN, LPC, ZEROS = 0, 7, 8


def samples_of(file):
    return np.hstack([block.samples for block in decode(io.BytesIO(file))])


def expanded(ranks):
    """FFmpeg's reading of the μ-law codes with these ranks."""
    codes = np.where(ranks >= 0, 255 - ranks, 128 + ranks).astype(np.uint8).T.tobytes()
    return samples_of(sphere(codes, ranks.shape[1], coding="ulaw", width=1, channels=len(ranks)))


def shortened(blocks, kind=MU_LAW, channels=1):
    coding, width = ("ulaw", 1) if kind == MU_LAW else ("pcm", 2)
    data = shorten_blocks(blocks, kind=kind, channels=channels)
    return sphere(
        data, 0, coding=f"{coding},embedded-shorten-v2.00", width=width, channels=channels
    )


def test_a_call_is_the_same_shortened_or_not():
    sides = np.array([chord(9.1), chord(9.1, pitch=330)])
    codes = np.frombuffer(mu_law(sides), np.uint8).reshape(2, -1).astype(int)
    ranks = np.where(codes >= 128, 255 - codes, codes - 128)
    steps = np.diff(ranks, prepend=0)
    blocks = [(1, side[at : at + 256]) for at in range(0, ranks.shape[1], 256) for side in steps]
    assert_array_equal(samples_of(shortened(blocks, channels=2)), expanded(ranks))


@given(st.lists(st.sampled_from([MEAN, 1, 2, 3, LPC, ZEROS]), max_size=6), st.integers(0, 99))
def test_every_predictor_gives_the_ranks_that_ffmpeg_finds_in_pcm(commands, seed):
    rng, blocks = np.random.default_rng(seed), []
    for command in commands:
        # Errors that are themselves differences keep the ranks within range.
        order = command if command <= 3 else 0
        wave = np.pad(rng.integers(-9, 30, 58), (0, 6))
        blocks += [(ZEROS, np.zeros(64, int))] * (order > 1)
        blocks.append((command, np.diff(np.pad(wave, (order, 0)), order)))
    blocks.append((MEAN, rng.integers(-9, 9, 64)))
    ranks = (samples_of(shortened(blocks, PCM)) * 32768).astype(int)
    assert_array_equal(samples_of(shortened(blocks)), expanded(ranks))


@pytest.mark.parametrize(
    ("shift", "codes"),
    [(1, [0, 2, 4, 16, 17]), (2, [0, 4, 8, 24, 26]), (5, [0, 24, 36, 65, 67])],
)
def test_a_shift_counts_codes_on_a_coarser_grid(shift, codes):
    ranks, codes = np.resize([0, 1, 2, 8, 9], 40), np.resize(codes, 40)
    file = shortened([("shift", shift), (MEAN, np.r_[ranks, -1 - ranks])])
    assert_array_equal(samples_of(file), expanded(np.r_[codes, -1 - codes][None]))


def test_a_tiny_file_of_endless_silence_comes_in_blocks():
    blocks = decode(io.BytesIO(shortened([(ZEROS, np.zeros(1 << 16, int))] * 100_000)))
    assert next(blocks).samples.shape[1] < 10 * RATE


FILE = shortened([(command, np.arange(64) % 3 - 1) for command in (MEAN, 1, LPC, ZEROS)] * 2)


def test_a_file_cut_short_is_refused():
    with pytest.raises(UnreadableAudio, match="cut short"):
        samples_of(FILE[:-20])


@given(st.dictionaries(st.integers(1024, len(FILE) - 1), st.integers(0, 255), max_size=3))
def test_any_damage_gives_samples_in_range_or_a_refusal(changes):
    damaged = bytes(changes.get(place, byte) for place, byte in enumerate(FILE))
    try:
        assert all(abs(block.samples).max() < 1 for block in decode(io.BytesIO(damaged)))
    except UnreadableAudio:
        return
