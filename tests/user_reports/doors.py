"""The library, the command line and the service behind one interface.

Each takes paths, answers with what `--json` prints, and refuses with `Refused`.
"""

import json
import logging
from contextlib import contextmanager
from logging.handlers import BufferingHandler

from click.testing import CliRunner

import brevox
from brevox.cli import main


class Refused(Exception):
    pass


def run(*arguments):
    result = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)
    if result.exit_code:
        raise Refused(result.stderr)
    return result.stdout


@contextmanager
def refusing():
    try:
        yield
    except brevox.InputError as error:
        raise Refused(str(error)) from error


@contextmanager
def logged():
    log, handler = logging.getLogger("brevox.audio"), BufferingHandler(100)
    log.addHandler(handler)
    try:
        yield handler.buffer
    finally:
        log.removeHandler(handler)


class Library:
    def __init__(self, model, store):
        self.model, self.store = model, brevox.open_store(store, model=model)

    @refusing()
    def verify(self, enrol, test, **options):
        """`enrol` is a path, or an enrolled name."""
        verifier = self.store if isinstance(enrol, str) else self.model
        return verifier.verify(enrol, test, **options).as_dict()

    @refusing()
    def enrol(self, name, *audio, **options):
        return self.store.enrol(name, *audio, **options).as_dict()

    def warnings(self, enrol, test):
        with logged() as records:
            return self.verify(enrol, test)["warnings"] + [one.getMessage() for one in records]


class Command:
    def __init__(self, store, *options):
        self.store, self.options = f"--store={store}", options

    def verify(self, enrol, test, **options):
        known = [f"--speaker={enrol}", self.store] if isinstance(enrol, str) else [enrol]
        flags = [f"--{name.replace('_', '-')}={value}" for name, value in options.items()]
        return json.loads(run("verify", *known, test, "--json", *flags, *self.options))

    def enrol(self, name, *audio, mode="new", force=False):
        flags = [f"--{mode}"] * (mode != "new") + ["--force"] * force
        return json.loads(run("enrol", name, *audio, self.store, "--json", *flags, *self.options))

    def warnings(self, enrol, test):
        return CliRunner().invoke(main, ["verify", str(enrol), str(test)]).stderr.splitlines()


class Service:
    def __init__(self, server):
        self.server = server

    def verify(self, enrol, test, **options):
        known = {"speaker" if isinstance(enrol, str) else "enrol": enrol}
        return self._post("verify", test=test, **known, **options)

    def enrol(self, name, *audio, **options):
        return self._post("speakers", name=name, audio=list(audio), **options)

    def warnings(self, enrol, test):
        return self.verify(enrol, test)["warnings"]

    def _post(self, route, **fields):
        answer = self.server.post(route, **fields)
        if answer.status_code in (404, 409, 422):
            raise Refused(answer.json()["detail"])
        return answer.raise_for_status().json()
