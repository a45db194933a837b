"""A whole study, from two corpora to its results."""

import logging
from collections.abc import Sequence

from brevox.core.files import PathLike
from brevox.core.progress import quiet_stages
from brevox.core.segment import Segment
from brevox.recipe import Recipe
from brevox.studies import ben_kheder, hong
from brevox.studies.answer import answer
from brevox.studies.design import Design, extractor_of, plda_of
from brevox.studies.gaps import Gaps
from brevox.studies.inputs import check_corpora, quick_sample
from brevox.studies.results import BenKheder, Comparison, CorpusSize, Hong, Results, SystemSize
from brevox.studies.treatments import compare, treatments
from brevox.studies.vectors import System, analyse, duration_name, reference_vectors
from brevox.training.corpus import Corpus
from brevox.training.workspace import Workspace

log = logging.getLogger(__name__)

_QUICK_RECORDINGS = 100, 50
"""Of TRAIN and of EVAL."""


def run_study(
    train: Sequence[Segment], evaluation: Sequence[Segment], design: Design, cache: PathLike
) -> Results:
    """`evaluation` only ever tests. Features, extractors and vectors in `cache` are reused."""
    training, testing = analyse_corpora(train, evaluation, design, Workspace(cache))
    gaps = Gaps()
    with quiet_stages():
        ben_kheders, comparison = _on_ben_kheders_extractor(design, training, testing, gaps)
        hongs = _on_hongs_extractor(design, training, testing, gaps)
    return Results(
        answer=answer(comparison, hongs),
        train=_corpus_size(training),
        evaluation=_corpus_size(testing),
        quick=design.quick,
        held_out=design.held_out,
        seed=design.seed,
        resamples=design.resamples,
        durations=list(design.ben_kheder.training.cuts.seconds),
        hong_durations=list(design.hong.training.cuts.seconds),
        gaps=gaps.causes,
        comparison=comparison,
        ben_kheder=ben_kheders,
        hong=hongs,
    )


def analyse_corpora(
    train: Sequence[Segment], evaluation: Sequence[Segment], design: Design, workspace: Workspace
) -> tuple[Corpus, Corpus]:
    check_corpora(train, evaluation)
    training, testing = (
        analyse(
            design, quick_sample(whole, count, design.seed) if design.quick else whole, workspace
        )
        for whole, count in zip((train, evaluation), _QUICK_RECORDINGS, strict=True)
    )
    return training, testing


def _on_ben_kheders_extractor(
    design: Design, training: Corpus, testing: Corpus, gaps: Gaps
) -> tuple[BenKheder, Comparison]:
    log.info("Ben Kheder's system")
    recipe = design.ben_kheder
    system = System.train(design, recipe, training)
    train, test = system.training_vectors(), system.test_vectors(testing)
    varied = system.embed(testing, ben_kheder.varied_cuts(test, design.test_cuts))
    results = BenKheder(_system_size(recipe), ben_kheder.least_long_version(recipe, train))
    experiments = ben_kheder.Experiments(design, train, results, gaps)
    experiments.run(test, varied)
    mapped = [d for d in system.durations if duration_name(d) in experiments.mappings]
    tables = treatments(plda_of(recipe).rank, mapped, results.min_long_seconds)
    return results, compare(design, tables, train, test, gaps)


def _on_hongs_extractor(design: Design, training: Corpus, testing: Corpus, gaps: Gaps) -> Hong:
    log.info("Hong's system")
    results = Hong(_system_size(design.hong))
    system = System.train(design, design.hong, training)
    vectors = system.training_vectors(), system.test_vectors(testing)
    del system  # Its matrices take a gigabyte, which the reference system needs.
    with gaps.noting("Hong, all tables"):
        main = hong.Scored.of(design, *vectors, gaps, "test")
        hong.discrimination(main, results)
        with gaps.noting("Hong, calibration"):
            log.info("Hong's reference system")
            vectors = reference_vectors(design, training)
            reference = hong.Scored.of(design, *vectors, gaps, "calibration")
            hong.calibration(main, reference, results, gaps)
    return results


def _corpus_size(corpus: Corpus) -> CorpusSize:
    speakers = {corpus.segments[take.segment].speaker for take in corpus.takes}
    seconds = float(sum(take.speech_seconds for take in corpus.takes))
    return CorpusSize(len(speakers), len(corpus.takes), round(seconds / 3600, 2))


def _system_size(recipe: Recipe) -> SystemSize:
    extractor = extractor_of(recipe)
    rank = extractor.total_variability.rank
    return SystemSize(extractor.ubm.components, rank, plda_of(recipe).rank)
