"""Each page's examples run in order, in a furnished folder of their own."""

import os
import re
import shlex
import shutil
import socket
import subprocess
import sys
from contextlib import ExitStack, chdir
from pathlib import Path

import click
import psutil
import pytest
from click.testing import CliRunner
from docs.furniture import TINY_RECIPES, VARIABLES, furnish
from docs.pages import PAGES, ROOT, commands, examples
from service.serving import eventually

import brevox
from brevox.cli import main
from brevox.recipe import read_recipe, schema

# What is parsed but not run. A benchmark takes its whole block with it.
BENCHMARK = re.compile(r"benchmarks/|\.\./shared/")
LEFT_OUT = {
    "an install": r"^(pip|micromamba|python3 -m venv) |^pytest$",
    "the hub": r"brevox models (download|remove)|from_hparams",
    "a GPU": r"\bcuda\b",
}
SERVERS = ("brevox serve", "dask ")
PROSE = ("", "text", "csv")

pytestmark = pytest.mark.skipif(os.name == "nt", reason="the examples are for a POSIX shell")


def stand_ins(port):
    """Patterns in the examples, and what runs in their place. Every address becomes loopback."""
    return {
        r"\b(10\.0\.0\.\d+|0\.0\.0\.0)\b": "127.0.0.1",
        r":(8000|8786)\b": f":{port}",
        r"^(brevox serve|dask scheduler)": rf"\1 --port {port}",
        r"^brevox serve": "brevox serve --workers 1",
        r"--nworkers \d+": "--no-nanny",
        r"/data/": "mounted/",
        r"--extractor campplus": "--extractor network.onnx",
        r"^arecord [^|]*": "cat microphone.raw ",
    }


def is_left_out(code):
    return any(re.search(pattern, code) for pattern in LEFT_OUT.values())


def parse(words):
    """Checks a command's options and arguments without opening its files."""
    command, context = main, click.Context(main)
    while isinstance(command, click.Group) and words:
        _, command, words = command.resolve_command(context, words)
    values, surplus, _ = command.make_parser(click.Context(command)).parse_args(words)
    assert not surplus
    assert all(isinstance(values.get(p.name), str | tuple) for p in command.params if p.required)


class Reader:
    """Follows one page."""

    def __init__(self, stack):
        self.stack, self.variables, self.exports = stack, dict(VARIABLES), ""
        with socket.create_server(("127.0.0.1", 0)) as free:
            self.port = free.getsockname()[1]
        self.server = None

    def follow(self, language, code):
        if language == "sh":
            for line in commands(code):
                self.check(line) if BENCHMARK.search(code) or is_left_out(line) else self.run(line)
        elif language == "python":
            compiled = compile(self.localised(code), "an example", "exec")
            if not is_left_out(code):
                exec(compiled, self.variables)
        elif language == "toml":
            Path("recipe.toml").write_text(code)
            read_recipe("recipe.toml")
        else:
            assert language in PROSE

    def localised(self, code):
        for pattern, replacement in stand_ins(self.port).items():
            code = re.sub(pattern, replacement, code)
        return code

    def check(self, line):
        words = shlex.split(line)
        if "brevox" in words:
            parse(words[words.index("brevox") + 1 :])
        for word in words:
            assert not word.startswith(("benchmarks/", "tests/")) or (ROOT / word).exists()

    def run(self, line):
        line = self.localised(line)
        if line.startswith("export "):
            self.exports += f"{line}; "
        elif line.startswith(SERVERS):
            self.start(line)
        elif line.startswith("brevox "):
            done = CliRunner().invoke(main, shlex.split(line)[1:], catch_exceptions=False)
            assert done.exit_code == 0, f"{line}\n{done.output}"
        else:
            subprocess.run(["sh", "-ec", line.replace("curl ", "curl --fail ")], check=True)

    def start(self, line):
        is_listener = "--port" in line
        if is_listener and self.server:
            stop(self.server)
        if "--tls-cert" in line:
            request = "req -x509 -newkey rsa:2048 -nodes -subj /CN=x -keyout key.pem -out cert.pem"
            subprocess.run(["openssl", *request.split()], check=True)
        process = subprocess.Popen(["sh", "-ec", f"{self.exports}exec {line}"])
        self.stack.callback(stop, process)
        if is_listener:
            self.server = process
            eventually(lambda: process.poll() is not None or self.is_listening())
            assert process.poll() is None, line

    def is_listening(self):
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.port)) == 0


def stop(process):
    if process.poll() is None:
        family = psutil.Process(process.pid).children(recursive=True)
        process.terminate()
        process.wait()
        psutil.wait_procs(family, timeout=20)


@pytest.fixture(scope="module")
def furnished(tmp_path_factory):
    folder = tmp_path_factory.mktemp("manual")
    with chdir(folder):
        furnish()
    return folder


@pytest.fixture
def tiny_recipes(tmp_path, monkeypatch):
    read_table, tiny = schema._table, {}
    for name, text in TINY_RECIPES.items():
        (tmp_path / name).write_text(text)
        tiny[name] = read_table(tmp_path / name)
    monkeypatch.setattr(schema, "_table", lambda recipe: tiny.get(recipe) or read_table(recipe))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
@pytest.mark.usefixtures("tiny_recipes")
def test_examples(page, furnished, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(furnished, tmp_path / "work"))
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    monkeypatch.setenv("BREVOX_STORE", str(tmp_path / "speakers.db"))
    monkeypatch.setenv("MPLBACKEND", "agg")
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    if page.stem == "streaming":
        with brevox.open_store(tmp_path / "speakers.db") as store:
            store.enrol("ann", "enrol.wav")
    with ExitStack() as stack:
        reader = Reader(stack)
        for language, code in examples(page):
            reader.follow(language, code)


@pytest.mark.parametrize("line", ["trian a -o m", "train a -o m --devise cuda", "train a"])
def test_a_wrong_command_does_not_parse(line):
    with pytest.raises((click.UsageError, AssertionError)):
        parse(line.split())


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_no_command_hides_in_an_indented_block(page):
    assert not re.search(r"\n\n    (brevox|python) ", page.read_text("utf-8"))
