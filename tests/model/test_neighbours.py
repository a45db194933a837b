import numpy as np
import pytest
from model.supports import NARROW, NOISY, make_support, side

from brevox.formats import model_file
from brevox.model.neighbours import Neighbours, trained_conditions


def slowly_near(support, enrol, test, factor):
    conditions, trials = trained_conditions(support), support.validation

    def like(stored, wanted):
        stored = type(stored)(*(column.astype(float) for column in stored.columns().values()))
        reaches = {"log_seconds": np.log(factor), "narrowness": 0.5, "noisiness": 0.2}
        terms = {getattr(conditions, name): reach for name, reach in reaches.items()}
        return np.all([abs(term(stored) - term(wanted)) <= r for term, r in terms.items()], axis=0)

    straight = like(trials.enrol, enrol) & like(trials.test, test)
    return np.flatnonzero(straight | like(trials.enrol, test) & like(trials.test, enrol))


@pytest.mark.parametrize("trials", [0, 1, 64, 1001])
def test_neighbours_are_the_like_trials_either_way_round_and_leave_the_file_alone(rng, trials):
    support = make_support(rng, trials=trials)
    content = model_file.to_bytes(support)
    for enrol, test in [
        (side(3), side(3.1)),
        (side(20), side(0.1)),
        (side(7, NARROW), side(2)),
        (side(99), side(4, snr_db=NOISY)),
    ]:
        for factor in (1.25, 2.5):
            seconds = enrol.seconds.item(), test.seconds.item()
            found = Neighbours.of(support, enrol, test).near(*seconds, factor)
            assert found.tolist() == slowly_near(support, enrol, test, factor).tolist()
    assert model_file.to_bytes(support) == content
