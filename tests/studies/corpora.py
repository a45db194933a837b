"""Small corpora: vectors from a known model, and manifests of real speech."""

import numpy as np

from brevox.core.embeddings import Embeddings, Qualities
from brevox.formats.manifest import read_segments
from brevox.studies.vectors import FULL, Vectors

DIM = 8
SHIFT = np.r_[3.0, np.zeros(DIM - 1)]
SCALES = np.r_[np.ones(DIM // 2), np.full(DIM // 2, 4.0)]


def draw(rng, speakers, *, sessions=3, durations=(2.0, 10.0), cuts=2, whole_seconds=60.0):
    """Cuts are shifted, and noisy in half the dimensions: what a mapping can put right."""
    people = np.repeat(np.arange(speakers), sessions)
    long = rng.normal(size=(speakers, DIM))[people] + 0.3 * rng.normal(size=(len(people), DIM))
    lengths = np.repeat(durations, cuts)
    short = [long + SHIFT + SCALES * rng.normal(size=long.shape) / np.sqrt(d) for d in lengths]
    recordings = np.tile(np.arange(len(long)), 1 + len(lengths))
    seconds = np.repeat([whole_seconds, *lengths], len(long))
    embeddings = Embeddings(
        np.vstack([long, *short]),
        Qualities(seconds, snr_db=np.where(recordings % sessions, 30.0, 10.0)),
        np.arange(len(seconds)).astype(str),
        people[recordings].astype(str),
        recordings.astype(str),
    )
    nominal = np.repeat([FULL, *lengths], len(long))
    return Vectors(embeddings, nominal, people[recordings], recordings, people[recordings] % 2)


def write_manifest(path, folder, speakers, seconds):
    """The starts of two recordings of each of the first `speakers` in `folder` who have two."""
    recordings = {}
    for segment in read_segments(folder / "recordings.csv"):
        if float(segment.columns["seconds"]) > seconds:
            recordings.setdefault(segment.speaker, []).append(segment)
    chosen = [own[:2] for own in recordings.values() if len(own) > 1][:speakers]
    rows = [f"{s.path},{s.speaker},{s.columns['sex']},{seconds}" for own in chosen for s in own]
    path.write_text("\n".join(["path,speaker,sex,end", *rows]))
    return path
