"""Enrolling, verifying and identifying by name."""

import logging
import threading
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np
import platformdirs

from brevox.audio import Source
from brevox.core.embeddings import Embeddings
from brevox.core.errors import InputError
from brevox.core.files import PathLike
from brevox.formats import model_file
from brevox.model import Model, Verification, load
from brevox.model.comparison import KnownSpeaker, compare_each, prepare_speaker
from brevox.model.verification import Policy, decide
from brevox.store import database
from brevox.store.access import Access
from brevox.store.admission import Doubts, Proposal, check_count
from brevox.store.enrolling import Enrolled, Mode, check_mode, entry_for, find_enrolled, keep
from brevox.store.errors import StoreError
from brevox.store.gallery import Selection
from brevox.store.identification import Identification, identify
from brevox.store.names import checked_name
from brevox.store.records import Voices, pack, unpack
from brevox.store.scoring import Scoring, embed_alike
from brevox.store.tables import Speaker

log = logging.getLogger(__name__)

MOST_CANDIDATES = 1000
_MOST_ROWS = 2**62
_MOST_LOGGED_WARNINGS = 10


class Claim(NamedTuple):
    """That `source` is the voice of the speaker `name`."""

    name: str
    source: Source
    policy: Policy


def default_path() -> Path:
    return platformdirs.user_data_path("brevox", appauthor=False) / "speakers.db"


def open_store(
    path: PathLike | None = None,
    *,
    model: Model | PathLike | None = None,
    must_exist: bool = False,
) -> "SpeakerStore":
    """The store at `path`, or the one in the user's data folder.

    The first enrolment makes the file, with `model` or else the embedded one. From then on the
    store uses its own copy, and refuses a `model` that differs from it.
    """
    if path == ":memory:":
        raise InputError("a store is always a file, never in memory; name a temporary one")
    where = default_path() if path is None else Path(path).expanduser()
    return SpeakerStore(where, None if model is None else _loaded(model), must_exist=must_exist)


class SpeakerStore:
    """Threads may share one, and processes may share its file. Use `open_store` to get one."""

    def __init__(self, path: Path, model: Model | None, *, must_exist: bool) -> None:
        self.path = path.resolve()
        self._access, self._gallery_lock = Access(self.path, model), threading.Lock()
        with database.reading(self.path) as tables:
            if tables is None and must_exist:
                raise StoreError(f"there is no speaker store at {path}; `brevox enrol` makes one")
            kept = self._access.current(tables) if tables and model else None
        if kept and model:
            _check_same_extractor(kept.model, model)
            if model_file.to_bytes(kept.model) != model_file.to_bytes(model):
                raise InputError(
                    f"{path} keeps its own model, which differs from the one given; leave the "
                    "model out, or put it in the store with `brevox speakers set-model`"
                )
        self._model_was_given = model is not None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Drop the voices held in memory. No file stays open between calls."""
        self._access.drop_voices()

    @property
    def model(self) -> Model:
        with self._access.reading() as (_, scoring):
            return scoring.model

    def count(self) -> int:
        with database.reading(self.path) as tables:
            return tables.count() if tables else 0

    def speakers(self, limit: int | None = None, offset: int = 0) -> list[Speaker]:
        """In the order of their names' code points."""
        if offset < 0 or (limit or 0) < 0:
            raise InputError("the limit and the offset cannot be negative")
        with database.reading(self.path) as tables:
            most = _MOST_ROWS if limit is None else min(limit, _MOST_ROWS)
            return tables.speakers(most, min(offset, _MOST_ROWS)) if tables else []

    def speaker(self, name: str) -> Speaker:
        with database.reading(self.path) as tables:
            tables, entry = find_enrolled(tables, name)
            return tables.speaker(entry.id)

    def enrolment(self, name: str) -> Embeddings:
        with database.reading(self.path) as tables:
            tables, entry = find_enrolled(tables, name)
            return unpack(tables.recordings(entry.id))

    def enrol(
        self,
        name: str,
        *sources: Source,
        mode: Mode = "new",
        force: bool = False,
        channel: int | None = None,
    ) -> Enrolled:
        """Keep an embedding of each source under a new name, or add to or replace a known one.

        `force` admits recordings that sound like several people, or unlike speech, and warns.
        """
        name = checked_name(name)
        check_mode(mode)
        check_count(name, len(sources))
        with self._access.reading() as (tables, scoring):
            entry_for(tables, name, mode, must_be_known=True)
        embeddings = scoring.model.embed(*sources, channel=channel)
        proposal = Proposal(name, pack(embeddings), embeddings.ids.tolist())
        doubts: Doubts = "warn" if force else "refuse"
        [kept] = keep(
            self._access, [proposal], scoring.model, mode, doubts=doubts, must_be_known=True
        )
        return kept

    def remove(self, *names: str) -> None:
        """Overwrite all that is kept of these speakers. If one is unknown, none is removed."""
        with database.reading(self.path) as present:
            if not [find_enrolled(present, name) for name in names]:
                return
        with self._access.writing() as tables:
            entries = {find_enrolled(tables, name)[1] for name in names}
            for entry in entries:
                tables.erase(entry.id)
        if scoring := self._access.scoring:
            for entry in entries:
                scoring.recent.forget(entry)

    def prepared(self, name: str) -> tuple[Model, KnownSpeaker]:
        """A speaker as `comparison.compare` takes one, and the model that prepared it."""
        model, [speaker] = self._prepared([name])
        return model, speaker

    def verify(
        self,
        name: str,
        source: Source,
        *,
        prior: float = Policy.prior,
        max_error: float = Policy.max_error,
        max_false_accept: float | None = None,
        channel: int | None = None,
    ) -> Verification:
        """As `Model.verify`, against all the recordings of `name`."""
        claim = Claim(name, source, Policy(prior, max_error, max_false_accept))
        return self.verify_each([claim], channel=channel)[0]

    def verify_each(
        self, claims: Sequence[Claim], *, channel: int | None = None
    ) -> list[Verification]:
        """`verify` of each claim, in less time than one by one. The first bad claim raises."""
        model, speakers = self._prepared([claim.name for claim in claims])
        tests = model.embed(*(claim.source for claim in claims), channel=channel)
        return [
            decide(comparison, model.require_support(), claim.policy, model.name)
            for claim, comparison in zip(claims, compare_each(model, speakers, tests), strict=True)
        ]

    def identify(
        self,
        source: Source | Embeddings,
        *,
        prior: float = Policy.prior,
        max_error: float = Policy.max_error,
        top: int = 5,
        channel: int | None = None,
    ) -> Identification:
        """The `top` likeliest speakers. `prior` is the chance that the speaker is enrolled."""
        policy = Policy(prior, max_error)
        if not 1 <= top <= MOST_CANDIDATES:
            raise InputError(f"ask for 1 to {MOST_CANDIDATES} candidates, not {top}")
        model = self.model
        test = source if isinstance(source, Embeddings) else model.embed(source, channel=channel)
        if len(test) != 1:
            raise InputError(f"identification takes one embedding, not {len(test)}")
        with self._gallery_lock, self._access.reading(embedded_by=model) as (tables, scoring):
            selection = scoring.gallery.select(tables, test, top) if tables else Selection([], 0)
        return identify(scoring.model, selection, test, policy, top)

    def export_speakers(self, path: PathLike, names: Sequence[str] | None = None) -> int:
        """Write these speakers, or all, and the model to an .npz. Returns how many."""
        from brevox.store.exchange import write_export

        if self.path.exists() and Path(path).exists() and self.path.samefile(path):
            raise InputError(f"{path} is the store itself; name another file to write")
        names = [names] if isinstance(names, str) else names
        with self._access.reading() as (tables, scoring):
            if names is None:
                ids = [entry.id for entry in tables.entries()] if tables else []
            else:
                ids = sorted({find_enrolled(tables, name)[1].id for name in names})
            if not (tables and ids):
                raise InputError("there is nobody to export; enrol a speaker first")
            names, recordings = tables.names(ids), [tables.recordings(one) for one in ids]
        voices = Voices.unpack(recordings)
        owners = np.repeat(names, [len(rows) for rows in voices.members])
        write_export(Path(path), replace(voices.embeddings, speakers=owners), scoring.model)
        return len(ids)

    def import_speakers(self, path: PathLike, *, mode: Mode = "new", force: bool = False) -> int:
        """Enrol all the speakers in an export or an embeddings file, or none. Returns how many.

        `mode` says what becomes of names that are taken. A new store takes an export's model.
        """
        from brevox.store.exchange import Offer

        check_mode(mode)
        offer = Offer.read(Path(path))
        with self._access.reading() as (tables, scoring):
            is_adopted = tables is None and not self._model_was_given
        model = offer.model if offer.model and is_adopted else scoring.model
        offer.check_suits(model, force=force)
        doubts: Doubts = "warn" if force else "refuse"
        # A store has already admitted what an export holds under each name.
        if offer.model is not None and mode != "add":
            doubts = "ignore"
        kept = keep(self._access, offer.proposals, model, mode, doubts=doubts, must_be_known=False)
        warnings = [f"{one.name}: {warning}" for one in kept for warning in one.warnings]
        for warning in warnings[:_MOST_LOGGED_WARNINGS]:
            log.warning("Warning: %s", warning)
        if more := warnings[_MOST_LOGGED_WARNINGS:]:
            log.warning("There are %d more such warnings.", len(more))
        return len(kept)

    def replace_model(self, model: Model | PathLike) -> None:
        """Score from now on with another back end or calibration of the same extractor."""
        new = _loaded(model)
        with self._access.reading() as (present, scoring):
            if present is None:
                raise StoreError(
                    f"there is no speaker store at {self.path}, so no model to replace"
                )
        _check_same_extractor(scoring.model, new)
        with self._access.writing() as tables:
            written = Scoring(new).fit_for(tables.count()).written(tables)
        self._access.scoring = written

    def _prepared(self, names: list[str]) -> tuple[Model, list[KnownSpeaker]]:
        with self._access.reading() as (tables, scoring):
            found = [find_enrolled(tables, name) for name in names]
            held = {
                entry: scoring.recent.get(entry) or view.recordings(entry.id)
                for view, entry in found
            }
        speakers = {}
        for entry, speaker in held.items():
            if not isinstance(speaker, KnownSpeaker):
                speaker = prepare_speaker(scoring.model, unpack(speaker))
                scoring.recent.put(entry, speaker)
            speakers[entry] = speaker
        return scoring.model, [speakers[entry] for _, entry in found]


def _loaded(model: Model | PathLike) -> Model:
    loaded = model if isinstance(model, Model) else load(model)
    loaded.require_support()
    return loaded


def _check_same_extractor(kept: Model, other: Model) -> None:
    if not embed_alike(kept, other):
        raise InputError(
            f"the model {other.name} has another extractor than the store's, so it cannot use the "
            "stored embeddings; keep the store's model, or enrol the audio again in a new store"
        )
