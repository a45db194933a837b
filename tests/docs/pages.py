"""The manual's pages, parsed."""

import re
from pathlib import Path

from markdown_it import MarkdownIt

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def tokens(page):
    return MarkdownIt().enable("table").parse(page.read_text("utf-8"))


def examples(page):
    """The language and text of each fenced block."""
    return [(token.info, token.content) for token in tokens(page) if token.type == "fence"]


def commands(script):
    lines = script.replace("\\\n", " ").replace(".venv/bin/", "").splitlines()
    return [part for line in lines for part in re.sub(r"\s+# .*", "", line).split(" && ") if part]
