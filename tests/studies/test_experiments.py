from dataclasses import replace

import msgspec
import numpy as np
import pytest
from studies.corpora import DIM, draw

from brevox.backend import Backend
from brevox.calibration import Qmf
from brevox.metrics import Interval
from brevox.recipe import read_recipe
from brevox.studies import Design, ben_kheder, hong
from brevox.studies.answer import answer
from brevox.studies.gaps import Gaps
from brevox.studies.results import BenKheder, Comparison, Hong, SystemSize
from brevox.studies.treatments import MAPPING, UNTREATED, compare, treatments
from brevox.studies.vectors import FULL, Vectors

DESIGN = Design.of([2, 10, 40], quick=True)
SIZE = SystemSize(1, DIM, DIM)


@pytest.fixture(scope="module")
def train():
    return draw(np.random.default_rng(1), 200)


@pytest.fixture(scope="module")
def strangers():
    return draw(np.random.default_rng(2), 24)


def run_ben_kheder(train, strangers):
    results, gaps = BenKheder(SIZE, 30), Gaps()
    ben_kheder.Experiments(DESIGN, train, results, gaps).run(strangers, strangers)
    return results, gaps.causes


def test_with_plentiful_data_ben_kheders_claims_hold(train, strangers):
    results, gaps = run_ben_kheder(train, strangers)
    assert results.table_1["2 s"]["2 s"].value < 0.8 * results.table_1["2 s"]["Full"].value
    assert results.table_2["2 s"]["No mapping"] == results.table_1["2 s"]["Full"]
    assert results.table_2_changes["10 s"]["K = 1"].high < 0
    assert results.table_3_changes["Mixed"].high < 0
    curve = results.figure_1["10 s"]
    assert list(curve) == [75, 150, 300, 600, 900, 1200]
    assert len(set(curve[75])) == DESIGN.repeats
    assert curve[1200] == [pytest.approx(results.table_2["10 s"]["K = 1"].value)]
    # One session in three is noisy.
    assert len(results.figure_2) == 24 * 2 * 4
    assert gaps["Ben Kheder, trials of 40 s"] == "no recording has more than 40 s of speech"


def test_few_recordings_show_in_the_ranks(rng, strangers):
    results, _ = run_ben_kheder(draw(rng, 3, sessions=2, cuts=5), strangers)
    support = results.support
    assert support["Full"].within_rank == 3
    assert (support["2 s"].pairs, support["2 s"].long_versions) == (30, 6)
    assert (support["2 s"].short_rank, support["2 s"].mapping_rank) == (DIM, 5)


def test_short_recordings_lower_the_least_long_version(rng, train):
    assert ben_kheder.least_long_version(DESIGN.ben_kheder, train) == 30
    brief = draw(rng, 4, whole_seconds=12.5)
    assert ben_kheder.least_long_version(DESIGN.ben_kheder, brief) == 12


def test_only_the_reference_system_trains_the_calibration(rng, train, strangers):
    results, gaps = Hong(SIZE), Gaps()
    main = hong.Scored.of(DESIGN, train, strangers, gaps, "test")
    reference = hong.Scored.of(DESIGN, draw(rng, 100), draw(rng, 30), gaps, "calibration")
    hong.discrimination(main, results)
    hong.calibration(main, reference, results, gaps)
    assert results.calibration_speakers == 30
    assert results.table_1_changes["Full"]["Cosine"].value == pytest.approx(
        results.table_1["Full"]["Cosine"].eer.value - results.table_1["Full"]["G-PLDA"].eer.value
    )
    cllr = {row: cells["2 s"].cllr.value for row, cells in results.table_2.items()}
    assert cllr["2 s"] < cllr["Full"]
    trials, scores = reference.scores("Modified prior", "2 s")
    qmf = Qmf().fit(scores, trials.is_target, *trials.qualities)
    trials, llrs = main.llrs(qmf, "Modified prior", "2 s")
    assert cllr["2 s"] == trials.intervals(llrs, "sre08").cllr.value


def test_treatments_are_ranked_and_the_best_becomes_a_recipe(train, strangers, tmp_path):
    tables = treatments(DIM, [2, 10], 30)
    found = compare(DESIGN, tables, train, strangers, Gaps())
    pooled = [row["Pooled"].value for row in found.eers.values()]
    assert pooled == sorted(pooled)
    assert len(pooled) == 13
    assert found.behind_best[UNTREATED].low > 0
    (tmp_path / "best.toml").write_text(found.recipe)
    recipe, best = read_recipe(tmp_path / "best.toml"), tables[next(iter(found.eers))]
    assert recipe.backend.scorer.fit_on == best["scorer"].get("fit_on", "all")
    assert len(recipe.backend.transforms) == len(best["transforms"])
    assert recipe.training.cuts.seconds == (2, 10, 40)


def test_one_long_session_each_ranks_treatments_without_cut_enrolments(train, strangers):
    uneven = strangers[(strangers.durations == FULL) | (strangers.sessions % 3 == 0)]
    gaps = Gaps()
    found = compare(DESIGN, {UNTREATED: treatments(DIM, [2], 30)[UNTREATED]}, train, uneven, gaps)
    assert list(found.eers[UNTREATED]) == ["2 s", "10 s", "Pooled"]
    assert "Comparison, enrolments of 2 s" in gaps.causes
    assert "Comparison, tests of 2 s" not in gaps.causes


@pytest.mark.parametrize(
    ("low", "ending", "second"),
    [
        (0.01, "untreated PLDA.", "It is clearly ahead of all others"),
        (-0.01, "too few to be sure of the gain.", f"These data cannot tell it from “{UNTREATED}”"),
    ],
)
def test_the_answer_says_how_sure_it_is(low, ending, second):
    eers = {"A": {"Pooled": Interval(0.05, 0, 1)}, UNTREATED: {"Pooled": Interval(0.08, 0, 1)}}
    behind = {"A": Interval(0, 0, 0), UNTREATED: Interval(0.03, low, 0.05)}
    said = answer(Comparison(eers, behind), Hong(SIZE))
    assert said[0].startswith("Use “A”. Its EER over all test durations is 5.0\xa0%, against 8.0")
    assert said[0].endswith(ending)
    assert said[1].startswith(second)


def test_the_mapping_leaves_the_plda_of_whole_recordings_as_it_was(rng, train):
    brief = draw(rng, 5, durations=(2.0,), whole_seconds=8.0)
    renamed = replace(brief.embeddings, sessions=np.strings.add("brief", brief.embeddings.sessions))
    both = Vectors.concatenate([train, replace(brief, embeddings=renamed)])
    assert both.at(FULL).seconds.min() == 8
    tables = treatments(DIM, [2, 10], 30)
    mapped, plain = (
        msgspec.convert(tables[name], Backend).fit(both.embeddings) for name in (MAPPING, UNTREATED)
    )
    np.testing.assert_allclose(mapped.scorer.within_, plain.scorer.within_)
