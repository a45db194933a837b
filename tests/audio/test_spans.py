import io

import numpy as np
import pytest
from audio.recordings import RATE, chord, wav, wav_of
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from brevox.audio import Span, read, read_spans
from brevox.audio.blocks import BLOCK_SAMPLES
from brevox.core.errors import InputError

SECONDS = 18
BLOCK_SECONDS = BLOCK_SAMPLES / RATE


def collect(source, spans):
    """Each span's samples, checking that exactly its last piece says so."""
    pieces = list(read_spans(source, RATE, spans))
    own = [[piece for piece in pieces if piece.span == index] for index in range(len(spans))]
    for run in own:
        assert [piece.is_last for piece in run] == [False] * (len(run) - 1) + [True]
    return [np.concatenate([piece.samples for piece in run]) for run in own]


@st.composite
def any_span(draw):
    times = st.floats(0, SECONDS + 0.4) | st.sampled_from([BLOCK_SECONDS, SECONDS])
    start, end = sorted([draw(times), draw(times)])
    return Span(start, draw(st.sampled_from([end, None])), draw(st.sampled_from([None, 0, 1])))


@pytest.mark.parametrize("rate", [RATE, 22050])
def test_spans_in_any_order_and_overlap_are_slices_of_the_whole(rate, rng):
    file = wav_of(rng.uniform(-0.5, 0.5, (2, SECONDS * rate)), rate)
    whole = {channel: read(io.BytesIO(file), RATE, channel=channel) for channel in (None, 0, 1)}
    assert len(whole[None]) == SECONDS * RATE

    @given(st.lists(any_span(), max_size=5))
    def check(spans):
        for span, samples in zip(spans, collect(io.BytesIO(file), spans), strict=True):
            stop = None if span.end is None else round(span.end * RATE)
            assert_array_equal(samples, whole[span.channel][round(span.start * RATE) : stop])

    check()


@pytest.mark.parametrize("span", [Span(0.5, 1.6), Span(2.0), Span(2.0, 3.0)])
def test_a_span_well_past_the_end_is_refused(span):
    with pytest.raises(InputError, match=r"lasts 1\.00 s"):
        collect((chord(), RATE), [span])


@pytest.mark.parametrize("span", [Span(-0.1, 0.5), Span(0.6, 0.5), Span(0, -1), Span(np.nan)])
def test_a_span_that_is_no_stretch_of_time_is_refused(span):
    with pytest.raises(InputError, match="start"):
        collect((chord(), RATE), [span])


def test_decoding_stops_after_the_last_span():
    file = io.BytesIO(wav(bytes(2 * 300 * RATE)))
    assert len(collect(file, [Span(1, 2)])[0]) == RATE
    assert file.tell() < len(file.getvalue()) / 4
