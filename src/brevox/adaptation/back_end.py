"""Moving a fitted back end to a domain: its centre, its scorer and its cohort."""

import copy
import math
from dataclasses import replace

import msgspec
import numpy as np

from brevox.adaptation.domain import Domain
from brevox.adaptation.joint import carry_along, move_joint
from brevox.adaptation.moments import credible_shift, shift_from, widen
from brevox.backend import Backend, Centre, Joint, KaldiPlda, Lda, Lw, Plda, Whiten
from brevox.backend.covariance import Spectrum, discriminants, loading_of
from brevox.backend.transforms import unit_length
from brevox.core.arrays import Array
from brevox.core.embeddings import Embeddings, Qualities

_VOICES_TO_FILL_COHORT = 80


def shift_back_end(backend: Backend, domain: Domain) -> Backend:
    """A new back end, with the old cohort carried along. Each step sees the last one's output."""
    transforms = copy.deepcopy(backend.transforms)
    moved = msgspec.structs.replace(backend, transforms=transforms, cohort=None)
    offset = _move_centre(moved, domain)
    vectors, scorer = moved.transform(domain.embeddings).vectors, backend.scorer
    if isinstance(scorer, Joint):
        moved.scorer = move_joint(scorer, vectors, domain)
    elif isinstance(scorer, Plda):
        moved.scorer = _move_plda(scorer, vectors, domain.voices)
    elif isinstance(scorer, KaldiPlda):
        moved.scorer = _move_kaldi_plda(scorer, vectors, domain.voices)
    if backend.cohort:
        members = backend.cohort.members
        carried = members.vectors + offset
        if isinstance(scorer, Joint) and isinstance(moved.scorer, Joint) and not moved.transforms:
            carried = carry_along(members, scorer, moved.scorer)
        moved.cohort = msgspec.structs.replace(backend.cohort).fit(
            replace(members, vectors=carried)
        )
    return moved


def join_cohort(backend: Backend, domain: Domain, voices: float) -> Backend:
    """Some of the domain's segments take places in the cohort, in proportion to `voices`."""
    if (cohort := backend.cohort) is None:
        return backend
    places = math.ceil(cohort.size * min(voices / _VOICES_TO_FILL_COHORT, 1))
    new = msgspec.structs.replace(cohort, size=places).fit(domain.with_guessed_speakers()).members
    old = cohort.members[: cohort.size - len(new)]
    given, kept = new.qualities.columns(), old.qualities.columns()
    qualities = Qualities(**{name: np.r_[given[name], kept[name]] for name in given.keys() & kept})
    first, second = (one.ids if one.speakers is None else one.speakers for one in (new, old))
    speakers, ids = np.r_[first, len(first) + second], np.arange(len(qualities))
    members = Embeddings(np.r_[new.vectors, old.vectors], qualities, ids, speakers)
    return msgspec.structs.replace(backend, cohort=msgspec.structs.replace(cohort).fit(members))


def _move_centre(backend: Backend, domain: Domain) -> Array | float:
    """Shift the first stage that centres, in place. Returns the shift if that is the input's."""
    vectors, qualities = domain.embeddings.vectors, domain.embeddings.qualities
    for position, stage in enumerate(backend.transforms):
        if isinstance(stage, Centre | Whiten | Lda | Lw):
            mean = stage.means_[0] if isinstance(stage, Lw) else stage.mean_
            mean += (shift := shift_from(mean, vectors, domain.voices))
            return 0.0 if position else shift
        vectors = stage.transform(vectors, qualities)
    return 0.0


def _move_gaussians(
    between: Array, within: Array, centred: Array, voices: float
) -> tuple[Array, Array, Array]:
    """The shift of the mean, then the new between- and within-speaker covariances."""
    ratios, basis = discriminants(between, Spectrum.of(within, "PLDA's residual"), len(within))
    shift = credible_shift(centred.mean(axis=0) @ basis, 1 + ratios, voices)
    return np.linalg.solve(basis.T, shift), *widen(between, within, centred, voices)


def _move_plda(plda: Plda, vectors: Array, voices: float) -> Plda:
    shift, between, within = _move_gaussians(
        plda.between, plda.within_, vectors - plda.mean_, voices
    )
    return msgspec.structs.replace(
        plda, mean_=plda.mean_ + shift, loading_=loading_of(between), within_=within
    )


def _move_kaldi_plda(plda: KaldiPlda, vectors: Array, voices: float) -> KaldiPlda:
    dim = len(plda.mean_)
    rows = np.sqrt(dim) * unit_length(vectors) if plda.length_norm else vectors
    points = (rows - plda.mean_) @ plda.transform_.T
    shift, between, within = _move_gaussians(np.diag(plda.psi_), np.eye(dim), points, voices)
    psi, turn = discriminants(between, Spectrum.of(within, "adapted covariance"), dim)
    mean = plda.mean_ + np.linalg.lstsq(plda.transform_, shift)[0]
    return msgspec.structs.replace(plda, mean_=mean, transform_=turn.T @ plda.transform_, psi_=psi)
