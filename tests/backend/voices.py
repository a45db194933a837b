"""Embeddings from the joint model's own story: shorter cuts keep less of their recording."""

import numpy as np

from brevox.core.embeddings import Embeddings, Qualities

LONG_SECONDS = 30.0


def draw_voices(rng, speakers=60, sessions=3, cuts=4, dim=20, channels=False):
    """Every session's long version, followed by the cuts of 0.25 to 12 s."""
    recordings = speakers * sessions
    voices = rng.normal(size=(speakers, dim)) * np.linspace(1.5, 0.5, dim)
    long = np.repeat(voices, sessions, axis=0) + 0.4 * rng.normal(size=(recordings, dim))
    session = np.arange(recordings * (1 + cuts)) % recordings
    count, is_cut = len(session), np.arange(len(session)) >= recordings
    seconds = np.where(is_cut, np.exp(rng.uniform(np.log(0.25), np.log(12), count)), LONG_SECONDS)
    gain = np.where(is_cut, seconds / (seconds + 1.5), 1)[:, None]
    noise = np.sqrt(gain * (1 - gain)) * rng.normal(size=(count, dim))
    vectors = gain * long[session] + noise + (1 - gain) * np.cos(np.arange(dim))
    qualities = Qualities(seconds)
    if channels:
        is_narrow = is_cut & (rng.random(count) < 0.3)
        snr_db = np.where(is_cut, rng.uniform(0, 50, count), 50)
        vectors[is_narrow] = np.roll(vectors[is_narrow], 1, axis=1)
        vectors += 0.7 * 10 ** (-snr_db[:, None] / 20) * rng.normal(size=vectors.shape)
        qualities = Qualities(seconds, np.where(is_narrow, 3400.0, 7000.0), snr_db)
    names = (session // sessions).astype(str)
    return Embeddings(vectors + 2, qualities, np.arange(count).astype(str), names, session)
