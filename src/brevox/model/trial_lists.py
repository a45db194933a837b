"""Scores of a trial list, from the audio or the embeddings that it names."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from brevox.core.arrays import Array
from brevox.core.embeddings import Embeddings
from brevox.core.errors import InputError
from brevox.core.segment import Segment
from brevox.extractors.probe import same_extractor
from brevox.formats.enrolments import Enrolments
from brevox.formats.lists import distinct
from brevox.formats.lookup import Lookup, Place
from brevox.formats.trials import Trials
from brevox.model.model import Model


@dataclass(frozen=True)
class ScoredList:
    trials: Trials
    """Those whose segments were all usable, in their order."""
    scores: Array
    refusals: dict[str, str]
    """For the id of each other segment, the cause."""


def score_list(
    model: Model,
    items: Sequence[Segment] | Embeddings,
    trials: Trials,
    enrolments: Enrolments | None = None,
) -> ScoredList:
    """Only what the trials name is embedded, and each segment once."""
    lookup = Lookup.of(items)
    (enrol_names, enrol_at), (test_names, test_at) = distinct(trials.enrol), distinct(trials.test)
    enrol, sizes = lookup.find_models(enrol_names, enrolments)
    test = lookup.find(test_names, has_sides=trials.has_sides)
    places = sorted({*enrol, *test}, key=lambda place: (place.row, str(place.channel)))
    embeddings, rows, refusals = _embed(model, items, places)
    enrol_rows, test_rows = (np.array([rows.get(p, -1) for p in side]) for side in (enrol, test))

    # A model that lacks one of its recordings is not the model that the list asks about.
    starts = np.cumsum(sizes) - sizes
    is_whole = np.minimum.reduceat(enrol_rows, starts) >= 0
    if refusals:
        usable = is_whole[enrol_at] & (test_rows[test_at] >= 0)
        trials, enrol_at, test_at = trials.filter(usable), enrol_at[usable], test_at[usable]
    if embeddings is None or not len(trials):
        return ScoredList(trials, np.empty(0), refusals)
    singles = model.prepare(embeddings)
    if sizes.max() == 1:
        parties, positions = singles, enrol_rows
    else:
        members = np.split(enrol_rows, starts[1:])
        parties = model.prepare(embeddings, [members[k] for k in np.flatnonzero(is_whole)])
        positions = np.cumsum(is_whole) - 1
    scores = model.score(parties, singles, positions[enrol_at], test_rows[test_at])
    return ScoredList(trials, scores, refusals)


def check_extractor(model: Model, fingerprint: str | None, source: object) -> None:
    """Refuse embeddings with another `fingerprint`. An imported back end cannot know its own."""
    is_imported = model.extractor_fingerprint is None and model.support is None
    if not (is_imported or same_extractor(model.extractor_fingerprint, fingerprint)):
        raise InputError(
            f"{source} does not come from this model's extractor; embed the audio with this "
            "model, or train a model on embeddings like these"
        )


def _embed(
    model: Model, items: Sequence[Segment] | Embeddings, places: list[Place]
) -> tuple[Embeddings | None, dict[Place, int], dict[str, str]]:
    """The embeddings, the row of each usable place among them, and the refusals."""
    if isinstance(items, Embeddings):
        rows = {place: row for row, place in enumerate(places)}
        return items[np.array([place.row for place in places])], rows, {}
    segments = [_on_channel(items[place.row], place.channel) for place in places]
    done = model.embed_segments(segments)
    kept = (
        p for p, segment in zip(places, segments, strict=True) if segment.id not in done.refusals
    )
    return done.embeddings, {place: row for row, place in enumerate(kept)}, done.refusals


def _on_channel(segment: Segment, channel: int | None) -> Segment:
    if channel is None:
        return segment
    return replace(segment, id=f"{segment.id}:{'ab'[channel]}", channel=channel)
