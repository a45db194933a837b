"""The joint model: PLDA in which a segment's duration and channel set how much it says."""

import logging
from functools import partial
from itertools import accumulate, pairwise
from typing import ClassVar

import msgspec
import numpy as np
from numpy.typing import ArrayLike

from brevox.backend.base import Scorer, TrainingSet
from brevox.backend.combined import Summed
from brevox.backend.conditions import Conditions
from brevox.backend.inputs import speech_seconds
from brevox.backend.joint_block import JointBlock, Structure, Terms
from brevox.backend.sessions import is_long_version, long_short_pairs
from brevox.core.arrays import as_rows
from brevox.core.embeddings import Qualities
from brevox.core.errors import InputError, NotFitted
from brevox.core.parallel import parallel_map
from brevox.core.stage import Count, Fraction, Positive

log = logging.getLogger(__name__)

_LEAST_PAIRS = 20


class Joint(Scorer, tag="joint", kw_only=True):
    """Centres and length-normalises its vectors itself. joint_block.py has the model.

    Rows whose speaker is the empty text still teach the duration and channel terms.
    """

    learns_from_unlabelled: ClassVar[bool] = True

    shrinkage: Fraction = 0.5
    """At 1, trials with equal qualities are ranked as by the cosine."""
    min_long_seconds: Positive = 6.0
    """The least speech in a long version, lowered if most recordings are shorter."""
    widths: tuple[Count, ...] = ()
    """Of the extractors' vectors, if several stand end to end. Each gets a model of its own."""

    conditions_: Conditions | None = None
    blocks_: list[JointBlock] = msgspec.field(default_factory=list)

    def prepare(
        self,
        vectors: ArrayLike,
        qualities: Qualities | None = None,
        groups: ArrayLike | None = None,
    ) -> Summed:
        if not self.blocks_:
            raise NotFitted("call fit on this Joint before using it")
        rows = as_rows(vectors, "vectors", width=sum(len(block.centre) for block in self.blocks_))
        terms = self.terms(qualities, len(rows))
        parts = zip(self.blocks_, self.columns(rows.shape[1]), strict=True)
        return Summed([block.evidence(rows[:, part], terms).pool(groups) for block, part in parts])

    def _learn(self, data: TrainingSet) -> None:
        seconds, speakers = data.seconds("the joint model"), data.speaker_codes("the joint model")
        assert data.qualities is not None
        longest = is_long_version(data.sessions, seconds, speakers=speakers)
        least = min(self.min_long_seconds, float(np.median(seconds[longest])))
        long, short = long_short_pairs(
            data.sessions, seconds, speakers=speakers, min_long_seconds=least
        )
        if len(short) < _LEAST_PAIRS:
            log.info("the sessions hold too few short cuts to learn duration terms from")
            long, short = long[:0], short[:0]
        self.conditions_ = Conditions.of(data.qualities[short] if len(short) else data.qualities)
        labels = np.where(data.is_labelled, speakers, -1)
        structure = Structure(labels, longest & (seconds >= least), long, short)
        terms = self.terms(data.qualities, len(data))
        learn = partial(JointBlock.learn, terms=terms, rows=structure, shrinkage=self.shrinkage)
        parts = self.columns(data.vectors.shape[1])
        self.blocks_ = list(parallel_map(learn, (data.vectors[:, part] for part in parts)))

    def columns(self, dim: int) -> list[slice]:
        if sum(self.widths or [dim]) != dim:
            raise InputError(f"the widths {list(self.widths)} do not add up to {dim} dimensions")
        return [slice(*edge) for edge in pairwise(accumulate(self.widths or [dim], initial=0))]

    def terms(self, qualities: Qualities | None, count: int) -> Terms:
        """Ramps between knots an octave apart make the terms piecewise linear in log seconds."""
        speech_seconds(qualities, count, "the joint model")
        conditions = self.conditions_
        assert conditions is not None
        assert qualities is not None
        octaves = (
            conditions.log_seconds(qualities) - np.log(conditions.shortest_seconds)
        ) / np.log(2)
        span = np.log2(conditions.longest_seconds / conditions.shortest_seconds)
        ramps = np.clip(octaves[:, None] - np.arange(np.ceil(span)), 0, 1)
        narrow, noisy = conditions.narrowness(qualities), conditions.noisiness(qualities)
        channel = np.column_stack([narrow, noisy, narrow * noisy])
        design = np.column_stack([np.ones(count), ramps, channel, channel * octaves[:, None] / 4])
        return Terms(design, narrow, conditions.shortfall(qualities))
