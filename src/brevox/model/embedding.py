"""From audio to embeddings, with a refusal for whatever holds too little speech."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from brevox.audio import Source, Span, describe
from brevox.calibration.speech_check import SpeechCheck
from brevox.core.arrays import Array
from brevox.core.embeddings import Embeddings, Qualities
from brevox.core.errors import InputError, TooLittleSpeech
from brevox.core.parallel import parallel_map
from brevox.core.progress import track
from brevox.core.segment import Segment, by_file, group_files
from brevox.extractors import IvectorExtractor
from brevox.extractors.pretrained import Pretrained
from brevox.features import Speech
from brevox.features.spectral import FRAME_SECONDS
from brevox.recipe import Recipe

_BATCH_SEGMENTS = 128
_BATCH_FRAMES = 100_000


@dataclass(frozen=True)
class Embedded:
    embeddings: Embeddings | None
    """Of the usable segments, in their order; None if there were none."""
    refusals: dict[str, str]
    """For the id of each other segment, the cause."""


def extract(
    extractors: Sequence[IvectorExtractor | Pretrained], speeches: Sequence[Speech]
) -> Array:
    """Each segment's vectors from all extractors, end to end."""
    return np.hstack(list(parallel_map(lambda extractor: extractor.embed(speeches), extractors)))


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
    analyser, speeches = recipe.analyser, []
    for source in sources:
        pieces = analyser.read(source, [Span(channel=channel)])
        [(_, frames)] = analyser.analyse_pieces(pieces)
        speeches.append(_enough(analyser.speech(frames), describe(source), recipe))
    names = np.array([describe(source) for source in sources])
    return Embeddings(
        extract(recipe.all_extractors, speeches), measure(speeches, recipe.speech_check), names
    )


def embed_segments(recipe: Recipe, segments: Sequence[Segment]) -> Embedded:
    """Decodes each file once, and goes on past unusable segments."""
    check_has_extractor(recipe)
    refusals: dict[int, str] = {}

    def embed_files(files: dict[Path, list[int]]) -> list[Embeddings]:
        done = []
        for batch in _batches(_speeches(recipe, segments, files, refusals)):
            speeches = list(batch.values())
            vectors = extract(recipe.all_extractors, speeches)
            done.append(
                Embeddings(vectors, measure(speeches, recipe.speech_check), np.array(list(batch)))
            )
        return done

    tasks = group_files(by_file(segments))
    results = track(parallel_map(embed_files, tasks), "Embedding", len(tasks))
    parts = [part for result in results for part in result]
    causes = {segments[row].id: refusals[row] for row in sorted(refusals)}
    if not parts:
        return Embedded(None, causes)
    joined = Embeddings.concatenate(parts)
    joined = joined[np.argsort(joined.ids)]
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


def _speeches(
    recipe: Recipe,
    segments: Sequence[Segment],
    files: dict[Path, list[int]],
    refusals: dict[int, str],
) -> Iterator[tuple[int, Speech]]:
    analyser = recipe.analyser
    for rows in files.values():
        spans = [Span.of(segments[row]) for row in rows]
        waiting = set(rows)
        try:
            pieces = analyser.read(segments[rows[0]].source(), spans)
            for span, frames in analyser.analyse_pieces(pieces):
                row = rows[span]
                waiting.remove(row)
                try:
                    yield row, _enough(analyser.speech(frames), segments[row].id, recipe)
                except TooLittleSpeech as error:
                    refusals[row] = str(error)
        except InputError as error:
            refusals.update(dict.fromkeys(waiting, str(error)))


def _batches(speeches: Iterator[tuple[int, Speech]]) -> Iterator[dict[int, Speech]]:
    batch, frames = {}, 0
    for row, speech in speeches:
        batch[row] = speech
        frames += len(speech.frames)
        if len(batch) == _BATCH_SEGMENTS or frames > _BATCH_FRAMES:
            yield batch
            batch, frames = {}, 0
    if batch:
        yield batch


def _enough(speech: Speech, name: str, recipe: Recipe) -> Speech:
    needed, length = recipe.min_speech_seconds, len(speech.frames) * FRAME_SECONDS
    if speech.seconds >= needed:
        return speech
    if speech.seconds == 0 and length > needed:
        raise TooLittleSpeech(
            f"{name}: no speech in {length:.1f} s, only silence or a steady sound; "
            "check the microphone and the channel"
        )
    raise TooLittleSpeech(
        f"{name}: found {speech.seconds:.2f} s of speech, need {needed:.2f} s; "
        "record a longer phrase"
    )


def check_has_extractor(recipe: Recipe) -> None:
    if not recipe.all_extractors:
        raise InputError("this model was trained on embeddings, so give it embeddings, not audio")
