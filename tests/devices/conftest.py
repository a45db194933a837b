"""The tests run on a GPU where there is one, and otherwise on PyTorch's CPU."""

import os
from contextlib import contextmanager

import pytest

from brevox.core.devices import use_device


@pytest.fixture(scope="session")
def torch():
    if os.environ.get("CI"):
        return __import__("torch")
    return pytest.importorskip("torch", reason="the device tests need PyTorch: pip install torch")


@pytest.fixture
def device_name(torch, monkeypatch):
    """A GPU refuses to mix its tensors with NumPy's arrays, so here the CPU must too."""

    def refuse(*_, **__):
        raise TypeError("a tensor met NumPy without to_numpy")

    monkeypatch.setattr(torch.Tensor, "__array__", refuse)
    return "cuda" if torch.cuda.is_available() else "torch-cpu"


@pytest.fixture
def on_device(device_name, torch):
    @contextmanager
    def block():
        # A tensor that is made without naming its device then holds no data.
        with use_device(device_name), torch.device("meta"):
            yield

    return block
