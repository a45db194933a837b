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
    "gpu": ("array_api_compat", "torch"),
}


@contextmanager
def naming_extras(needed: str | None = None) -> Iterator[None]:
    """`needed` names an extra that includes the others that the block may lack."""
    try:
        yield
    except ModuleNotFoundError as error:
        package = (error.name or "").partition(".")[0]
        for extra, packages in _PACKAGES.items():
            if package in packages:
                install = f"pip install '.[{needed or extra}]'"
                raise InputError(
                    f"this needs {package}; in brevox's folder, run: {install}"
                ) from error
        raise


def import_extra(module: str, needed: str | None = None) -> Any:
    with naming_extras(needed):
        return import_module(module)
