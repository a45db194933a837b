"""Scores of a trial list, from the audio or the embeddings that it names."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from brevox.core.arrays import Array
from brevox.core.cluster import cluster_map
from brevox.core.embeddings import Embeddings
from brevox.core.errors import InputError
from brevox.core.parallel import blocks
from brevox.core.progress import track
from brevox.core.segment import Segment
from brevox.extractors.probe import same_extractor
from brevox.formats.enrolments import Enrolments
from brevox.formats.ids import codes, distinct
from brevox.formats.lookup import Lookup, Place
from brevox.formats.trials import Trials
from brevox.model.cautions import list_cautions
from brevox.model.model import Model
from brevox.model.parties import Parties

log = logging.getLogger(__name__)

LEAST_BLOCK_TRIALS, MOST_BLOCK_TRIALS = 1 << 19, 1 << 22


@dataclass(frozen=True)
class BlockScorer:
    """Scores any block of one list. It can be pickled, and holds nothing of the list's size."""

    model: Model
    enrol: Parties
    test: Parties

    def __call__(self, rows: tuple[Array, Array]) -> Array:
        return self.model.score(self.enrol, self.test, *rows)


@dataclass(frozen=True)
class PreparedList:
    """A list whose segments are embedded, and whose trials are yet to be scored."""

    trials: Trials
    scorer: BlockScorer | None
    """None if no trial can be scored."""
    enrol_rows: Array
    test_rows: Array
    """For the code of each id, its party in `scorer`, or −1 if it is unusable."""
    refusals: dict[str, str]
    """For the id of each unusable segment, the cause."""

    def __len__(self) -> int:
        """The trials whose segments are all usable."""
        return sum(map(len, self._usable())) if self.refusals else len(self.trials)

    def scored_blocks(self) -> Iterator[tuple[Trials, Array]]:
        """The usable trials and their scores, in order."""
        if self.scorer is None:
            return
        scores = cluster_map(self.scorer, map(self._rows, self._usable()))
        scored, count = zip(self._usable(), scores, strict=True), len(self._blocks())
        yield from track(scored, "Scoring", count) if count > 1 else scored

    def _blocks(self) -> list[slice]:
        # Even in a shuffled list, such a block is dense enough to be scored by matrix products.
        dense = len(self.enrol_rows) * len(self.test_rows) // 8
        return blocks(len(self.trials), min(max(dense, LEAST_BLOCK_TRIALS), MOST_BLOCK_TRIALS))

    def _usable(self) -> Iterator[Trials]:
        for block in self._blocks():
            trials = self.trials[block]
            yield trials.filter(np.minimum(*self._rows(trials)) >= 0) if self.refusals else trials

    def _rows(self, trials: Trials) -> tuple[Array, Array]:
        return self.enrol_rows.take(codes(trials.enrol)), self.test_rows.take(codes(trials.test))


def prepare_list(
    model: Model,
    items: Sequence[Segment] | Embeddings,
    trials: Trials,
    enrolments: Enrolments | None = None,
) -> PreparedList:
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
    positions = enrol_rows if sizes.max() == 1 else np.where(is_whole, np.cumsum(is_whole) - 1, -1)
    scorer = None
    if embeddings is not None and is_whole.any():
        parties = singles = model.prepare(embeddings)
        if model.support:
            for caution in list_cautions(singles, model.support):
                log.warning("Warning: %s", caution)
        if sizes.max() > 1:
            members = np.split(enrol_rows, starts[1:])
            parties = model.prepare(embeddings, [members[k] for k in np.flatnonzero(is_whole)])
        scorer = BlockScorer(model, parties, singles)
    return PreparedList(trials, scorer, positions[enrol_at], test_rows[test_at], refusals)


def check_extractor(model: Model, fingerprint: str | None, source: object) -> None:
    """Refuse embeddings with another `fingerprint`. An imported back end cannot know its own."""
    is_imported = model.extractor_fingerprint is None and model.support is None
    if not (is_imported or same_extractor(model.extractor_fingerprint, fingerprint)):
        claim = "come" if fingerprint else "say that it comes"
        raise InputError(
            f"{source} does not {claim} from this model's extractor; embed the audio with this "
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
