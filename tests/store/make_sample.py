"""Makes the sample store of the present format version, with a tiny model of synthetic voices.

    PYTHONPATH=tests python tests/store/make_sample.py

Run it once for each new version. The samples of earlier versions stay, and must keep opening.
"""

import gzip
import json
import tempfile
from pathlib import Path
from unittest.mock import patch

import numpy as np
from store.people import SAMPLES, voice
from training.conftest import SMALL_RECIPE, speak, write_wav

import brevox
from brevox.store import open_store
from brevox.store.database import FORMAT_VERSION


def make(folder):
    rng = np.random.default_rng(0)
    for speaker, take in np.ndindex(24, 3):
        write_wav(folder / "voices" / f"{speaker}" / f"{take}.wav", speak(speaker, rng))
    (folder / "small.toml").write_text(SMALL_RECIPE)
    model = brevox.train(folder / "voices", folder / "small.toml", name="tiny", cache=folder / "c")
    model.support.validation = model.support.validation[::10]
    store = open_store(folder / "sample.db", model=model)
    with patch("brevox.store.scoring.MOST_SCORED_WHOLE", 0):
        store.enrol("ann", voice(0, 0), voice(0, 1))
    for person, name in enumerate(["gone", "007", "Zoë"], 1):
        store.enrol(name, voice(person, 0))
    store.remove("gone")
    llrs = {one.name: store.verify(one.name, voice(0, 2)).llr for one in store.speakers()}
    SAMPLES.mkdir(exist_ok=True)
    (SAMPLES / f"{FORMAT_VERSION}.json").write_text(json.dumps(llrs) + "\n")
    (SAMPLES / f"{FORMAT_VERSION}.db.gz").write_bytes(gzip.compress(store.path.read_bytes()))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as work:
        make(Path(work))
