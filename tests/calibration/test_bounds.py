import numpy as np
import pytest

from brevox.calibration.bounds import Bounds

BOUNDS = Bounds.of(session_pairs=99, impostor_pairs=999)


def test_n_pairs_support_odds_of_n_plus_one():
    assert np.exp(BOUNDS.apply(np.array([-1e6, 1e6]))) == pytest.approx([1 / 100, 1000])


def test_keeps_order_and_sign_and_only_draws_inwards():
    llrs = np.linspace(-30, 30, 601)
    bounded = BOUNDS.apply(llrs)
    assert np.diff(bounded).min() > 0
    assert (np.sign(bounded) == np.sign(llrs)).all()
    assert (np.abs(bounded) <= np.abs(llrs)).all()
    assert BOUNDS.lowest < bounded.min() < bounded.max() < BOUNDS.highest


def test_leaves_moderate_llrs_alone():
    llrs = np.linspace(BOUNDS.lowest / 2, BOUNDS.highest / 2, 50)
    assert BOUNDS.apply(llrs) == pytest.approx(llrs, rel=1e-3)


def test_an_enormous_llr_meets_the_bound():
    assert BOUNDS.apply(np.array([-1e60, 1e60])) == pytest.approx([BOUNDS.lowest, BOUNDS.highest])
