import hashlib
import html
import os
from dataclasses import replace

import numpy as np
import pytest
from model.supports import BOUNDS, NARROW, NOISY, comparison, make_support, side

from brevox.core.errors import InputError
from brevox.model.interval import llr_interval
from brevox.model.verification import Policy, decide
from brevox.reports.case import CaseFiles, HashedFile, case_page
from brevox.reports.figure import Figure

SUPPORT = make_support(np.random.default_rng(0), trials=8000)
NAME = '<script src="x">{{ 1 }}.wav'
FILES = CaseFiles(
    [HashedFile(NAME, "1" * 64)], HashedFile("t", "2" * 64), HashedFile("m", "3" * 64)
)


def page(case, group=None, support=SUPPORT):
    return case_page(decide(case, support, Policy(), "test"), support, FILES, group)


def captions(shown):
    blocks = [block for section in shown.sections for block in section.blocks]
    return [block.caption.split(":")[0] for block in blocks if isinstance(block, Figure)]


def test_shows_every_group_unless_one_is_named():
    assert captions(page(comparison(3))) == ["Group f", "Group m"]
    assert captions(page(comparison(3), "m")) == ["Group m"]
    with pytest.raises(InputError, match="choose f or m"):
        page(comparison(3), "x")


def test_states_the_inputs_the_adjustments_and_the_limits():
    markup = page(comparison(20, familiarity=0.5), "f").html()
    assert "<script" not in markup
    expected = [
        NAME,
        *(digit * 64 for digit in "123"),
        "20.00 was lessened",
        "beyond 9.00",
        "by 0.50",
    ]
    expected += ["cloned", "60 speakers", "This comparison", "It leaves out", "test is unlike"]
    assert [words for words in expected if words not in html.unescape(markup)] == []


def test_admits_a_condition_without_validation():
    poor = side(3, NARROW, NOISY)
    shown = page(comparison(1, poor, poor))
    assert captions(shown) == []
    assert "not validated for this condition" in shown.html()


def test_flags_a_group_for_which_the_llrs_are_too_bold(rng):
    support = make_support(rng, trials=8000)
    trials = support.validation
    bold = np.where(trials.groups == 1, 3 * trials.llrs, trials.llrs)
    support.validation = replace(trials, llrs=bold)
    markup = page(comparison(3), support=support).html()
    assert "Group m: the LLR lies outside" in markup
    assert "Group f: the LLR lies outside" not in markup


def test_the_interval_counts_speakers_rather_than_trials(rng):
    trials = make_support(rng, trials=1000, speakers=20).validation
    interval = llr_interval(2.0, trials, BOUNDS, np.random.default_rng(0))
    assert interval.low < 2 < interval.high < interval.low + 1.5
    repeated = trials[np.tile(np.arange(len(trials)), 3)]
    again = llr_interval(2.0, repeated, BOUNDS, np.random.default_rng(0))
    assert (again.low, again.high) == pytest.approx((interval.low, interval.high), abs=1e-4)


def test_hashes_files_and_refuses_what_cannot_be_read_twice(tmp_path):
    (tmp_path / "a").write_bytes(b"abc")
    assert HashedFile.read(tmp_path / "a").sha256 == hashlib.sha256(b"abc").hexdigest()
    os.mkfifo(tmp_path / "pipe")
    with pytest.raises(InputError, match="not a regular file"):
        HashedFile.read(tmp_path / "pipe")
