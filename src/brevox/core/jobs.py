"""A function and its items as bytes, and running them in another process."""

import hashlib
import inspect
import io
import logging
import os
import pickle
import secrets
import threading
from collections.abc import Callable
from contextvars import ContextVar, copy_context
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import cloudpickle  # type: ignore[import-untyped]

from brevox.core.devices import CPU, current_device, use_device
from brevox.core.errors import BrevoxError, InputError
from brevox.core.parallel import on_one_core
from brevox.core.segment import Segment
from brevox.core.stage import UNFITTED, Stage

_THIS_PROCESS = secrets.token_hex(8)


class HiddenFromWorker(BrevoxError):
    """A worker cannot use a file or folder as the client does. The text follows its name."""


@dataclass(frozen=True)
class Outcome:
    results: list[Any]
    warnings: list[tuple[str, int, str]]
    """The logger, level and text of each."""

    def deliver(self) -> list[Any]:
        for name, level, text in self.warnings:
            logging.getLogger(name).log(level, "%s", text)
        return self.results


@cache
def code_digest() -> str:
    """Differs between any two revisions of brevox, even under one version number."""
    root, digest = Path(__file__).parents[1], hashlib.sha256()
    for path in sorted(root.rglob("*.py"), key=lambda path: path.parts):
        digest.update(path.read_text("utf-8").encode())
    return digest.hexdigest()[:12]


def pack_job(function: Callable[[Any], Any], *, remote: bool) -> bytes:
    return pack((function, _device_name(), _THIS_PROCESS), remote=remote)


def pack(value: object, *, remote: bool) -> bytes:
    """`remote` is for a worker with another working folder, and perhaps other disks."""
    stream = io.BytesIO()
    try:
        _Packer(stream, remote).dump(value)
    except (pickle.PicklingError, TypeError) as error:
        raise InputError(
            f"the extractor cannot be sent to workers ({error}); define it in a module that "
            "they can import, and open its resources on first use"
        ) from error
    return stream.getvalue()


def run_job(key: str, read_job: Callable[[], bytes], items: bytes) -> Outcome:
    """A worker unpacks a job only once, so the terms derived from its models last too."""
    with _unpacking:
        if key not in _last_job:
            _last_job.clear()
            _last_job[key] = _unpack(read_job())
        function, device, origin = _last_job[key]

    def run() -> Outcome:
        outcome = Outcome([], [])
        if origin != _THIS_PROCESS:
            logging.getLogger("brevox").addHandler(_collector)
            _running.set(outcome)
        with use_device(device), on_one_core():
            outcome.results.extend(map(function, _unpack(items)))
        return outcome

    return copy_context().run(run)


class _Collector(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        if outcome := _running.get():
            outcome.warnings.append((record.name, record.levelno, record.getMessage()))


_collector = _Collector(logging.WARNING)
_running: ContextVar[Outcome | None] = ContextVar("running", default=None)
_last_job: dict[str, Any] = {}
_unpacking = threading.Lock()


def _unpack(packed: bytes) -> Any:
    try:
        return pickle.loads(packed)
    except ImportError as error:
        raise BrevoxError(
            f"a worker lacks a module that the extractor needs ({error}); install it there"
        ) from error


class _Packer(cloudpickle.Pickler):  # type: ignore[misc]
    def __init__(self, stream: io.BytesIO, remote: bool) -> None:
        super().__init__(stream)
        self._remote = remote

    def reducer_override(self, value: Any) -> Any:
        if value is UNFITTED:
            return _unfitted, ()
        if isinstance(value, type(_unpacking)):
            return _new_lock, ()
        if isinstance(value, Stage):
            # A worker can derive every cached term again, but not a user's function.
            functions = {name: one for name, one in vars(value).items() if inspect.isfunction(one)}
            return *value.__reduce__(), functions or None
        if self._remote and isinstance(value, Segment):
            return _seen_segment, (vars(value.anchored()) | {"columns": {}}, _readable_bytes(value))
        return super().reducer_override(value)


def _unfitted() -> Any:
    return UNFITTED


def _new_lock() -> Any:
    return threading.Lock()


def _readable_bytes(segment: Segment) -> int | None:
    is_readable = segment.command is None and os.access(segment.path, os.R_OK)
    return segment.path.stat().st_size if is_readable else None


def _seen_segment(fields: dict[str, Any], size: int | None) -> Segment:
    """A worker without the right disk must stop the run, not call good files unreadable."""
    segment = Segment(**fields)
    if size is not None and _readable_bytes(segment) != size:
        raise HiddenFromWorker(
            f"cannot read {segment.path}, or finds another file there; "
            "give every machine the audio at the same path"
        )
    return segment


def _device_name() -> str:
    device = current_device()
    return device.place if device is CPU or device.is_gpu else "torch-cpu"
