"""Putting admitted recordings under their names, while other writers may be at work."""

from dataclasses import dataclass, replace
from typing import Literal, TypeAlias, get_args

from brevox.core.errors import InputError
from brevox.model import Model
from brevox.store.access import Access
from brevox.store.admission import Doubts, Proposal, admit
from brevox.store.errors import SpeakerExists, UnknownSpeaker
from brevox.store.names import checked_name
from brevox.store.scoring import Scoring
from brevox.store.tables import Entry, Speaker, Tables

Mode: TypeAlias = Literal["new", "add", "replace"]


@dataclass(frozen=True)
class Enrolled(Speaker):
    """A speaker, as an enrolment left them."""

    warnings: list[str]
    """Of repeated audio, and of doubtful recordings that were forced in."""


def keep(
    access: Access,
    offered: list[Proposal],
    model: Model,
    mode: Mode,
    *,
    doubts: Doubts,
    must_be_known: bool,
) -> list[Enrolled]:
    """The checks run outside the transaction, and again if another writer came between."""
    while True:
        with access.reading(embedded_by=model) as (tables, scoring):
            entries = [entry_for(tables, p.name, mode, must_be_known) for p in offered]
            proposals = [
                replace(proposal, earlier=tables.recordings(entry.id))
                if tables and entry and mode == "add"
                else proposal
                for proposal, entry in zip(offered, entries, strict=True)
            ]
            present = tables.count() if tables and not scoring.basis else 0
        seen = scoring.token
        scoring = (scoring if tables else Scoring(model)).fit_for(present + entries.count(None))
        admitted = admit(scoring, proposals, doubts)
        with access.writing() as tables:
            now = [tables.find(proposal.name) for proposal in proposals]
            if tables.model_token() != seen or now != entries:
                continue
            if scoring.token is None:
                scoring = scoring.written(tables)
            speakers = []
            for proposal, one, entry in zip(proposals, admitted, entries, strict=True):
                speaker = tables.speaker(tables.put(proposal.name, one.content, entry))
                speakers.append(Enrolled(**vars(speaker), warnings=one.warnings))
        if scoring.token != seen:
            access.scoring = scoring
        return speakers


def check_mode(mode: str) -> None:
    if mode not in get_args(Mode):
        raise InputError(f"the mode must be new, add or replace, not {mode!r}")


def find_enrolled(tables: Tables | None, name: str) -> tuple[Tables, Entry]:
    name = checked_name(name)
    if tables and (entry := tables.find(name)):
        return tables, entry
    raise UnknownSpeaker(
        f"nobody is enrolled as {name!r}; check the name, or enrol it as a new one"
    )


def entry_for(tables: Tables | None, name: str, mode: Mode, must_be_known: bool) -> Entry | None:
    if mode != "new" and must_be_known:
        return find_enrolled(tables, name)[1]
    entry = tables.find(name) if tables else None
    if entry and mode == "new":
        raise SpeakerExists(
            f"{name!r} is already enrolled; add to the name (--add), replace it (--replace), "
            "or choose another"
        )
    return entry
