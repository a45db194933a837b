"""Faults that users of other speaker-verification tools reported, numbered as their rows.

Each goes through the library, the command line and the service. Rows 18 to 21 concern lists and
metrics, which the service does not take.
"""

import pytest
from service.serving import serving
from user_reports.doors import Command, Library, Service

import brevox


@pytest.fixture(scope="session")
def model():
    return brevox.load()


@pytest.fixture
def model_options():
    return []


@pytest.fixture(scope="session")
def _server(tmp_path_factory):
    with serving(tmp_path_factory.mktemp("reports"), "--max-attempts 1000") as running:
        yield running


@pytest.fixture
def server(_server):
    yield _server
    for name in _server.names():
        _server.http.delete("/v1/speakers", params={"name": name}).raise_for_status()


@pytest.fixture(params=["library", "command", "service"])
def door(request, tmp_path, model_options):
    if request.param == "service":
        return Service(request.getfixturevalue("server"))
    if request.param == "command":
        return Command(tmp_path / "speakers.db", *model_options)
    return Library(request.getfixturevalue("model"), tmp_path / "speakers.db")
