"""Naming the extra that brings a missing package."""

from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from typing import Any

from brevox.core.errors import InputError

_PACKAGES = {
    "corpus": ("polars", "scipy"),
    "neural": ("huggingface_hub", "onnxruntime"),
    "reports": ("jinja2", "matplotlib"),
    "service": (
        "fastapi",
        "httptools",
        "prometheus_client",
        "python_multipart",
        "uvicorn",
        "websockets",
    ),
    "cluster": ("dask", "distributed"),
    "gpu": ("torch",),
}


@contextmanager
def naming_extras() -> Iterator[None]:
    try:
        yield
    except ModuleNotFoundError as error:
        package = (error.name or "").partition(".")[0]
        for extra, packages in _PACKAGES.items():
            if package in packages:
                raise InputError(
                    f"this needs {package}; in brevox's folder, run: pip install '.[{extra}]'"
                ) from error
        raise


def import_extra(module: str) -> Any:
    with naming_extras():
        return import_module(module)
