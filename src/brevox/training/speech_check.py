"""Teaching the speech check, from cuts of the corpus and of synthetic sounds."""

from functools import partial

import msgspec
import numpy as np

from brevox.audio.degrade import Channel
from brevox.audio.non_speech import draw_non_speech
from brevox.calibration.speech_check import SpeechCheck
from brevox.core.arrays import Array
from brevox.core.embeddings import Qualities
from brevox.core.progress import track
from brevox.core.tasks import spread
from brevox.features import Analyser, Speech
from brevox.recipe import Cuts
from brevox.training.copies import seeded
from brevox.training.corpus import Bundle, Corpus
from brevox.training.cuts import cut_takes, whole_and_cuts
from brevox.training.workspace import fingerprint

_CUTS = whole_and_cuts(Cuts(seconds=(0.4, 1, 2, 4, 9), spread=1.5))
_SOUND_SECONDS = 6
_TAKES_FOR_EACH_SOUND = 3


def train_speech_check(check: SpeechCheck, corpus: Corpus, seed: int) -> SpeechCheck:
    def draw(number: int) -> tuple[Bundle, np.random.Generator]:
        rng = seeded(seed, "speech check", number)
        chosen = rng.integers(len(corpus.takes), size=_TAKES_FOR_EACH_SOUND)
        return corpus.bundle([corpus.takes[i] for i in chosen]), rng

    def train() -> SpeechCheck:
        tasks = [draw(number) for number in range(check.sounds)]
        parts = track(spread(partial(_describe, seed), tasks), "Learning speech", len(tasks))
        textures, qualities, is_other = zip(*(row for part in parts for row in part), strict=True)
        return msgspec.structs.replace(check).fit(
            np.array(textures), Qualities.concatenate(qualities), np.array(is_other)
        )

    name = f"speech-check-{fingerprint(corpus.key, check)}"
    return corpus.workspace.remember(name, SpeechCheck, train)


def _describe(
    seed: int, task: tuple[Bundle, np.random.Generator]
) -> list[tuple[Array, Qualities, bool]]:
    bundle, rng = task
    spoken = (speech for *_, speech in cut_takes(bundle, _CUTS, seed))
    kinds = enumerate([spoken, _other_sound(bundle.analyser, bundle.min_speech_seconds, rng)])
    return [(one.texture(), one.qualities(), bool(kind)) for kind, every in kinds for one in every]


def _other_sound(analyser: Analyser, least: float, rng: np.random.Generator) -> list[Speech]:
    rate = analyser.framing.sample_rate
    samples = draw_non_speech(_SOUND_SECONDS, rate, rng)
    if rng.random() < 0.5:
        samples = Channel.draw(rate, rng).apply(samples, rng, [])
    whole = analyser.speech(analyser.analyse(samples))
    cuts = [analyser.speech(whole.frames[cut]) for cut in _CUTS(whole.is_speech, rng)]
    return [cut for cut in cuts if cut.seconds >= least]
