import numpy as np
import pytest
from studies.corpora import draw

from brevox.backend import Backend, Cosine
from brevox.core.errors import InputError
from brevox.metrics.intervals import percentile_interval
from brevox.studies import Design, trials
from brevox.studies.trials import Trials

DESIGN = Design.of(quick=True)
COSINE = Backend(scorer=Cosine())


@pytest.fixture
def vectors(rng):
    return draw(rng, 8)


def test_trials_span_two_sessions_within_a_group_once_each(vectors):
    made = Trials.both_cut(vectors, 2, DESIGN)
    enrol, test = made.enrol[made.enrol_rows], made.test[made.test_rows]
    assert (enrol.sessions != test.sessions).all()
    assert (enrol.groups == test.groups).all()
    # 8 speakers × 3 pairs of sessions × 2² cuts; 2 groups × 6 pairs of speakers × 6² cuts.
    assert (made.is_target.sum(), (~made.is_target).sum()) == (96, 432)


def test_a_mapping_leaves_whole_enrolments_alone(vectors):
    made = Trials.test_cut(vectors, 10, DESIGN)
    assert [set(side.seconds) for side in made.qualities] == [{60}, {10}]
    np.testing.assert_allclose(made.scores(COSINE, np.negative), -made.scores(COSINE))
    both = Trials.both_cut(vectors, 10, DESIGN)
    np.testing.assert_allclose(both.scores(COSINE, np.negative), both.scores(COSINE))


def test_pooled_trials_keep_their_order(vectors):
    parts = [Trials.test_cut(vectors, seconds, DESIGN) for seconds in (2, 10)]
    expected = np.concatenate([part.scores(COSINE) for part in parts])
    np.testing.assert_allclose(Trials.pooled(parts).scores(COSINE), expected)


def test_the_fast_eer_interval_is_the_general_one(vectors):
    made = Trials.both_cut(vectors, 2, DESIGN)
    scores = made.scores(COSINE)
    assert percentile_interval(made.eers(scores)) == made.intervals(scores, "sre08").eer


def test_a_large_corpus_is_sampled(vectors, monkeypatch):
    monkeypatch.setattr(trials, "_MAX_OF_EACH_KIND", 100)
    is_target = Trials.both_cut(vectors, 2, DESIGN).is_target
    assert (is_target.sum(), (~is_target).sum()) == (96, 100)


def test_too_few_target_speakers_are_refused(rng):
    with pytest.raises(InputError, match="fewer than 4 speakers"):
        Trials.both_cut(draw(rng, 3), 2, DESIGN)
