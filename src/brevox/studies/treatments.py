"""Every duration treatment on one extractor and the same trials, so that they can be ranked."""

import json
from collections.abc import Sequence
from typing import Any, TypeAlias

import msgspec
import numpy as np

from brevox.backend import Backend
from brevox.core.errors import InputError
from brevox.core.progress import track
from brevox.metrics.intervals import percentile_interval
from brevox.studies.design import SHRINKAGE, Design, plda_of
from brevox.studies.gaps import Gaps
from brevox.studies.results import ALL_CUTS, BOTH_CUT, Comparison
from brevox.studies.trials import Trials
from brevox.studies.vectors import Vectors, duration_name

RecipeTable: TypeAlias = dict[str, Any]

UNTREATED = "PLDA on whole recordings"
MAPPING = "Mapping by duration"
MODIFIED_PRIOR = "Modified prior"


def treatments(
    rank: int | None, mapped_seconds: Sequence[float], min_long_seconds: float
) -> dict[str, RecipeTable]:
    """The [backend] table of each: as published, and with every covariance shrunk."""
    tables: dict[str, RecipeTable] = {
        "Cosine": {"transforms": [{"kind": "centre"}], "scorer": {"kind": "cosine"}}
    }
    for suffix, shrinkage in (("", 0.0), (", shrunk", SHRINKAGE)):
        shrunk = {"shrinkage": shrinkage}
        lw: RecipeTable = {"kind": "lw", "iterations": 2, **shrunk}
        plda: RecipeTable = {"kind": "plda", "rank": rank, **shrunk}
        mapping: RecipeTable = {"kind": "mapping", "min_long_seconds": min_long_seconds, **shrunk}
        on_long = [lw | {"fit_on": "long"}, plda | {"fit_on": "long"}]
        prior: list[RecipeTable] = [{"kind": "whiten", **shrunk}, {"kind": "length_norm"}]
        chains: dict[str, Sequence[RecipeTable]] = {
            UNTREATED: on_long,
            "PLDA on mixed durations": [lw, plda | {"fit_on": "all"}],
            MAPPING: [mapping | {"durations": list(mapped_seconds)}, *on_long],
            "Mixed mapping": [mapping, *on_long],
            MODIFIED_PRIOR: [*prior, plda | {"kind": "modified_prior"}],
            f"{MODIFIED_PRIOR}, exact": [
                *prior,
                plda | {"kind": "modified_prior", "scoring": "exact"},
            ],
        }
        for name, (*transforms, scorer) in chains.items():
            tables[name + suffix] = {"transforms": transforms, "scorer": scorer}
    return tables


def compare(
    design: Design, tables: dict[str, RecipeTable], train: Vectors, test: Vectors, gaps: Gaps
) -> Comparison:
    """Whole recordings enrol and cuts test. The ranking is by the EER of all cuts pooled."""
    columns, both_cut = {}, []
    for seconds in design.ben_kheder.training.cuts.seconds:
        with gaps.noting(f"Comparison, tests of {duration_name(seconds)}"):
            columns[duration_name(seconds)] = Trials.test_cut(test, seconds, design)
            with gaps.noting(f"Comparison, enrolments of {duration_name(seconds)}"):
                both_cut.append(Trials.both_cut(test, seconds, design))
    if not columns:
        raise InputError("EVAL gives no trials at any of the durations; choose shorter ones")
    pooled = Trials.pooled(list(columns.values()))
    eers, fitted = {}, _Fitter(train)
    for name, table in track(tables.items(), "Comparing treatments", len(tables)):
        with gaps.noting(f"Comparison, {name}"):
            backend = fitted.backend(table)
            scores = {column: trials.scores(backend) for column, trials in columns.items()}
            eers[name] = {column: columns[column].eers(s) for column, s in scores.items()}
            eers[name][ALL_CUTS] = pooled.eers(np.concatenate(list(scores.values())))
            if both_cut:
                short = np.concatenate([trials.scores(backend) for trials in both_cut])
                eers[name][BOTH_CUT] = Trials.pooled(both_cut).eers(short)
    ranked = sorted(eers, key=lambda name: eers[name][ALL_CUTS][0])
    best = eers[ranked[0]][ALL_CUTS]
    return Comparison(
        {name: {c: percentile_interval(e) for c, e in eers[name].items()} for name in ranked},
        {name: percentile_interval(eers[name][ALL_CUTS] - best) for name in ranked},
        _recipe(design, ranked[0], tables[ranked[0]]),
    )


class _Fitter:
    """Fits back ends, once for those that differ only in how they score."""

    def __init__(self, train: Vectors) -> None:
        self.train = train
        self.done: dict[str, Backend] = {}

    def backend(self, table: RecipeTable) -> Backend:
        learning = dict(table["scorer"])
        scoring = {"scoring": learning.pop("scoring")} if "scoring" in learning else {}
        shared = table | {"scorer": learning}
        if (key := repr(shared)) not in self.done:
            self.done[key] = msgspec.convert(shared, Backend).fit(self.train.embeddings)
        backend = self.done[key]
        scorer = msgspec.structs.replace(backend.scorer, **scoring)
        return Backend(transforms=backend.transforms, scorer=scorer)


def _recipe(design: Design, name: str, table: RecipeTable) -> str:
    def inline(stage: RecipeTable) -> str:
        return "{ " + ", ".join(f"{key} = {json.dumps(v)}" for key, v in stage.items()) + " }"

    scorer = dict(table["scorer"])
    if design.quick and "rank" in scorer:
        # The recipe trains at the paper's size, which a quick study's rank would not suit.
        scorer["rank"] = plda_of(Design.of().ben_kheder).rank
    cuts = design.ben_kheder.training.cuts
    lines = [
        f"# {name}: the best treatment in a study. Use it with brevox train --recipe.",
        'extends = "ben-kheder"',
        "",
        "[backend]",
        "transforms = [",
        *(f"    {inline(stage)}," for stage in table["transforms"]),
        "]",
        f"scorer = {inline(scorer)}",
        "",
        "[training]",
        f"cuts = {inline({'seconds': cuts.seconds, 'count': cuts.count})}",
    ]
    return "\n".join(lines) + "\n"
