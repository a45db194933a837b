import copy

import pytest
from store.people import SAMPLES, unpacked

from brevox.store import open_store


@pytest.fixture(scope="session")
def model(tmp_path_factory):
    return open_store(unpacked(SAMPLES / "1.db.gz", tmp_path_factory.mktemp("sample"))).model


@pytest.fixture
def recalibrated(model):
    other = copy.deepcopy(model)
    other.name = "recalibrated"
    other.recipe.calibrator.coefficients_ = 0.5 * other.recipe.calibrator.coefficients_
    other.recipe.backend.cohort = None
    return other


@pytest.fixture
def store(model, tmp_path):
    with open_store(tmp_path / "data" / "speakers.db", model=model) as opened:
        yield opened
