import numpy as np
import pytest

from brevox.backend import Centre, is_long_version, long_short_pairs
from brevox.core.embeddings import Qualities
from brevox.core.errors import InputError

SESSIONS = np.array(["a", "b", "a", "a", "b", "c", "a"])
SECONDS = np.array([15.0, 10.0, 30.0, 16.0, 2.0, 5.0, 30.0])


def test_each_session_has_one_long_version():
    assert np.flatnonzero(is_long_version(SESSIONS, SECONDS)).tolist() == [1, 2, 5]


@pytest.mark.parametrize(("least", "pairs"), [(0, [[2, 0], [1, 4]]), (20, [[2, 0]]), (31, [])])
def test_only_cuts_with_at_most_half_the_speech_are_paired(least, pairs):
    found = long_short_pairs(SESSIONS, SECONDS, min_long_seconds=least)
    assert np.column_stack(found).tolist() == pairs


def test_the_two_sides_of_a_call_are_never_paired():
    found = long_short_pairs(["call"] * 4, np.array([60, 20, 5, 5]), speakers=list("xyyx"))
    assert np.column_stack(found).tolist() == [[1, 2], [0, 3]]


@pytest.mark.parametrize(
    ("fit_on", "rows"), [("all", range(7)), ("long", [1, 2, 5]), ("cuts", [0, 3, 4, 6])]
)
def test_fit_on_selects_the_training_rows(fit_on, rows):
    stage = Centre(fit_on=fit_on).fit(np.eye(7), sessions=SESSIONS, qualities=Qualities(SECONDS))
    assert np.flatnonzero(stage.mean_).tolist() == list(rows)


def test_fitting_on_cuts_needs_cuts():
    with pytest.raises(InputError, match="found no cuts"):
        Centre(fit_on="cuts").fit(np.eye(7), qualities=Qualities(SECONDS))
