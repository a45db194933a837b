"""Why Ben Kheder's mapping helps or harms: one change at a time, as Markdown tables.

Give it the arguments and the cache of a `brevox study`, whose extractor it reuses.
"""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

import click
import numpy as np
from msgspec.structs import replace

from brevox.backend import Backend, JointGmm
from brevox.core.arrays import Array
from brevox.core.progress import quiet_stages
from brevox.core.segment import Segment
from brevox.formats.manifest import read_segments
from brevox.metrics import eer
from brevox.metrics.intervals import percentile_interval
from brevox.recipe import Copies, Cuts
from brevox.studies import Design
from brevox.studies.ben_kheder import Pairs, fit_plda, least_long_version, mapping_rank
from brevox.studies.design import SHRINKAGE
from brevox.studies.run import analyse_corpora
from brevox.studies.tables import arrow
from brevox.studies.trials import Trials
from brevox.studies.vectors import FULL, System, Vectors, analyse
from brevox.training.workspace import Workspace

DURATIONS = (3.0, 10.0)
TRULY_LONG_SECONDS = 100
HALVES = 200


@dataclass(frozen=True)
class Condition:
    name: str
    plda: Backend
    train: Vectors
    """Where the pairs come from."""
    min_long_seconds: float
    shrinkage: float = 0.0
    projects_only: bool = False

    def pairs(self, seconds: float) -> Pairs:
        return Pairs.of(self.train, seconds, self.min_long_seconds)

    def model(self, seconds: float) -> JointGmm:
        return self.pairs(seconds).fit(JointGmm(shrinkage=self.shrinkage), self.train)

    def mapping(self, seconds: float) -> Callable[[Array], Array]:
        if not self.projects_only:
            return self.model(seconds).transform
        long = self.train.embeddings.vectors[np.unique(self.pairs(seconds).long)].astype(float)
        mean = long.mean(axis=0)
        projector = np.linalg.pinv(long - mean, rtol=1e-6) @ (long - mean)
        return lambda short: mean + (short - mean) @ projector


def conditions(system: System, workspace: Workspace) -> Iterator[Condition]:
    recipe, corpus, train = system.recipe, system.corpus, system.training_vectors()
    least, count = least_long_version(recipe, train), recipe.training.cuts.count

    def plda(vectors: Vectors, shrinkage: float = 0.0) -> Backend:
        return fit_plda(recipe, vectors.at(FULL), shrinkage)

    plain, shrunk = plda(train), plda(train, SHRINKAGE)
    yield Condition("As in the study", plain, train, least)
    yield Condition("No mapping, only its loss of rank", plain, train, least, projects_only=True)
    yield Condition("Long versions of any length", plain, train, 0)
    yield Condition(f"Long versions over {TRULY_LONG_SECONDS} s", plain, train, TRULY_LONG_SECONDS)
    more = system.embed(corpus, Cuts(seconds=DURATIONS * 3, count=count), held_out=True)
    yield Condition("Three times the cuts", plain, more, least)
    yield Condition("Mapping shrunk", plain, train, least, SHRINKAGE)
    yield Condition("PLDA shrunk", shrunk, train, least)
    yield Condition("Both shrunk", shrunk, train, least, SHRINKAGE)

    cuts = Cuts(seconds=DURATIONS, count=count)
    own = system.embed(corpus, cuts)
    yield Condition("In-sample vectors", plda(own), own, least)
    yield Condition("In-sample vectors, any length", plda(own), own, 0)
    yield Condition("In-sample vectors, PLDA shrunk", plda(own, SHRINKAGE), own, least)

    plan = replace(recipe.training, copies=Copies(speeds=(0.9, 1.1), max_seconds=180))
    copied = analyse(system.design, corpus.segments, workspace, plan)
    voices = system.embed(copied, cuts, held_out=True)
    yield Condition("Speed copies in the mapping", plain, voices, least)
    yield Condition("Speed copies in both", plda(voices), voices, least)
    yield Condition("Speed copies in both, PLDA shrunk", plda(voices, SHRINKAGE), voices, least)
    yield Condition(
        "Speed copies in both, both shrunk", plda(voices, SHRINKAGE), voices, least, SHRINKAGE
    )


def change(trials: Trials, condition: Condition, seconds: float) -> str:
    before = trials.eers(trials.scores(condition.plda))
    after = trials.eers(trials.scores(condition.plda, condition.mapping(seconds)))
    mark = arrow(percentile_interval(after - before))
    return f"{100 * before[0]:.1f} → {100 * after[0]:.1f} {mark}".strip()


def share_of_halves_helped(trials: Trials, condition: Condition, seconds: float) -> float:
    before = trials.scores(condition.plda)
    after = trials.scores(condition.plda, condition.mapping(seconds))
    speakers, is_target, rng = np.stack(trials.speakers), trials.is_target, np.random.default_rng(0)
    everyone, helped = np.unique(speakers), 0
    for _ in range(HALVES):
        kept = np.isin(speakers, rng.permutation(everyone)[::2]).all(axis=0)
        helped += eer(after[kept], is_target[kept]) < eer(before[kept], is_target[kept])
    return helped / HALVES


def speaker_sets(test: Vectors, segments: list[Segment], column: str) -> dict[str, Vectors]:
    value_of = {segment.speaker: segment.columns.get(column, "all") for segment in segments}
    values = np.array([value_of[speaker] for speaker in np.asarray(test.embeddings.speakers)])
    return {value: test[values == value] for value in sorted(set(values))}


def print_table(header: list[str], rows: Iterable[list[str]]) -> None:
    print("|", " | ".join(header), "|\n" + "|---" * len(header) + "|")
    for row in rows:
        print("|", " | ".join(row), "|", flush=True)
    print()


@click.command(help=__doc__)
@click.argument("train", type=Path)
@click.option("--eval", "evaluation", type=Path, required=True)
@click.option("--cache", type=Path, required=True)
@click.option("--split", default="subset", help="A column of EVAL that names sets of speakers.")
def main(train: Path, evaluation: Path, cache: Path, split: str) -> None:
    design, workspace, segments = Design.of(), Workspace(cache), read_segments(evaluation)
    training, testing = analyse_corpora(read_segments(train), segments, design, workspace)
    system = System.train(design, design.ben_kheder, training)
    test, seconds = system.test_vectors(testing), DURATIONS[-1]
    columns = {
        f"{name} {d:g} s": (make(test, d, design), d)
        for name, make in (("Both", Trials.both_cut), ("Test", Trials.test_cut))
        for d in DURATIONS
    }
    sets = {
        name: Trials.test_cut(vectors, seconds, design)
        for name, vectors in speaker_sets(test, segments, split).items()
    }
    halved, by_speakers = {name: t for name, (t, d) in columns.items() if d == seconds}, []

    def row(condition: Condition) -> list[str]:
        shares = [share_of_halves_helped(trials, condition, seconds) for trials in halved.values()]
        changes = [change(trials, condition, seconds) for trials in sets.values()]
        by_speakers.append([condition.name, *changes, *(f"{100 * s:.0f} %" for s in shares)])
        pairs = condition.pairs(seconds)
        short = condition.train.embeddings.vectors[pairs.short]
        sizes = len(pairs), mapping_rank(condition.model(seconds), short)
        changes = [change(trials, condition, d) for trials, d in columns.values()]
        return [condition.name, *map(str, sizes), *changes]

    with quiet_stages():
        header = ["Condition", "Pairs", "Rank of F", *columns]
        print_table(header, map(row, conditions(system, workspace)))
    header = [*(f"{name}, test {seconds:g} s" for name in sets), *(f"Halves, {n}" for n in halved)]
    print_table(["Condition", *header], by_speakers)


if __name__ == "__main__":
    main()
