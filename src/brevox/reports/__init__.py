"""Plots, and self-contained HTML pages made of them. Needs the `reports` extra."""

from importlib.util import find_spec

from brevox.core.errors import BrevoxError

if not (find_spec("jinja2") and find_spec("matplotlib")):
    raise BrevoxError(
        "reports need matplotlib and jinja2; in brevox's folder, run: pip install '.[reports]'"
    )
