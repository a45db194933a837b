"""The page in real Chromium, with a file as the microphone."""

import json
import os
import re
import shutil
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import pytest
from audio.recordings import wav_of
from playwright.sync_api import expect, sync_playwright
from service.serving import ENROL, OTHER, PATIENCE_SECONDS, RATE, SAME, TOKEN

from brevox import audio

FLAGS = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--use-fake-ui-for-media-stream",
    "--use-fake-device-for-media-stream",
]
HEADLINES = {
    "same": "Same speaker",
    "different": "Different speakers",
    "inconclusive": "Not enough to say",
}
MARKUP = '<img src=x onerror="alert(1)">/../&amp;'
NOTE_MICROPHONES = """
const open = navigator.mediaDevices.getUserMedia.bind(navigator.mediaDevices);
window.tracks = [];
navigator.mediaDevices.getUserMedia = async (wanted) => {
  const stream = await open(wanted);
  tracks.push(...stream.getTracks().map((track) => ({ track, ...track.getSettings() })));
  return stream;
};
"""

expect.set_options(timeout=1000 * PATIENCE_SECONDS)


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    chromium = os.environ.get("BREVOX_CHROMIUM") or shutil.which("chromium")
    if not chromium:
        reason = "no chromium is on PATH; install it, or name one in BREVOX_CHROMIUM"
        pytest.fail(reason) if os.environ.get("CI") else pytest.skip(reason)
    microphone = tmp_path_factory.mktemp("microphone") / "same.wav"
    microphone.write_bytes(wav_of(audio.read(SAME, RATE)))
    with sync_playwright() as playwright:
        flags = [*FLAGS, f"--use-file-for-fake-audio-capture={microphone}"]
        yield playwright.chromium.launch(executable_path=chromium, args=flags)


@pytest.fixture
def page(browser):
    """A phone's screen. Any script error, broken policy or outside request fails the test."""
    phone = {"width": 360, "height": 740}
    with browser.new_context(viewport=phone, reduced_motion="reduce") as context:
        context.set_default_timeout(1000 * PATIENCE_SECONDS)
        page, faults, urls = context.new_page(), [], []
        page.add_init_script(NOTE_MICROPHONES)
        page.on("pageerror", lambda error: faults.append(error))
        page.on("dialog", lambda dialog: faults.append(dialog.message))
        page.on("console", lambda line: "Security Policy" in line.text and faults.append(line.text))
        page.on("request", lambda request: urls.append(request.url))
        yield page
        assert page.evaluate("document.documentElement.scrollWidth") <= phone["width"]
    assert faults == []
    assert all(url.removeprefix("blob:").startswith("http://127.0.0.1:") for url in urls)
    assert not any(TOKEN in url for url in urls)


def press(page, name):
    """By keyboard alone: tab until the control has the focus."""
    for _ in range(40):
        focused = page.evaluate(
            "document.activeElement.ariaLabel ?? document.activeElement.innerText"
        )
        if focused == name:
            return page.keyboard.press("Enter")
        page.keyboard.press("Tab")
    raise AssertionError(f"the keyboard does not reach {name!r}")


def drop(page, target, path):
    script = """([name, bytes]) => {
      const transfer = new DataTransfer();
      transfer.items.add(new File([Uint8Array.from(bytes, (c) => c.charCodeAt(0))], name));
      return transfer;
    }"""
    transfer = page.evaluate_handle(script, [path.name, path.read_bytes().decode("latin-1")])
    page.dispatch_event(target, "drop", {"dataTransfer": transfer})


def microphone_was_raw_and_is_off(page):
    states = """tracks.map((one) =>
      [one.echoCancellation, one.noiseSuppression, one.autoGainControl, one.track.readyState])"""
    return page.evaluate(states) == [[False, False, False, "ended"]]


def test_a_dropped_clip_and_a_recorded_one_get_a_verdict(page, server):
    page.goto(server.url)
    expect(page.get_by_text("does not detect replayed or cloned voices")).to_be_visible()
    press(page, "Compare the voices")
    expect(page.locator("#compare-form > .problem")).to_contain_text("Known voice")
    drop(page, "#known-clip", SAME)
    page.locator("#test-clip").get_by_role("button", name="Record").click()
    page.locator("#test-clip .caption span", has_text=re.compile(r"^([3-9]|\d\d)\.")).wait_for()
    with page.expect_response("**/v1/verify") as answered:
        press(page, "Compare the voices")
    result = answered.value.json()
    expect(page.locator("#verdict .headline")).to_have_text(HEADLINES[result["decision"]])
    expect(page.locator("#verdict .evidence")).to_contain_text("likelier from one person than")
    expect(page.locator("#verdict .facts")).to_contain_text(f"+{result['llr']:.2f}")
    # The microphone played this clip, so a wrong rate or scale would show as a poorer match.
    assert result["llr"] > server.post("verify", enrol=ENROL, test=SAME).json()["llr"]
    assert microphone_was_raw_and_is_off(page)

    page.set_input_files("#test-clip input", {"name": "a", "mimeType": "", "buffer": b"junk"})
    expect(page.locator("#verdict")).to_be_hidden()
    press(page, "Compare the voices")
    expect(page.locator("#compare-form > .problem")).to_contain_text("Voice in question: empty")


def test_speakers_are_enrolled_identified_and_removed_with_their_names_as_text(page, server):
    page.goto(server.url)
    press(page, "Speakers")
    for clip in (ENROL, SAME):
        page.get_by_label("Name", exact=True).fill(MARKUP)
        page.set_input_files("#enrol-clip input", clip)
        press(page, "Enrol this voice")
        if clip == SAME:
            expect(page.locator("#question-title")).to_have_text(f"{MARKUP} is already enrolled")
            press(page, "Add to it")
        expect(page.locator(".success")).to_contain_text(f"{MARKUP} is enrolled")
    expect(page.locator("#roster li")).to_contain_text(f"{MARKUP}2 recordings")

    press(page, "Identify")
    page.set_input_files("#identify-clip input", OTHER)
    expect(page.locator("#identify-form")).to_be_visible()
    press(page, "Identify the voice")
    expect(page.locator("#ranking ol bdi")).to_have_text([MARKUP, "Someone who is not enrolled"])

    press(page, "Speakers")
    expect(page.locator("#roster")).to_be_visible()
    for answer, left in (("Cancel", [MARKUP]), ("Remove", [])):
        press(page, f"Remove {MARKUP}")
        press(page, answer)
        expect(page.locator("#roster li")).to_have_count(len(left))
        assert server.names() == left


def test_a_stereo_call_is_used_once_its_channel_is_chosen(page, server, tmp_path):
    ann, bob = (audio.read(clip, RATE) for clip in (SAME, OTHER))
    call = tmp_path / "call.wav"
    call.write_bytes(wav_of([np.r_[0 * bob, ann], np.r_[bob, 0 * ann]]))

    def choose(clip, channel, form, action):
        """Submits, is asked for a channel, and chooses it."""
        chooser = page.locator(clip).get_by_label("Channel")
        expect(chooser).to_be_hidden()
        press(page, action)
        expect(page.locator(f"{form} > .problem")).to_contain_text("different people")
        expect(chooser).to_be_focused()
        chooser.select_option(label=channel)

    page.goto(server.url)
    for clip, channel in (("#known-clip", "Left (0)"), ("#test-clip", "Right (1)")):
        page.set_input_files("#test-clip input", call)
        page.set_input_files(f"{clip} input", call)
        choose(clip, channel, "#compare-form", "Compare the voices")
    press(page, "Compare the voices")
    llr = server.post("verify", enrol=call, test=call, enrol_channel=0, channel=1).json()["llr"]
    expect(page.locator("#verdict .facts")).to_contain_text(f"{abs(llr):.2f}")
    page.set_input_files("#test-clip input", SAME)
    expect(page.locator("#test-clip").get_by_label("Channel")).to_be_hidden()

    press(page, "Speakers")
    page.get_by_label("Name", exact=True).fill("caller")
    page.set_input_files("#enrol-clip input", call)
    choose("#enrol-clip", "Right (1)", "#enrol-form", "Enrol this voice")
    press(page, "Enrol this voice")
    expect(page.locator(".success")).to_contain_text("caller is enrolled")

    press(page, "Identify")
    page.set_input_files("#identify-clip input", call)
    expect(page.locator("#identify-form")).to_be_visible()
    choose("#identify-clip", "Left (0)", "#identify-form", "Identify the voice")
    press(page, "Identify the voice")
    expect(page.locator("#ranking ol bdi").first).to_have_text("caller")


def test_with_a_token_the_curve_follows_the_microphone_to_a_verdict(page, strict):
    strict.enrol("ann")
    updates = []

    def note(socket):
        socket.on("framereceived", lambda frame: updates.append(json.loads(frame)))

    page.on("websocket", note)
    page.goto(f"{strict.url}#listen")
    page.get_by_label("Token", exact=True).fill("wrong")
    page.keyboard.press("Enter")
    expect(page.get_by_text("That is not the token.")).to_be_visible()
    page.get_by_label("Token", exact=True).fill(TOKEN)
    page.keyboard.press("Enter")
    expect(page.locator("[name=speaker]")).to_have_value("ann")
    page.select_option("#listen-form [name=max_error]", "0.1")
    press(page, "Start listening")
    page.locator("#live:not([data-decision=listening], [data-decision=''])").wait_for()
    looks = [update for update in updates if update.get("llr") is not None]
    headlines = HEADLINES | {"same": "This is ann", "different": "This is not ann"}
    expect(page.locator("#live .headline")).to_have_text(headlines[looks[-1]["decision"]])
    assert page.locator(".trace").get_attribute("d").count("L") == len(looks)
    threshold = page.locator(".boundary.same").get_attribute("d").rpartition(",")[2]
    is_drawn_above = float(page.locator(".curve .point").get_attribute("cy")) < float(threshold)
    assert is_drawn_above == (looks[-1]["llr"] > looks[-1]["same_above"])
    assert microphone_was_raw_and_is_off(page)


def test_the_reference_lists_every_route_and_can_try_one(page, server):
    page.goto(f"{server.url}docs")
    paths = server.http.get("/openapi.json").json()["paths"]
    expect(page.locator("details")).to_have_count(sum(map(len, paths.values())))
    route = page.locator("details", has_text="POST /v1/verify")
    route.locator("summary").click()
    route.locator("[name=enrol]").set_input_files([ENROL, SAME])
    route.locator("[name=test]").set_input_files(OTHER)
    route.get_by_role("button", name="Send").click()
    expect(route.get_by_role("status")).to_contain_text('"decision"')


def test_a_page_on_another_port_can_neither_post_nor_listen(page, server):
    class Blank(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200)
            self.send_header("Content-Type", "text/html")
            self.end_headers()

    calls = """async (url) => {
      await fetch(`${url}v1/speakers`, { method: "POST", mode: "no-cors", body: new FormData() })
        .catch(() => {});
      await fetch(`${url}v1/speakers`, { mode: "no-cors" }).catch(() => {});
      const socket = new WebSocket(`${url.replace("http", "ws")}v1/stream`);
      return new Promise((resolve) => (socket.onopen = socket.onerror = (e) => resolve(e.type)));
    }"""
    before = server.metric("brevox_refusals_total", cause="foreign_origin")
    with ThreadingHTTPServer(("127.0.0.1", 0), Blank) as other:
        threading.Thread(target=other.serve_forever).start()
        try:
            page.goto(f"http://127.0.0.1:{other.server_port}/")
            assert page.evaluate(calls, server.url) == "error"
        finally:
            other.shutdown()
    assert server.metric("brevox_refusals_total", cause="foreign_origin") == before + 3
