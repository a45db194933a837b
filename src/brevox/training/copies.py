"""The altered copies that training makes of one recording."""

import hashlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from brevox.audio.degrade import Channel, change_speed
from brevox.core.arrays import Array
from brevox.recipe.plan import Plan

CLEAN, OWN_CHANNEL = 0, 1
"""Channel numbers. Higher ones name channels that a fold's impostor group shares."""


def seeded(*parts: object) -> np.random.Generator:
    """A generator that depends on nothing but `parts`, so work can run in any order."""
    return np.random.default_rng(list(hashlib.sha256(repr(parts).encode()).digest()))


@dataclass(frozen=True)
class Copier:
    plan: Plan
    rate: int
    babble: Sequence[Array]

    def copies(self, samples: Array, name: str, company: str) -> Iterator[tuple[float, int, Array]]:
        """(speed, channel number, samples). Recordings of one `company` share channels."""
        wanted, seed = self.plan.copies, self.plan.seed
        for speed in dict.fromkeys([1.0, *wanted.speeds]):
            voice = change_speed(samples, speed)
            if speed != 1:
                yield speed, CLEAN, voice
            length = min(len(voice), round(wanted.excerpt_seconds * self.rate))
            numbers = [OWN_CHANNEL] * wanted.degraded + [*range(2, 2 + wanted.shared)]
            for copy, number in enumerate(numbers):
                rng = seeded(seed, name, speed, copy)
                chooser = rng if number == OWN_CHANNEL else seeded(seed, company, speed, number)
                start = rng.integers(len(voice) - length + 1)
                channel = Channel.draw(self.rate, chooser)
                yield speed, number, channel.apply(voice[start:][:length], rng, self.babble)
