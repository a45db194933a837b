import httpx
import pytest
from service.serving import ENROL, TOKEN, cause
from websockets.exceptions import InvalidStatus

from brevox.service.guard import Guard
from brevox.service.refusals import Refusal
from brevox.service.settings import Settings


def verdict(settings, path="/v1/info", **headers):
    pairs = [(name.replace("_", "-").encode(), value.encode()) for name, value in headers.items()]
    try:
        Guard(settings).check({"type": "http", "path": path, "headers": pairs})
    except Refusal as refusal:
        return refusal.cause
    return "allowed"


@pytest.mark.parametrize("host", ["localhost:8000", "LOCALHOST", "127.0.0.1:1", "[::1]:8000"])
def test_loopback_hosts_are_the_services_own(host):
    assert verdict(Settings(), host=host) == "allowed"
    assert verdict(Settings(), host=host, origin=f"http://{host}") == "allowed"


@pytest.mark.parametrize(
    "host",
    [
        "",
        "rebound.example:8000",
        "localhost.rebound.example",
        "127.0.0.1.rebound.example",
        "localhost:8000@rebound.example",
        "localhost/x",
        "192.0.2.1:8000",
    ],
)
def test_other_hosts_are_refused_even_when_the_origin_agrees(host):
    assert verdict(Settings(), host=host, origin=f"http://{host}") == "foreign_host"


def test_a_public_service_answers_under_addresses_and_allowed_names_only():
    public = Settings(host="0.0.0.0", token=TOKEN, allowed_hosts=("Voice.example",))
    assert verdict(public, "/", host="192.0.2.1:8000") == "allowed"
    assert verdict(public, "/", host="voice.example", origin="https://voice.example") == "allowed"
    assert verdict(public, "/", host="rebound.example") == "foreign_host"


@pytest.mark.parametrize("site", ["cross-site", "same-site"])
def test_another_site_may_link_to_the_page_and_no_more(site):
    link = {"host": "localhost", "sec_fetch_site": site, "sec_fetch_dest": "document"}
    assert verdict(Settings(), "/", **link) == "allowed"
    assert verdict(Settings(), "/v1/speakers", **link) == "foreign_origin"
    assert verdict(Settings(), "/", **link | {"sec_fetch_dest": "iframe"}) == "foreign_origin"


@pytest.mark.parametrize(
    "origin", ["null", "", "https://other.example", "http://127.0.0.1:1", "http://127.0.0.1"]
)
def test_other_origins_can_neither_post_a_form_nor_open_the_socket(server, origin):
    form = {"data": {"name": "mallory"}, "files": {"audio": ENROL.read_bytes()}}
    posted = server.http.post("/v1/speakers", headers={"Origin": origin}, **form)
    assert cause(posted) == (403, "foreign_origin")
    assert not any(name.startswith("access-control") for name in posted.headers)
    assert server.names() == []
    with pytest.raises(InvalidStatus, match="403"), server.socket(origin=origin):
        pass


def test_the_server_applies_the_host_check(server, strict):
    assert cause(server.http.get("/", headers={"Host": "voice.example"})) == (403, "foreign_host")
    assert strict.http.get("/", headers={"Host": "voice.example"}).status_code == 200


def test_every_route_but_health_needs_the_token(strict):
    with httpx.Client(base_url=strict.url, trust_env=False, timeout=60) as stranger:
        paths = stranger.get("/openapi.json").json()["paths"]
        assert stranger.get("/health").json() == {"status": "ok", "workers": 1}
        assert "default-src 'none'" in stranger.get("/").headers["content-security-policy"]
        for path, methods in paths.items():
            for method in methods if path != "/health" else ():
                assert cause(stranger.request(method, path)) == (401, "no_token")
        for wrong in (f"Bearer {TOKEN[:-1]}", f"Bearer {TOKEN}x", f"Basic {TOKEN}", b"Bearer \xe9"):
            assert stranger.get("/v1/info", headers={"Authorization": wrong}).status_code == 401
        assert stranger.get("/v1/info", params={"token": TOKEN}).status_code == 401
        assert stranger.get("/static/%2e%2e/settings.py").status_code == 404
    assert TOKEN not in strict.log()


def test_the_socket_takes_the_token_as_a_subprotocol(strict):
    def offering(token):
        protocols = ["brevox", f"bearer.{token.encode().hex()}"]
        return strict.socket(additional_headers={}, subprotocols=protocols)

    with offering(TOKEN) as stream:
        assert stream.subprotocol == "brevox"
    with pytest.raises(InvalidStatus, match="401"), offering("wrong"):
        pass
