import errno
import io
import os
import struct

import numpy as np
import pytest
from audio.recordings import (
    RATE,
    Pipe,
    chord,
    encoded,
    likeness,
    mu_law,
    pcm16,
    shorten,
    sphere,
    wav,
    wav_of,
)
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from brevox.audio import read
from brevox.audio.live import read_live
from brevox.core.errors import InputError, UnreadableAudio

SOUND = chord()
STEP = 2.0**-15
CHUNKED = [("wav", "pcm_s16le"), ("aiff", "pcm_s16be"), ("w64", "pcm_s16le"), ("caf", "pcm_s16le")]
COMPRESSED = [
    ("flac", "flac"),
    ("mp3", "libmp3lame"),
    ("ogg", "libopus"),
    ("ipod", "aac"),
    ("adts", "aac"),
    ("webm", "libopus"),
]


def read_bytes(data, **options):
    return read(io.BytesIO(data), RATE, **options)


def assert_is_read_every_way(data):
    live = np.concatenate(list(read_live(Pipe(data), RATE)))
    for samples in (read_bytes(data), read(Pipe(data), RATE), live):
        assert_allclose(samples, SOUND, atol=STEP)


def id3(size, *, footer=False):
    head = bytes([4, 0, 0x10 * footer, *(size >> shift & 127 for shift in (21, 14, 7, 0))])
    return b"ID3" + head + bytes(size) + (b"3DI" + head) * footer


@pytest.mark.parametrize(
    ("container", "codec", "tolerance"),
    [
        ("wav", "pcm_u8", 2**-7),
        ("wav", "pcm_s16le", STEP),
        ("wav", "pcm_s24le", 2**-22),
        ("wav", "pcm_s32le", 1e-7),
        ("wav", "pcm_s64le", 1e-7),
        ("wav", "pcm_f32le", 0),
        ("wav", "pcm_f64le", 0),
        ("wav", "pcm_mulaw", 0.02),
        ("wav", "pcm_alaw", 0.02),
        ("w64", "pcm_s16le", STEP),
        ("aiff", "pcm_s16be", STEP),
        ("au", "pcm_s16be", STEP),
        ("caf", "pcm_s16le", STEP),
        ("flac", "flac", STEP),
        ("ipod", "alac", STEP),
    ],
)
def test_every_sample_format_comes_out_on_one_scale(container, codec, tolerance):
    samples = read_bytes(encoded(SOUND, container, codec))
    assert samples.dtype == np.float32
    assert_allclose(samples, SOUND, rtol=0, atol=tolerance)


@pytest.mark.parametrize(
    ("container", "codec"),
    [
        *COMPRESSED,
        ("ogg", "vorbis"),
        ("wav", "adpcm_ima_wav"),
        ("wav", "libmp3lame"),
        ("mpegts", "aac"),
        ("mpegts", "ac3"),
        ("ac3", "ac3"),
        ("flv", "aac"),
        ("mpeg", "mp2"),
    ],
)
def test_compressed_stereo_is_known_by_content_not_name(container, codec, tmp_path):
    path = tmp_path / ("clip.mp3" if container == "wav" else "clip.wav")
    both = [chord(rate=48000)] * 2
    path.write_bytes(encoded(both, container, codec, rate=48000, layout="stereo"))
    samples = read(path, RATE)
    assert len(samples) == pytest.approx(RATE, abs=1000)
    assert likeness(samples, SOUND) > 0.98
    assert np.linalg.norm(samples) == pytest.approx(np.linalg.norm(SOUND), rel=0.1)


@pytest.mark.parametrize(("dtype", "order"), [("<i2", "01"), (">i2", "10")])
def test_sphere_pcm(dtype, order):
    file = sphere(pcm16(SOUND).astype(dtype).tobytes(), RATE, order=order)
    assert_array_equal(read_bytes(file), pcm16(SOUND) * STEP)


def test_sphere_mu_law_keeps_the_sides_of_a_call_apart():
    sides = np.array([SOUND, chord(pitch=330)])
    file = sphere(mu_law(sides.T), RATE, coding="ulaw", width=1, order="1", channels=2)
    for channel, side in enumerate(sides):
        assert_allclose(read_bytes(file, channel=channel), side, atol=0.02)


def test_sphere_shorten():
    pcm = pcm16(SOUND)[: 60 * 256]
    file = sphere(shorten(pcm), len(pcm), coding="pcm,embedded-shorten-v2.00")
    assert_array_equal(read_bytes(file), pcm * STEP)


@pytest.mark.parametrize(
    ("suffix", "container", "codec", "rate"),
    [
        ("ulaw", "mulaw", "pcm_mulaw", 8000),
        ("alaw", "alaw", "pcm_alaw", 8000),
        ("g722", "g722", "g722", 16000),
        ("sln", "s16le", "pcm_s16le", 8000),
        ("sln44", "s16le", "pcm_s16le", 44100),
        ("gsm", "wav", "pcm_s16le", 48000),
        ("ulaw", "flac", "flac", 16000),
    ],
)
def test_a_switchboards_extension_counts_only_without_a_header(
    suffix, container, codec, rate, tmp_path
):
    path = tmp_path / f"message.{suffix}"
    path.write_bytes(encoded(chord(rate=rate), container, codec, rate=rate))
    assert likeness(read(path, RATE), SOUND) > 0.98


def test_headerless_gsm_holds_a_fiftieth_of_a_second_in_33_bytes(tmp_path):
    (path := tmp_path / "message.gsm").write_bytes((b"\xd8" + bytes(32)) * 50)
    assert len(read(path, RATE)) == RATE


@pytest.mark.parametrize("rate", [8000, 11025, 22050, 44100, 48000, 96000])
def test_any_rate_gives_the_same_samples(rate):
    assert_allclose(read_bytes(wav_of(chord(rate=rate), rate)), SOUND, atol=1e-3)


def test_a_rate_that_changes_in_mid_file_is_followed():
    parts = [encoded(chord(rate=rate), "adts", "aac", rate=rate) for rate in (16000, 32000)]
    first, second = np.array_split(read_bytes(b"".join(parts)), 2)
    assert len(first) == pytest.approx(RATE, rel=0.1)
    assert min(likeness(first, SOUND), likeness(second, SOUND)) > 0.98


def test_joined_ogg_files_are_read_through():
    parts = [encoded(chord(pitch=pitch), "ogg", "libopus") for pitch in (220, 330)]
    _, second = np.array_split(read_bytes(b"".join(parts)), 2)
    assert likeness(second, chord(pitch=330)) > 0.98


@pytest.mark.parametrize("count", [2, 3, 6, 8, 9, 17, 64])
def test_unlabelled_channels_are_averaged_or_chosen(count, rng):
    channels = pcm16(rng.uniform(-0.5, 0.5, (count, 2000))) * STEP
    assert_allclose(read_bytes(wav_of(channels)), channels.mean(axis=0), atol=1e-6)
    assert_array_equal(read_bytes(wav_of(channels), channel=count - 1), channels[-1])


def test_too_many_channels_are_refused():
    with pytest.raises(UnreadableAudio, match="channels"):
        read_bytes(wav_of(np.zeros((100, 500))))


@pytest.mark.parametrize(("layout", "count"), [("5.1", 6), ("7.1", 8)])
@pytest.mark.parametrize(("container", "codec"), [("flac", "flac"), ("mov", "pcm_s16le")])
def test_surround_channels_keep_their_order(layout, count, container, codec):
    channels = np.array([chord(0.2, pitch=100 + 50 * index) for index in range(count)])
    file = encoded(channels, container, codec, layout=layout)
    assert_allclose(read_bytes(file, channel=3), channels[3], atol=STEP)


def test_eight_planar_channels_are_mixed():
    file = encoded([SOUND] * 8, "ipod", "aac", layout="7.1")
    assert likeness(read_bytes(file), SOUND) > 0.95


@pytest.mark.parametrize(
    ("container", "codec", "picture"),
    [
        ("mp3", "libmp3lame", "cover"),
        ("flac", "flac", "cover"),
        ("mp4", "aac", "video"),
        ("matroska", "libopus", "video"),
    ],
)
def test_pictures_are_passed_over(container, codec, picture):
    assert likeness(read_bytes(encoded(SOUND, container, codec, picture=picture)), SOUND) > 0.98


def test_silent_film_is_refused():
    with pytest.raises(UnreadableAudio, match="no audio track"):
        read_bytes(encoded(None, "mp4", None, picture="video"))


@pytest.mark.parametrize("size", [0, 36, 8000, 0x7FFFFFFF, 0xFFFFFFFF])
def test_a_wav_whose_recorder_never_wrote_its_length_is_read_to_the_end(size):
    assert_allclose(read_bytes(wav(pcm16(SOUND).tobytes(), size=size)), SOUND, atol=STEP)


@pytest.mark.parametrize(
    "trailer",
    [
        b"LIST" + struct.pack("<I", 4000) + b"x" * 4000,
        b"ID3" + b"x" * 4000,
        bytes(4000),
        b"\xff" * 99,
    ],
    ids=["chunk", "tag", "padding", "scrap"],
)
def test_what_follows_the_samples_of_a_wav_is_not_sound(trailer):
    assert_allclose(read_bytes(wav_of(SOUND) + trailer), SOUND, atol=STEP)


@pytest.mark.parametrize(("container", "codec"), [*CHUNKED, ("aiff", "pcm_f32be")])
def test_a_file_that_was_written_to_a_pipe_is_read_to_the_end(container, codec):
    assert_is_read_every_way(encoded(SOUND, container, codec, piped=True))


@pytest.mark.parametrize(("container", "codec"), CHUNKED)
def test_samples_after_a_stale_length_are_read(container, codec):
    order = ">i2" if codec.endswith("be") else "<i2"
    start, rest = np.split(pcm16(SOUND), [4000])
    file = encoded(start * STEP, container, codec) + rest.astype(order).tobytes()
    assert_array_equal(read_bytes(file), pcm16(SOUND) * STEP)


@pytest.mark.parametrize(
    ("container", "codec", "chunk"),
    [
        ("aiff", "pcm_s16be", b"ANNO" + struct.pack(">I", 4000)),
        ("caf", "pcm_s16le", b"free" + struct.pack(">Q", 4000)),
        ("w64", "pcm_s16le", bytes.fromhex("6a756e6bf3acd3118cd100c04f8edb8a b80f000000000000")),
    ],
)
def test_a_chunk_after_the_samples_is_not_sound(container, codec, chunk):
    assert_allclose(
        read_bytes(encoded(SOUND, container, codec) + chunk + b"x" * 4000), SOUND, atol=STEP
    )


@pytest.mark.parametrize("container", ["w64", "caf"])
def test_the_headers_that_sox_repeats_in_a_pipe_are_not_sound(container):
    header = bytearray(encoded(SOUND, container, "pcm_s16le")[: -2 * RATE])
    length = slice(-8, None) if container == "w64" else slice(-12, -4)
    header[length] = struct.pack("<Q", 23) if container == "w64" else struct.pack(">Q", 4)
    file = bytes(2 * header + pcm16(SOUND).tobytes() + header)
    assert_array_equal(read_bytes(file), pcm16(SOUND) * STEP)


@pytest.mark.parametrize(("container", "codec"), [*CHUNKED, ("au", "pcm_s16be"), ("flac", "flac")])
@pytest.mark.parametrize(
    "tags", [id3(0), id3(90, footer=True) + id3(5), id3(3 << 20)], ids=["empty", "two", "cover"]
)
def test_id3_tags_before_any_header_are_passed_over(container, codec, tags):
    assert_is_read_every_way(tags + encoded(SOUND, container, codec))
    assert_is_read_every_way(tags + encoded(SOUND, container, codec, piped=True))


@pytest.mark.parametrize(
    ("suffix", "cause"), [("VOX", "6 or 8 kHz"), ("raw", "rate or coding"), ("pcm", "rate or")]
)
def test_samples_of_an_unknown_rate_are_refused_with_a_remedy(suffix, cause, tmp_path):
    (path := tmp_path / f"call.{suffix}").write_bytes(mu_law(SOUND))
    with pytest.raises(UnreadableAudio, match=f"{path.name}: .*{cause}.*`sox "):
        read(path, RATE)
    path.write_bytes(wav_of(SOUND))
    assert_allclose(read(path, RATE), SOUND, atol=STEP)


@pytest.mark.parametrize("is_finished", [True, False])
def test_rf64(is_finished):
    file = wav(pcm16(SOUND).tobytes(), size=0xFFFFFFFF)
    sizes = np.array([len(file) + 28, 2 * RATE, RATE]) * is_finished
    ds64 = struct.pack("<4sIQQQI", b"ds64", 28, *sizes, 0)
    assert_is_read_every_way(b"RF64" + file[4:12] + ds64 + file[12:])


def test_a_big_endian_wav_is_not_read_as_noise():
    form = struct.pack(">4sIHHIIHH", b"fmt ", 16, 1, 1, RATE, 2 * RATE, 2, 16)
    body = form + struct.pack(">4sI", b"data", 2 * RATE) + pcm16(SOUND).astype(">i2").tobytes()
    file = struct.pack(">4sI4s", b"RIFX", 4 + len(body), b"WAVE") + body
    assert_is_read_every_way(file)


def test_a_disk_that_fails_in_mid_file_is_named():
    class Failing(io.BytesIO):
        def read(self, size=-1):
            if self.tell() > 500_000:
                raise OSError(errno.EIO, "Input/output error")
            return super().read(size)

    with pytest.raises(UnreadableAudio, match="Input/output error"):
        read(Failing(wav_of(chord(30))), RATE)


@pytest.mark.parametrize("count", [1, 490, 491, 16384, 32768, 32769, 140_001])
def test_plain_wav_gives_exactly_its_samples_at_any_length(count, rng):
    pcm = rng.integers(-32768, 32768, count).astype("<i2")
    assert_array_equal(read_bytes(wav(pcm.tobytes())), pcm * STEP)


def test_a_byte_of_padding_is_not_damage(caplog):
    assert len(read_bytes(wav(bytes(8192 + 1)))) == 4096
    assert not caplog.messages


def test_a_wav_without_samples_is_empty():
    assert read_bytes(wav(b"")).shape == (0,)


@pytest.mark.parametrize(
    ("container", "codec"),
    [("wav", "pcm_s24le"), *(pair for pair in COMPRESSED if pair[0] != "ipod")],
)
def test_a_file_cut_short_gives_its_beginning(container, codec):
    file = encoded(chord(4), container, codec)
    whole, start = read_bytes(file), read_bytes(file[: len(file) * 2 // 3 + 1])
    assert 0.4 * len(whole) < len(start) < 0.8 * len(whole)
    assert_allclose(start[: RATE + 4000], whole[: RATE + 4000], atol=1e-6)


def test_a_file_that_is_mostly_damage_is_refused(rng):
    file = bytearray(encoded(chord(4), "ipod", "aac"))
    start, stop = file.index(b"mdat") + 2000, file.index(b"moov") - 100
    file[start:stop] = rng.bytes(stop - start)
    with pytest.raises(UnreadableAudio, match="damaged"):
        read_bytes(bytes(file))


@pytest.mark.parametrize(
    "content",
    [b"", b"not audio\n" * 50, wav_of(SOUND)[:30], encoded(SOUND, "ipod", "aac")[:2000]],
    ids=["empty", "text", "half a header", "m4a without its index"],
)
@pytest.mark.parametrize("suffix", ["wav", "mp3", "flac"])
def test_junk_is_refused_by_name(content, suffix, tmp_path):
    path = tmp_path / f"junk.{suffix}"
    path.write_bytes(content)
    with pytest.raises(UnreadableAudio, match=f"{path.name}: empty, damaged or not audio"):
        read(path, RATE)


@pytest.mark.parametrize(("container", "codec"), [*CHUNKED, *COMPRESSED])
def test_any_damage_gives_finite_samples_or_a_refusal(container, codec):
    file = encoded(chord(0.3), container, codec)
    places = st.integers(0, 100) | st.integers(0, len(file) - 1)

    @given(st.dictionaries(places, st.integers(0, 255), max_size=4), st.none() | places)
    def check(changes, cut):
        damaged = bytes(changes.get(place, byte) for place, byte in enumerate(file[:cut]))
        try:
            samples = read_bytes(damaged)
        except UnreadableAudio:
            return
        assert np.isfinite(samples).all()

    check()


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("list.m3u8", "#EXTM3U\n#EXT-X-TARGETDURATION:1\n#EXTINF:1,\n{path}\n#EXT-X-ENDLIST\n"),
        ("list.ffconcat", "ffconcat version 1.0\nfile real.mp3\n"),
        ("list.wav", "ffconcat version 1.0\nfile real.mp3\n"),
    ],
)
def test_a_playlist_does_not_open_the_file_that_it_names(name, text, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    real = tmp_path / "real.mp3"
    real.write_bytes(encoded(SOUND, "mp3", "libmp3lame"))
    (tmp_path / name).write_text(text.format(path=real))
    with pytest.raises(UnreadableAudio, match="not audio"):
        read(name, RATE)


def test_a_name_that_looks_like_a_protocol_is_a_file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "concat:é %d.wav").write_bytes(wav_of(SOUND))
    assert_allclose(read("concat:é %d.wav", RATE), SOUND, atol=STEP)


def test_a_missing_file_and_a_folder_are_refused(tmp_path):
    with pytest.raises(UnreadableAudio, match=r"absent\.wav: No such file"):
        read(tmp_path / "absent.wav", RATE)
    with pytest.raises(UnreadableAudio, match="directory"):
        read(tmp_path, RATE)


@pytest.mark.parametrize("mode", ["rb", "r+b", "w+b"])
def test_an_open_file_is_read_whole_each_time_and_left_open(mode, tmp_path):
    path = tmp_path / "clip.wav"
    path.write_bytes(wav_of(SOUND))
    with path.open(mode) as file:
        if file.writable():
            file.write(wav_of(SOUND))
        for _ in range(2):
            assert_allclose(read(file, RATE), SOUND, atol=STEP)
        assert not file.closed


class WindowsPipe(io.FileIO):
    def seekable(self):
        return True


@pytest.mark.parametrize("opener", [open, WindowsPipe])
def test_a_pipe_is_read(opener):
    outlet, inlet = os.pipe()
    os.write(inlet, wav_of(chord(0.1)))
    os.close(inlet)
    with opener(outlet, "rb") as pipe:
        assert_allclose(read(pipe, RATE), chord(0.1), atol=STEP)


@pytest.mark.parametrize(
    "source", [wav_of(SOUND), io.StringIO("text"), None], ids=["bytes", "text", "none"]
)
def test_other_kinds_of_source_are_told_what_to_pass(source):
    with pytest.raises(InputError, match="binary file"):
        read(source, RATE)


def test_a_title_in_a_windows_code_page_does_not_matter():
    plain, title = wav_of(chord()), b"INFOINAM" + struct.pack("<I", 6) + b"Jos\xe9\xff\0"
    body = plain[8:36] + b"LIST" + struct.pack("<I", len(title)) + title + plain[36:]
    tagged = b"RIFF" + struct.pack("<I", len(body)) + body
    assert np.array_equal(read(io.BytesIO(tagged), RATE), read(io.BytesIO(plain), RATE))
