"""Each target takes bytes, writes files in the working folder, and raises only on a finding."""

import io
import json
import random
import struct
import zipfile
from contextlib import suppress
from pathlib import Path
from unittest.mock import patch

import numpy as np
import safetensors
import safetensors.numpy

import brevox
from brevox.audio import read
from brevox.core.errors import BrevoxError
from brevox.extractors import Ubm
from brevox.formats import model_file
from brevox.formats.durations import read_durations
from brevox.formats.embeddings import embeddings_extractor, read_embeddings
from brevox.formats.enrolments import read_enrolments
from brevox.formats.kaldi.archive import read_scp
from brevox.formats.kaldi.directory import read_cuts
from brevox.formats.kaldi.objects import encode, read_array, read_plda
from brevox.formats.scores import read_scores
from brevox.formats.trials import read_trials
from brevox.recipe import read_recipe

ROOT = Path(__file__).absolute().parents[1]
SAMPLES = sorted((ROOT / "tests/formats/samples").glob("model-*"))[-1]
SPEECH = [(read(ROOT / f"examples/{n}.flac", 16000)[:16000], 16000) for n in ("enrol", "same")]
MATRIX = np.arange(6, dtype=np.float32).reshape(2, 3)
ARK = b"a " + encode(MATRIX[0]) + b"b " + encode(MATRIX) + b"c " + encode(MATRIX, text=True)
ODD_VALUES = [0, -1, 1, 2, 0.5, 1e-300, -1e300, 1e300, 10**6, 10**12, 10**30, None, "", [], {}]


def write(name, data):
    # Some file systems wait for the disk when a file is truncated.
    Path(name).unlink(missing_ok=True)
    Path(name).write_bytes(data)


def attempt(reader, name, data, **options):
    write(name, data)
    with suppress(BrevoxError):
        return reader(Path(name), **options)


def archives(data):
    attempt(read_embeddings, "x.ark", data, needs_durations=False)
    attempt(read_plda, "plda", data)
    attempt(read_array, "array", data)
    write("sound.ark", ARK)
    # With no separator of folders, an index can name only the files here.
    index = data.replace(b"/", b"").replace(b"\\", b"")
    attempt(lambda path: list(read_scp(path)), "x.scp", index)
    attempt(lambda path: list(read_scp(path)), "x.scp", b"a x.ark:2[0:1]\nb x.ark:2[:,1:1]")


def tables(data):
    attempt(read_durations, "x.csv", data)
    attempt(read_durations, "durations", data)
    attempt(lambda path: list(read_cuts(path)), "cuts", data)
    attempt(read_enrolments, "map", data)
    attempt(read_recipe, "x.toml", data)


def lists(data):
    attempt(read_scores, "list", data)
    whole = attempt(read_trials, "list", data)
    if whole is None:
        return
    rows = whole.pairs().rows()
    assert len(set(rows)) == len(rows)
    assert all(name and " " not in name for row in rows for name in row)
    if len(set(data) & set(b",;|")) == 0:
        with patch("brevox.formats.text.BLOCK_CHARACTERS", 64):
            parts = attempt(read_trials, "list", data)
        assert parts is None or parts.pairs().rows() == rows


def npz(data):
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        for number, (name, array) in enumerate(ARRAYS.items()):
            archive.writestr(name, data if number == len(data) % len(ARRAYS) else array)
    for content in (data, packed.getvalue()):
        attempt(read_embeddings, "x.npz", content)
        attempt(embeddings_extractor, "x.npz", content)


def model_bytes(data):
    attempt(model_file.load, "x.brevox", data, kind=Ubm)
    with suppress(BrevoxError):
        model_file.from_bytes(data, Ubm, "the bytes")


def model_parts(data):
    """The bytes choose the edits. The file has no checksum, as a forger would have mended it."""
    choose = random.Random(data)
    with safetensors.safe_open(SAMPLES / "tiny.brevox", "numpy") as file:
        header = json.loads(file.metadata()["brevox"]) | {"checksum": None}
        tensors = {name: file.get_tensor(name) for name in file.offset_keys()}
    for _ in range(1 + len(data) % 2):
        if choose.random() < 0.5:
            holder, key = choose.choice(list(_places(header["content"])))
            holder[key] = choose.choice(ODD_VALUES)
        else:
            name = choose.choice(sorted(tensors))
            tensors[name] = np.asarray(_spoilt(tensors[name], choose), order="C")
    content = safetensors.numpy.save(tensors, {"brevox": json.dumps(header)})
    if model := attempt(brevox.load, "x.brevox", content):
        with suppress(BrevoxError):
            result = model.verify(*SPEECH, max_false_accept=choose.choice([None, 0.1]))
            assert np.isfinite(result.llr)


def _places(holder):
    for key in holder if isinstance(holder, dict) else range(len(holder)):
        yield holder, key
        if isinstance(holder[key], dict | list):
            yield from _places(holder[key])


def _spoilt(array, choose):
    array = np.atleast_1d(array)
    changed = array.astype(array.dtype if array.dtype.kind == "f" else float)
    changed.flat[:1] = choose.choice([0, -1, np.nan, np.inf, 1e-300, 6e4, 1e11, -1e25])
    shapes = [array[1:], array[:1], array[:0], array[..., 1:], array[..., :1], array.T]
    shapes += [array.ravel(), array[None], array.sum(), np.concatenate([array, array])]
    types = [array.astype(kind) for kind in (bool, np.uint8, np.int64, np.float16)]
    return choose.choice([*shapes, *types, changed, changed, changed * 0, changed * -1])


def _npy(array):
    np.save(stream := io.BytesIO(), array)
    return stream.getvalue()


def _unchecked(content):
    return content.replace(b"checksum", b"checksun")


ARRAYS = {
    "embeddings.npy": _npy(MATRIX),
    "id.npy": _npy(["a", "b"]),
    "seconds.npy": _npy([1.0, 2]),
    "speaker.npy": _npy([b"x", b"y"]),
    "extractor.npy": _npy("print"),
    "format_version.npy": _npy(1),
}
SEEDS = {
    "archives": [
        ARK,
        b"a [ 1 2 ]\nb [ 3 4 ]\n",
        b"a \0BCM " + struct.pack("<ffii", 0, 1, 2, 1) + bytes(range(10)),
        b"a \0BCM2 " + struct.pack("<ffii", 0, 1, 1, 2) + bytes(4),
        b"<Plda> [ 0 ] [\n 1 ] [ 2 ] </Plda> ",
        b"a sound.ark:2\nb sound.ark:26[0:1,1:2]\n",
    ],
    "tables": [
        b'id,path,speaker,start,end,channel,seconds\na,"a.wav",ann,0,1.5,B,1\n',
        b"a 1.5\nb 2\n",
        b"a call 0 1.5 1\nb call 2 -1\n",
        b"title\nmodelid\tsegmentid\tside\nm\ts\ta\n",
        b"11 m a.sph:A,b.sph:B\n",
        b'extends = "plda"\n[backend.scorer]\nrank = 5\n[training]\nshrinkages = [0.5]\n',
    ],
    "lists": [
        b"".join(b"e%d t%d target\n" % divmod(k, 3) for k in range(9)),
        b"# a key\n1 a b\n\n0 a c\n",
        b'title;;\nenrol;test;score\n"a";b;1,5\n',
        b"modelid\tsegmentid\tside\tLLR\nm\ts\tb\t-1e2\n",
        b"11 m x/a.sph:A\n11 m a.sph:B\n",
        b"11,call,a,target,Y\n",
    ],
    "npz": [(SAMPLES / "vectors.npz").read_bytes(), *ARRAYS.values()],
    "model_bytes": [
        change(model_file.to_bytes(Ubm(means_=MATRIX, weights_=np.ones(2))))
        for change in (bytes, _unchecked)
    ],
    "model_parts": [b"0", b"01"],
}
