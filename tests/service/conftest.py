import pytest
from service.serving import TOKEN, serving


@pytest.fixture(scope="session")
def server(tmp_path_factory):
    """The defaults, but for attempts."""
    with serving(tmp_path_factory.mktemp("open"), "--workers 2 --max-attempts 10000") as running:
        yield running


@pytest.fixture(scope="session")
def strict(tmp_path_factory):
    """A token, one worker, and limits that a test can reach."""
    options = (
        "--allow-host voice.example --max-upload 0.5 --max-seconds 20 --max-queue 8 "
        "--max-streams 2 --max-attempts 3 --idle-timeout 60"
    )
    with serving(tmp_path_factory.mktemp("strict"), options, TOKEN) as running:
        yield running


@pytest.fixture(autouse=True)
def _nobody_enrolled_afterwards(request):
    servers = [
        request.getfixturevalue(n) for n in ("server", "strict") if n in request.fixturenames
    ]
    yield
    for running in servers:
        for name in running.names():
            running.http.delete("/v1/speakers", params={"name": name}).raise_for_status()
        assert "Traceback" not in running.log()
        assert "Fault" not in running.log()
