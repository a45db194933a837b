"""Requests generated from the OpenAPI schema, valid and not, must never meet a 5xx."""

import os
import subprocess
import sys
from pathlib import Path

from service.serving import ENROL, OTHER, SAME

# Random bytes are never audio, so without real clips no request would get past the decoder.
HOOKS = f"""
from pathlib import Path
import schemathesis
from hypothesis import strategies as st

clips = [Path(path).read_bytes() for path in {[str(ENROL), str(SAME), str(OTHER)]!r}]

@schemathesis.hook
def flatmap_case(context, case):
    def fill(clip, name):
        if isinstance(case.body, dict):
            for field in case.body.keys() & {{"test", "audio", "enrol"}} if clip else ():
                case.body[field] = [clip] if isinstance(case.body[field], list) else clip
            for field in case.body.keys() & {{"speaker", "name"}} if name else ():
                case.body[field] = name
        return case

    damaged = st.builds(lambda clip, end: clip[:end], st.sampled_from(clips), st.integers(0, 60000))
    names = st.sampled_from(["ann", None])
    return st.builds(fill, st.sampled_from(clips) | damaged | st.none(), names)
"""


def test_schemathesis_finds_no_server_error(server, tmp_path):
    """BREVOX_FUZZ_EXAMPLES makes the run longer."""
    server.enrol("ann")
    before = server.metric("brevox_requests_total")
    (tmp_path / "hooks.py").write_text(HOOKS)
    checks = "not_a_server_error,status_code_conformance,response_schema_conformance"
    command = [
        *(Path(sys.executable).with_name("schemathesis"), "run", f"{server.url}openapi.json"),
        *("--checks", checks, "--phases", "coverage,fuzzing", "--seed", "1"),
        *("--max-examples", os.environ.get("BREVOX_FUZZ_EXAMPLES", "10")),
        *("--request-timeout", "60", "--suppress-health-check", "all", "--no-color"),
    ]
    environment = os.environ | {"SCHEMATHESIS_HOOKS": "hooks", "NO_PROXY": "127.0.0.1"}
    run = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True)
    print(run.stdout, server.http.get("/metrics").text)
    assert run.returncode == 0, run.stderr
    assert server.metric("brevox_requests_total") > before + 100
