"""Plots, and self-contained HTML pages made of them. Needs the `reports` extra."""

from brevox.core.extras import import_extra

import_extra("jinja2")
import_extra("matplotlib")
