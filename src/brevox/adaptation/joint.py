"""Moving the joint model. Its symbols are those of backend/joint_block.py."""

import msgspec
import numpy as np

from brevox.adaptation.domain import Domain
from brevox.adaptation.moments import credible_shift, widen
from brevox.backend import Joint
from brevox.backend.covariance import Spectrum, discriminants
from brevox.backend.joint_block import JointBlock, Terms
from brevox.backend.transforms import unit_length
from brevox.core.arrays import Array
from brevox.core.embeddings import Embeddings

_PRIOR_SESSIONS = 20
"""With this many sessions that have cuts, the duration terms move half way."""
_RIDGE_SHARE = 0.02
_LEAST_ROOM = 0.05


def move_joint(joint: Joint, vectors: Array, domain: Domain) -> Joint:
    """`vectors` are the domain's, as the scorer sees them."""
    terms = joint.terms(domain.embeddings.qualities, len(vectors))
    parts = zip(joint.blocks_, joint.columns(vectors.shape[1]), strict=True)
    blocks = [_move_block(block, vectors[:, part], terms, domain) for block, part in parts]
    return msgspec.structs.replace(joint, blocks_=blocks)


def carry_along(members: Embeddings, old: Joint, new: Joint) -> Array:
    """The vectors of the old domain's `members`, shifted as m has shifted."""
    design, moved = old.terms(members.qualities, len(members)).design, members.vectors.copy()
    parts = old.columns(moved.shape[1])
    for before, after, part in zip(old.blocks_, new.blocks_, parts, strict=True):
        was, now = (np.linalg.solve(b.projection.T, b.shifts.T).T for b in (before, after))
        centred, shifts = moved[:, part] - before.centre, design @ (now - was)
        points = unit_length(centred)
        # The voice gives way, so that the whole shift survives length normalisation.
        along, room = np.vecdot(points, shifts), 1 - np.vecdot(shifts, shifts)
        kept = np.sqrt(along**2 + np.maximum(room, _LEAST_ROOM)) - along
        lengths = np.linalg.norm(centred, axis=1, keepdims=True)
        moved[:, part] = before.centre + lengths * (kept[:, None] * points + shifts)
    return moved


def _move_block(block: JointBlock, vectors: Array, terms: Terms, domain: Domain) -> JointBlock:
    # The centre stays, because the narrow-band mapping was learned about it.
    residuals = block.centred(vectors, terms)
    block = _move_durations(block, residuals, terms.design, domain)
    block = _move_mean(block, residuals, terms.design, domain)
    return _move_covariances(block, residuals, terms.design, domain)


def _move_durations(
    block: JointBlock, residuals: Array, design: Array, domain: Domain
) -> JointBlock:
    """Regress cuts on their long versions, as training does, about the model's own A and c."""
    sessions = len(np.unique(domain.long))
    if sessions < 2:
        return block
    weight, rows = sessions / (sessions + _PRIOR_SESSIONS), design[domain.short]
    long, short = (
        residuals[side] - residuals[side].mean(axis=0) for side in (domain.long, domain.short)
    )
    ridge = _RIDGE_SHARE * len(rows) * np.eye(rows.shape[1])
    regress = np.linalg.solve(rows.T @ rows + ridge, rows.T)
    # Whatever the cuts of one length share is m's, not noise.
    short -= rows @ (regress @ short)
    energy = np.vecdot(long, long).mean() + 1e-12
    gains = block.gains + weight * regress @ (
        np.vecdot(short - (rows @ block.gains)[:, None] * long, long) / energy
    )
    noise = np.square(short - (rows @ gains)[:, None] * long).mean(axis=1) + 1e-12
    log_noises = block.log_noises + weight * regress @ (np.log(noise) - rows @ block.log_noises)
    return msgspec.structs.replace(block, gains=gains, log_noises=log_noises)


def _move_mean(block: JointBlock, residuals: Array, design: Array, domain: Domain) -> JointBlock:
    """m gains g δ + (1 − g) ε, where g is A over the long versions' A.

    So δ is the shift of long speech, and ε that of speech too short to say anything.
    """
    shares = block.gains / max((design[domain.is_long] @ block.gains).mean(), 1e-3)
    mean = residuals[domain.is_long].mean(axis=0)
    delta = credible_shift(mean, _variances(block, design[domain.is_long]), domain.voices)
    epsilon = delta
    if (sessions := len(np.unique(domain.long))) > 1:
        g = (design[domain.short] @ shares)[:, None]
        errors = residuals[domain.short] - g * residuals[domain.long] - (1 - g) * delta
        steps = (1 - g) * errors / (np.square(1 - g).mean() + 1e-3)
        # Cuts of one session are far from independent.
        count = np.sqrt(sessions * len(steps))
        epsilon = delta + credible_shift(steps.mean(axis=0), steps.var(axis=0), count)
    shifts = block.shifts + np.outer(shares, delta - epsilon)
    shifts[0] += epsilon
    return msgspec.structs.replace(block, shifts=shifts)


def _move_covariances(
    block: JointBlock, residuals: Array, design: Array, domain: Domain
) -> JointBlock:
    """Widen B and S, and return to a basis where S = I and B is diagonal."""
    rows, dim = design[domain.is_long], len(block.between)
    energy = np.square(rows @ block.gains).mean() + 1e-6
    spread = block.recording + np.exp(rows @ block.log_noises).mean() / energy
    points = residuals[domain.is_long] / np.sqrt(energy)
    between, within = widen(np.diag(block.between), spread * np.eye(dim), points, domain.voices)
    ratios, turn = discriminants(between, Spectrum.of(within / spread, "adapted covariance"), dim)
    return msgspec.structs.replace(
        block,
        projection=(block.projection @ turn).astype(np.float32),
        between=np.maximum(ratios, 1e-9),
        shifts=block.shifts @ turn,
    )


def _variances(block: JointBlock, design: Array) -> Array:
    """(dim,) of y − m, on average over the rows of `design`."""
    energy = np.square(design @ block.gains).mean()
    noise = np.exp(design @ block.log_noises).mean()
    return np.asarray(energy * (block.between + block.recording) + noise)
