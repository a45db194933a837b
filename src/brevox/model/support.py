"""What a calibrated model knows about how far its LLRs can be trusted."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from brevox.backend.conditions import Conditions
from brevox.backend.transforms import unit_length
from brevox.calibration.bounds import Bounds
from brevox.calibration.channel_trace import ChannelTrace
from brevox.calibration.distortion import Distortion
from brevox.calibration.familiarity import Familiarity
from brevox.core.arrays import Array
from brevox.core.embeddings import Embeddings, Qualities, Rows
from brevox.core.errors import InputError
from brevox.core.stage import Settings, Stage

_MOST_SCALE, _MOST_NORMALISED_SCALE = 4, 1.5


class Population(Settings, frozen=True, kw_only=True):
    """The speakers that a model was calibrated on."""

    groups: dict[str, int]
    """The speakers in each impostor group, such as each sex; one unnamed group without any."""
    recordings: int
    speech_hours: float
    description: str = ""
    """Where the speech came from, with its credit."""


@dataclass(frozen=True)
class Validation(Rows):
    """A sample of the held-out trials, in narrow number types.

    Extractors and back ends that never saw these speakers scored them. The calibration, with
    its few dozen parameters, was fitted on trials like them.
    """

    llrs: Array
    is_target: Array
    enrol: Qualities
    test: Qualities
    enrol_speakers: Array
    test_speakers: Array
    """Numbers of real speakers; a speed-changed copy has its original's."""
    groups: Array
    """Positions in `Population.groups`."""

    def terms(self, conditions: Conditions) -> Array:
        """(3, 2, trials): the log seconds, narrowness and noisiness of each side."""
        if conditions not in self._terms:
            # Arithmetic on the stored half floats is slow and coarse.
            sides = [
                Qualities(**{name: v.astype(np.float32) for name, v in side.columns().items()})
                for side in (self.enrol, self.test)
            ]
            kinds = conditions.log_seconds, conditions.narrowness, conditions.noisiness
            self._terms[conditions] = np.array([list(map(one, sides)) for one in kinds], np.float32)
        return self._terms[conditions]

    @cached_property
    def wide_llrs(self) -> Array:
        return self.llrs.astype(np.float32)

    @cached_property
    def _terms(self) -> dict[Conditions, Array]:
        return {}


class Support(Stage, kw_only=True):
    bounds: Bounds
    familiarity: Familiarity
    population: Population
    validation: Validation
    distortion: Distortion | None = None
    channel_trace: ChannelTrace | None = None
    """Both exist if training made degraded copies."""
    same_audio_cosine: float = 0.9
    """Hardly any two sessions of one training speaker were more alike than this."""

    def measure(self, embeddings: Embeddings) -> Embeddings:
        """`embeddings` with the qualities that are read from their vectors."""
        found, needed = embeddings.vectors.shape[1], len(self.familiarity.mean_)
        if found != needed:
            raise InputError(f"vectors have {found} dimensions, but {needed} are needed")
        if self.distortion:
            embeddings = self.distortion.transform(embeddings)
        if self.channel_trace:
            embeddings = self.channel_trace.transform(embeddings)
        return self.familiarity.measure(embeddings)

    def check_scale(self, vectors: Array) -> None:
        """Refuse vectors that were normalised otherwise than those in training.

        Shrunk towards the origin, they all look like one speaker, at a familiar distance.
        """
        usual = np.square(self.familiarity.mean_).sum() + self.familiarity.variances_.sum()
        ratios = np.linalg.norm(vectors, axis=1) / np.sqrt(usual)
        if not ratios.size:
            return
        is_normalised = len(ratios) > 2 and ratios.max() < 1.001 * ratios.min()
        most = _MOST_NORMALISED_SCALE if is_normalised else _MOST_SCALE
        if ratios.max() < 1 / most or ratios.min() > most:
            raise InputError(
                f"these vectors are {np.median(ratios):.2g} times as long as those that the model "
                "was trained on; use the same extractor, and normalise lengths in both or neither"
            )

    def is_same_audio(self, first: Array, second: Array) -> Array:
        """(n, m) flags for vectors that share audio, or at least a recording occasion."""
        return np.asarray(self.cosines(first, second) > self.same_audio_cosine)

    def cosines(self, first: Array, second: Array) -> Array:
        """(n, m), about the training mean, and without any residuals."""
        centre = self.familiarity.mean_
        left, right = (unit_length(rows[:, : len(centre)] - centre) for rows in (first, second))
        return np.asarray(left @ right.T)

    def temper(self, llrs: Array, familiarity: Array) -> Array:
        """Calibrated LLRs, bounded and drawn towards zero for unfamiliar audio."""
        return np.asarray(self.bounds.apply(llrs) * familiarity)
