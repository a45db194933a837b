import os
from pathlib import Path

import numpy as np
import pytest
from hypothesis import settings

settings.register_profile("quick", max_examples=30, deadline=None, derandomize=True, database=None)
settings.load_profile("quick")

SHARED = Path(__file__).resolve().parents[2] / "shared"


@pytest.fixture(scope="session")
def shared():
    """The reference data beside the checkout: real speech, Kaldi's files, published scores."""
    if not (SHARED / "speech").is_dir():
        if os.environ.get("CI"):
            pytest.fail(f"CI needs the reference data in {SHARED}")
        pytest.skip("the reference data (../shared) is not beside this checkout")
    return SHARED


@pytest.fixture
def rng():
    return np.random.default_rng(0)
