import re
from importlib import import_module
from itertools import pairwise

import pytest
from docs.pages import PAGES, ROOT, tokens

import brevox


def links(page):
    inline = [child for token in tokens(page) for child in token.children or []]
    return [target for one in inline if (target := one.attrGet("href") or one.attrGet("src"))]


def anchors(page):
    """As GitHub makes them."""
    titles = [b.content for a, b in pairwise(tokens(page)) if a.type == "heading_open"]
    return {re.sub(r"[^\w\- ]", "", title.lower()).replace(" ", "-") for title in titles}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_links_lead_somewhere(page):
    for link in links(page):
        if "://" not in link:
            name, _, anchor = link.partition("#")
            target = page.parent / name if name else page
            assert target.exists(), link
            assert not anchor or anchor in anchors(target), link


def test_the_readme_lists_every_page():
    readme, *others = PAGES
    assert {f"docs/{page.name}" for page in others} <= set(links(readme))


def test_the_api_page_has_every_public_name_and_no_false_one():
    text = (ROOT / "docs/api.md").read_text("utf-8")
    assert set(brevox.__all__) <= set(re.findall(r"`(\w+)", text))
    rows = re.findall(r"^\| `(brevox\.[\w.]+)` \|(.*)", text, re.MULTILINE)
    assert rows
    for module, names in rows:
        assert set(re.findall(r"`(\w+)`", names)) <= set(dir(import_module(module)))
