from types import SimpleNamespace

import pytest

from brevox.model import Model


@pytest.mark.parametrize(
    ("system", "name", "typed"),
    [
        ("nt", r"C:\R&D nets\x.onnx", r'"C:\R&D nets\x.onnx"'),
        ("posix", "my nets/$x.onnx", "'my nets/$x.onnx'"),
    ],
)
def test_the_calibration_command_suits_the_shell(monkeypatch, system, name, typed):
    monkeypatch.setattr("brevox.core.shell.os", SimpleNamespace(name=system))
    monkeypatch.setattr(Model, "lacks_back_end", True)
    command = Model(name=name, recipe=None).calibration_command
    assert command == f"brevox train DATA --extractor {typed} -o MODEL"
