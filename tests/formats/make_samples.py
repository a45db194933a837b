"""Makes the sample model and embeddings of the present format versions, from synthetic voices.

    PYTHONPATH=tests python tests/formats/make_samples.py

Run it once for each new version. The samples of earlier versions stay, and must keep opening.
"""

import json
import tempfile
from itertools import combinations
from pathlib import Path

import numpy as np
from store.people import voice
from training.conftest import SMALL_RECIPE, speak, write_wav

import brevox
from brevox.formats import model_file, npz
from brevox.formats.embeddings import write_embeddings
from brevox.formats.manifest import read_segments

NAME = f"model-{model_file.FORMAT_VERSION}-embeddings-{npz.FORMAT_VERSION}"


def make(work, samples):
    rng = np.random.default_rng(0)
    for speaker, take in np.ndindex(24, 3):
        write_wav(work / "voices" / f"{speaker:03}" / f"{take}.wav", speak(speaker, rng))
    (work / "small.toml").write_text(SMALL_RECIPE)
    model = brevox.train(work / "voices", work / "small.toml", name="tiny", cache=work / "cache")
    model.support.validation = model.support.validation[::40]
    model.save(samples / "tiny.brevox")
    embeddings = model.embed_segments(read_segments(work / "voices")[:6]).embeddings
    for name in ("vectors.npz", "vectors.ark"):
        write_embeddings(samples / name, embeddings, model.extractor_fingerprint)
    index = samples / "vectors.scp"
    index.write_text(index.read_text().replace(str(samples / "vectors.ark"), "vectors.ark"))
    llrs = {
        " ".join(embeddings.ids[[i, j]]): model.compare(embeddings[[i]], embeddings[[j]]).llr
        for i, j in combinations(range(6), 2)
    }
    verified = [model.verify(voice(0, 0), voice(person, 1)).llr for person in range(3)]
    (samples / "llrs.json").write_text(json.dumps({"trials": llrs, "voices": verified}) + "\n")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        make(Path(folder), Path(__file__).absolute().with_name("samples") / NAME)
