import msgspec
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import minimize

from brevox.calibration import AnyCalibrator, Logistic, Qmf
from brevox.core.embeddings import Qualities
from brevox.core.errors import InputError, NotFitted


def true_llrs(rng, n):
    """Gaussian scores whose variance is twice their mean are their own LLRs."""
    targets = rng.random(n) < 0.3
    return rng.normal(np.where(targets, 2, -2), 2), targets


def durations(rng, n):
    return [Qualities(np.exp(rng.uniform(0, 3.5, n))) for _ in range(2)]


def equation_10(w, scores, enrol, test):
    reference = np.mean([enrol.seconds, test.seconds])
    e, t = np.log(enrol.seconds / reference), np.log(test.seconds / reference)
    return w[0] + w[1] * scores + w[2] * (e + t) ** 2 - w[3] * (e - t) ** 2


@pytest.fixture(params=["logistic", "qmf"])
def calibrator(request):
    return msgspec.convert({"kind": request.param}, AnyCalibrator)


def test_logistic_undoes_a_scale_and_an_offset(rng):
    llrs, targets = true_llrs(rng, 50_000)
    assert_allclose(Logistic().fit((llrs - 3) / 2, targets).coefficients_, [3, 2], rtol=0.03)


def test_qmf_recovers_its_weights(rng):
    (llrs, targets), sides = true_llrs(rng, 50_000), durations(rng, 50_000)
    truth = [1, 0.5, 0.2, 0.3]
    scores = (llrs - equation_10(truth, 0, *sides)) / truth[1]
    assert_allclose(Qmf().fit(scores, targets, *sides).coefficients_, truth, rtol=0.05)


def test_qmf_minimises_equation_11(rng):
    (scores, targets), sides = true_llrs(rng, 500), durations(rng, 500)

    def cllr(w):
        q = equation_10(w, scores, *sides)
        return np.logaddexp(0, -q[targets]).mean() + np.logaddexp(0, q[~targets]).mean()

    expected = equation_10(minimize(cllr, np.zeros(4), tol=1e-9).x, scores, *sides)
    assert_allclose(
        Qmf().fit(scores, targets, *sides).transform(scores, *sides), expected, atol=1e-4
    )


@pytest.mark.parametrize("jitter", [0, 0.01])
def test_qmf_trained_on_constant_durations_is_logistic_on_any(rng, jitter):
    scores, targets = true_llrs(rng, 500)
    sides = [Qualities(seconds * rng.normal(1, jitter, 500)) for seconds in (20, 5)]
    llrs = Qmf().fit(scores, targets, *sides).transform(scores, *durations(rng, 500))
    assert_allclose(llrs, Logistic().fit(scores, targets).transform(scores))


def test_an_llr_ignores_the_rest_of_the_batch_and_which_side_enrols(rng, calibrator):
    (scores, targets), (enrol, test) = true_llrs(rng, 500), durations(rng, 500)
    together = calibrator.fit(scores, targets, enrol, test).transform(scores, enrol, test)
    assert calibrator.transform(scores[:1], test[:1], enrol[:1]) == pytest.approx(together[:1])


def test_a_matrix_of_scores_keeps_its_shape(rng):
    scores = rng.normal(size=(20, 20)) + np.eye(20)
    assert Logistic().fit(scores, np.eye(20)).transform(scores[:3]).shape == (3, 20)


def test_inverted_labels_get_a_warning(rng, caplog):
    scores, targets = true_llrs(rng, 100)
    Logistic().fit(scores, ~targets)
    assert "inverted" in caplog.text


def test_use_before_fit_is_refused(calibrator):
    with pytest.raises(NotFitted):
        calibrator.transform([0.0])


@pytest.mark.parametrize(("scores", "message"), [([0, np.inf], "score 1"), ([], "no trials")])
def test_unusable_scores_are_refused(calibrator, scores, message):
    with pytest.raises(InputError, match=message):
        calibrator.fit(scores, [0, 1])


def test_qmf_needs_durations(rng):
    with pytest.raises(InputError, match="needs the seconds of speech"):
        Qmf().fit(*true_llrs(rng, 100))
