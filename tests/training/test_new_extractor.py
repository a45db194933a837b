import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

from docs.pages import ROOT, examples

import brevox

RECIPE = """
extends = "default"
speech_check.sounds = 12

[[extractors]]
kind = "spread"
rank = 6
front_end.normalisation.window_seconds = [3.0, 1.5]

[[extractors]]
kind = "ivector"
ubm = { components = 4, iterations = 2 }
total_variability = { rank = 8, iterations = 2 }
front_end.normalisation = { kind = "gain", window_seconds = [3.0, 1.5] }

[training]
folds = 2
piece_seconds = 1
shrinkages = []
copies = { speeds = [], degraded = 0, shared = 0 }
cuts = { seconds = [0.5, 1.5] }
"""
USE = """
import sys
from pathlib import Path

import numpy as np

import brevox
from brevox.audio import read
from brevox.streaming import Stream

voices = Path(sys.argv[1])
enrol, same, other = (voices / name for name in ("000/0.wav", "000/1.wav", "001/1.wav"))
trained = brevox.train(voices, "recipe.toml")
trained.save("model.brevox")
model = brevox.load("model.brevox")
assert model.recipe.extractors[0].axes_.shape == (13, 6)
assert model.embed(enrol).vectors.shape == (1, 14)
llr = model.verify(enrol, same).llr
assert llr == trained.verify(enrol, same).llr > model.verify(enrol, other).llr
stream = Stream(model, enrol, rate=16000, stop_early=False)
stream.feed(read(same, 16000))
assert np.isclose(stream.finish().llr, llr, atol=1e-3)
"""


def test_the_manuals_extractor_takes_one_file_and_one_line(voices, tmp_path):
    unneeded = shutil.ignore_patterns("__pycache__", "*.brevox")
    package = shutil.copytree(Path(brevox.__file__).parent, tmp_path / "brevox", ignore=unneeded)
    [code] = [code for _, code in examples(ROOT / "docs/architecture.md") if "(Extractor" in code]
    (package / "extractors/spread.py").write_text(code, "utf-8")
    imports, line = (
        package / "extractors/__init__.py",
        "from brevox.extractors.spread import Spread",
    )
    text = re.sub("^(?=from brevox)", f"{line}\n", imports.read_text("utf-8"), count=1, flags=re.M)
    imports.write_text(text, "utf-8")
    (tmp_path / "recipe.toml").write_text(RECIPE)
    environment = os.environ | {"PYTHONPATH": str(tmp_path)}
    subprocess.run([sys.executable, "-c", USE, voices], cwd=tmp_path, env=environment, check=True)
