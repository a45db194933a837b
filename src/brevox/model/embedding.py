"""From audio to embeddings, with a refusal for whatever holds too little speech."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import TypeVar

import msgspec
import numpy as np

from brevox.audio import Source, Span, describe
from brevox.backend import Backend, Cosine
from brevox.calibration.speech_check import SpeechCheck
from brevox.core.arrays import Array
from brevox.core.embeddings import Embeddings, Qualities
from brevox.core.errors import InputError, TooLittleSpeech
from brevox.core.file_tasks import FileTask, file_tasks
from brevox.core.parallel import parallel_map
from brevox.core.progress import track
from brevox.core.segment import Segment
from brevox.extractors import Extractor
from brevox.extractors.base import join_vectors
from brevox.extractors.pretrained import Pretrained
from brevox.features import Speech
from brevox.model.hearing import Heard, hear
from brevox.recipe import Recipe

Key = TypeVar("Key")

_BATCH_SEGMENTS = 128
_BATCH_FRAMES = 100_000


@dataclass(frozen=True)
class Embedded:
    embeddings: Embeddings | None
    """Of the usable segments, in their order; None if there were none."""
    refusals: dict[str, str]
    """For the id of each other segment, the cause."""


def extract(extractors: Sequence[Extractor | Pretrained], speeches: Sequence[Speech]) -> Array:
    """Each segment's vectors from all extractors."""
    vectors = parallel_map(lambda extractor: extractor.embed(speeches), extractors)
    return join_vectors(extractors, list(vectors))


def extract_usable(
    extractors: Sequence[Extractor | Pretrained], speeches: dict[Key, Speech]
) -> tuple[dict[Key, Array], dict[Key, str]]:
    """The vectors, and the cause for each segment that has none.

    An extractor that fails on several segments and succeeds on none is itself at fault, and raises.
    """
    causes: dict[Key, str] = {}
    try:
        vectors = dict(zip(speeches, extract(extractors, list(speeches.values())), strict=True))
    except InputError:
        vectors = {}
        for key, speech in speeches.items():
            try:
                [vectors[key]] = extract(extractors, [speech])
            except InputError as error:
                causes[key] = str(error)
        if len(causes) > 1 and not vectors:
            raise
    return vectors, causes


def measure(speeches: Sequence[Speech], check: SpeechCheck | None = None) -> Qualities:
    qualities = Qualities.concatenate([speech.qualities() for speech in speeches])
    return (
        replace(qualities, speechlikeness=check.transform(speeches, qualities))
        if check
        else qualities
    )


def embed_sources(recipe: Recipe, sources: Sequence[Source], channel: int | None) -> Embeddings:
    """One embedding for each source. The first unusable one raises."""
    check_has_extractor(recipe)
    analyser, heard = recipe.analyser, []
    for source in sources:
        [(_, one)] = hear(recipe, analyser, analyser.read(source, [Span(channel=channel)]))
        heard.append(_usable(one, describe(source), recipe))
    short = {row: one for row, one in enumerate(heard) if isinstance(one, Speech)}
    parts = [_numbered(one, row) for row, one in enumerate(heard) if isinstance(one, Embeddings)]
    if speeches := list(short.values()):
        vectors = extract(recipe.all_extractors, speeches)
        qualities = measure(speeches, recipe.speech_check)
        parts.append(Embeddings(vectors, qualities, np.array(list(short))))
    return replace(_in_order(parts), ids=np.array([describe(source) for source in sources]))


def embed_segments(recipe: Recipe, segments: Sequence[Segment]) -> Embedded:
    """Decodes each file once, and goes on past unusable segments."""
    # Processes and clusters are slow to import, and a single trial does without them.
    from brevox.core.tasks import spread

    check_has_extractor(recipe)
    tasks, parts, refusals = file_tasks(segments), [], {}
    embed = partial(_embed_files, _front_half(recipe))
    results = spread(embed, tasks, threads_suffice=recipe.pretrained is not None)
    for some, refused in track(results, "Embedding", len(tasks)):
        parts.extend(some)
        refusals.update(refused)
    causes = {segments[row].id: refusals[row] for row in sorted(refusals)}
    if not parts:
        return Embedded(None, causes)
    joined = _in_order(parts)
    kept = [segments[row] for row in joined.ids]
    speakers = [segment.speaker for segment in kept]
    labelled = Embeddings(
        joined.vectors,
        joined.qualities,
        np.array([segment.id for segment in kept]),
        np.array([speaker or "" for speaker in speakers]) if any(speakers) else None,
        np.array([segment.session for segment in kept]),
    )
    return Embedded(labelled, causes)


def _front_half(recipe: Recipe) -> Recipe:
    """Without the back end, which workers do not need."""
    return msgspec.structs.replace(recipe, backend=Backend(scorer=Cosine()))


def _numbered(embedding: Embeddings, row: int) -> Embeddings:
    return replace(embedding, ids=np.array([row]))


def _in_order(parts: list[Embeddings]) -> Embeddings:
    """Ids are row numbers. `parts` is emptied, so the vectors are never held three times."""
    joined = Embeddings.concatenate(parts)
    parts.clear()
    return joined if (np.diff(joined.ids) > 0).all() else joined[np.argsort(joined.ids)]


def _embed_files(recipe: Recipe, files: FileTask) -> tuple[list[Embeddings], dict[int, str]]:
    """Embeddings whose ids are row numbers, and the cause for each other row."""
    analyser, done = recipe.analyser, []
    refusals: dict[int, str] = {}

    def speeches(file: dict[int, Segment]) -> Iterator[tuple[int, Speech]]:
        rows, waiting = list(file), set(file)
        try:
            pieces = analyser.read(file[rows[0]].source(), [Span.of(one) for one in file.values()])
            for span, heard in hear(recipe, analyser, pieces):
                row = rows[span]
                waiting.remove(row)
                try:
                    usable = _usable(heard, file[row].id, recipe)
                except TooLittleSpeech as error:
                    refusals[row] = str(error)
                    continue
                if isinstance(usable, Speech):
                    yield row, usable
                else:
                    done.append(_numbered(usable, row))
        except InputError as error:
            refusals.update(dict.fromkeys(waiting, str(error)))

    for batch in batches_of(pair for file in files for pair in speeches(file)):
        vectors, causes = extract_usable(recipe.all_extractors, batch)
        refusals.update(causes)
        if rows := list(vectors):
            qualities = measure([batch[row] for row in rows], recipe.speech_check)
            done.append(Embeddings(np.array(list(vectors.values())), qualities, np.array(rows)))
    return done, refusals


def batches_of(speeches: Iterable[tuple[Key, Speech]]) -> Iterator[dict[Key, Speech]]:
    batch, frames = {}, 0
    for row, speech in speeches:
        batch[row] = speech
        frames += len(speech.frames)
        if len(batch) == _BATCH_SEGMENTS or frames > _BATCH_FRAMES:
            yield batch
            batch, frames = {}, 0
    if batch:
        yield batch


def _usable(heard: Heard, name: str, recipe: Recipe) -> Speech | Embeddings:
    seconds, length, needed = heard.speech_seconds, heard.seconds, recipe.min_speech_seconds
    if seconds >= needed:
        return heard.content if isinstance(heard.content, Speech) else heard.content.embed()
    if seconds == 0 and length > needed:
        raise TooLittleSpeech(
            f"{name}: no speech in {length:.1f} s, only silence or a steady sound; "
            "check the microphone and the channel"
        )
    raise TooLittleSpeech(
        f"{name}: found {seconds:.2f} s of speech, need {needed:.2f} s; record a longer phrase"
    )


def check_has_extractor(recipe: Recipe) -> None:
    if not recipe.all_extractors:
        raise InputError("this model was trained on embeddings, so give it embeddings, not audio")
