"""An extractor that was trained elsewhere: an ONNX network, or any Python function of audio."""

import logging
import threading
from collections.abc import Callable, Sequence
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any, Self, TypeAlias

import msgspec
import numpy as np

from brevox.core.arrays import Array
from brevox.core.errors import InputError
from brevox.core.files import PathLike
from brevox.core.parallel import parallel_map
from brevox.core.stage import Positive, Stage
from brevox.extractors.hub import HUB_MODELS
from brevox.extractors.network import Network
from brevox.extractors.network_features import (
    FAMILIES,
    Family,
    NetworkFeatures,
    features_in_metadata,
    features_of_family,
)
from brevox.extractors.probe import fingerprint_of, probe_signal, same_extractor
from brevox.features import Analyser, EnergyVad, Framing, FrontEnd, RelativeVad, Speech
from brevox.features.spectral import FRAME_SECONDS
from brevox.features.windows import sliding_max

log = logging.getLogger(__name__)

ExtractorSource: TypeAlias = PathLike | Callable[[Array], Any]
"""A hub name, an ONNX file, or a function from mono float32 samples within ±1 to a vector."""

# Networks pool after their strides, and a variance over one frame is NaN.
_LEAST_FRAMES = 25
# Networks are trained with the pauses left in, but not with long silences.
_PAUSE_FRAMES = 200


class Pretrained(Stage, kw_only=True):
    """A model file holds a network whole. It cannot hold a function, only its fingerprint."""

    features: Family | NetworkFeatures | None = None
    """By default, those that the hub's table or the file's metadata names."""
    chunk_seconds: Annotated[float, msgspec.Meta(ge=1)] = 30.0
    """Longer segments go in equal chunks, whose embeddings are averaged."""
    training_seconds: Positive | None = 30.0
    """Training uses this much of each recording's start; None takes all of it."""

    name_: str = ""
    framing_: Framing = msgspec.field(default_factory=Framing)
    features_: NetworkFeatures | None = None
    onnx_: Array | None = None
    """The file's bytes. Both are None for a function."""
    fingerprint_: str = ""

    def opened(
        self, source: ExtractorSource, framing: Framing, stated: str | NetworkFeatures | None = None
    ) -> Self:
        """A copy that runs `source`. A function gets its audio at the rate of `framing`."""
        stated = stated or self.features
        run: Callable[[Array], Any]
        if callable(source):
            name = getattr(source, "__name__", type(source).__name__)
            run, features, onnx = _one_at_a_time(source), None, None
        else:
            name, content = str(source), _onnx_file(source).read_bytes()
            run = Network(content, name)
            features, onnx = _features(run, name, stated), np.frombuffer(content, np.uint8)
            name, framing = Path(name).name, features.framing
        copy = msgspec.structs.replace(
            self, name_=name, framing_=framing, features_=features, onnx_=onnx
        )
        vars(copy)["_run"] = run
        copy.fingerprint_ = copy._probe(run)
        return copy

    def reopened(self, source: ExtractorSource, family: str | None = None) -> Self:
        """A copy that runs `source` in place of the extractor that it must equal."""
        other = self.opened(source, self.framing_, family or self.features_)
        if not same_extractor(self.fingerprint_, other.fingerprint_):
            raise InputError(
                f"the back end was trained for {self.name_}, and {other.name_} embeds differently; "
                "use that extractor, or train a model for this one"
            )
        return other

    def analyser(self, vad: RelativeVad | EnergyVad) -> Analyser:
        wanted = [FrontEnd(static=self.features_.fbank)] if self.features_ else []
        return Analyser(self.framing_, vad, wanted, keeps_samples=not wanted, full_band=True)

    def embed(self, segments: Sequence[Speech]) -> Array:
        return self._embed(self._run, segments)

    def __deepcopy__(self, memo: object) -> Self:
        """Training leaves it as it is, and a copy would lose the function."""
        return self

    @cached_property
    def _run(self) -> Callable[[Array], Any]:
        if self.onnx_ is None:
            raise InputError(
                f"this model embeds audio with the Python function {self.name_}; give it "
                "embeddings, or load it with brevox.load(MODEL, extractor=FUNCTION)"
            )
        network = Network(self.onnx_.tobytes(), self.name_)
        if not same_extractor(self.fingerprint_, self._probe(network)):
            raise InputError(
                f"{self.name_} no longer embeds as it did in training; the model file is damaged, "
                "or onnxruntime is at fault: restore the file, or train again"
            )
        return network

    def _probe(self, run: Callable[[Array], Any]) -> str:
        analyser = self.analyser(RelativeVad())
        frames = analyser.analyse(probe_signal(self.framing_.sample_rate))
        return fingerprint_of(
            self._embed(run, [Speech(analyser, frames, *np.ones((2, len(frames)), bool))])[0]
        )

    def _embed(self, run: Callable[[Array], Any], segments: Sequence[Speech]) -> Array:
        chunks = [self._chunks(speech) for speech in segments]
        tasks = ((s, rows) for s, parts in zip(segments, chunks, strict=True) for rows in parts)
        vectors = list(parallel_map(lambda task: self._vector(run(self._input(*task))), tasks))
        if len({len(vector) for vector in vectors}) > 1:
            raise InputError(f"{self.name_} gives vectors of varying length; pool them over time")
        ends = np.cumsum([len(parts) for parts in chunks])
        return np.array([part.mean(axis=0) for part in np.split(np.array(vectors), ends[:-1])])

    def _chunks(self, speech: Speech) -> list[Array]:
        """The frame numbers of each chunk. Equal chunks leave no tiny remainder."""
        if not speech.is_speech.any():
            raise InputError("a segment without speech has no embedding")
        rows = np.flatnonzero(sliding_max(speech.is_speech, _PAUSE_FRAMES, _PAUSE_FRAMES) > 0)
        rows = np.resize(rows, max(len(rows), _LEAST_FRAMES))
        return np.array_split(rows, -(-len(rows) // round(self.chunk_seconds / FRAME_SECONDS)))

    def _input(self, speech: Speech, rows: Array) -> Array:
        if self.features_ is None:
            return speech.frames[rows, speech.analyser.sample_columns].ravel()
        columns = speech.analyser.static_columns[self.features_.fbank]
        return self.features_.finish(speech.frames[rows, columns])

    def _vector(self, output: Any) -> Array:
        try:
            vector = np.array(np.asarray(output), np.float32).squeeze()
        except (TypeError, ValueError, RuntimeError) as error:
            raise InputError(
                f"{self.name_} returned a {type(output).__name__}; return a NumPy vector"
            ) from error
        if vector.ndim != 1 or len(vector) < 2:
            raise InputError(f"{self.name_} returned the shape {vector.shape}; return one vector")
        if not (np.isfinite(vector).all() and vector.any()):
            raise InputError(
                f"{self.name_} returned a vector that is zero or not finite; if it needs longer "
                "audio, raise `min_speech_seconds` in the recipe"
            )
        return vector


def names_network(name: PathLike) -> bool:
    return name in HUB_MODELS or Path(name).suffix.lower() == ".onnx"


def _onnx_file(source: PathLike) -> Path:
    if isinstance(source, str) and source in HUB_MODELS:
        return HUB_MODELS[source].fetch()
    if not Path(source).is_file():
        raise InputError(f"no extractor {source}; name an ONNX file, or {' or '.join(HUB_MODELS)}")
    return Path(source)


def _features(network: Network, name: str, stated: str | NetworkFeatures | None) -> NetworkFeatures:
    own = features_in_metadata(network.metadata)
    if stated is None and name in HUB_MODELS:
        stated = HUB_MODELS[name].features
    chosen = features_of_family(stated) if isinstance(stated, str) else stated or own
    if chosen is None:
        raise InputError(
            f"the metadata of {name} names no features that brevox knows; state them with "
            f"--features {' or '.join(FAMILIES)}, or as `pretrained.features` in a recipe"
        )
    if own is not None and chosen != own:
        log.warning("Using the stated features, though the metadata of %s names others", name)
    return chosen


def _one_at_a_time(function: Callable[[Array], Any]) -> Callable[[Array], Any]:
    """Users' functions need not be safe in threads."""
    lock = threading.Lock()

    def call(samples: Array) -> Any:
        with lock:
            return function(samples)

    return call
