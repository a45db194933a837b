"""Kaldi's back ends as models, and plain PLDA models as Kaldi's back ends."""

import logging
import shlex
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from brevox.backend import AnyTransform, Backend, Centre, KaldiPlda, Lda, LengthNorm, Lw, Plda
from brevox.backend.kaldi_plda import PldaNorm
from brevox.backend.transforms import Affine
from brevox.calibration import Logistic
from brevox.core.arrays import Array
from brevox.core.errors import InputError
from brevox.core.files import PathLike, together
from brevox.formats.kaldi.objects import PldaFile, read_array, read_plda, write_array, write_plda
from brevox.model.model import Model
from brevox.recipe import Recipe

log = logging.getLogger(__name__)

FILES = PLDA, MEAN, TRANSFORM = "plda", "mean.vec", "transform.mat"

_Step = tuple[Array, Array]
"""(mean, projection) of y = (x − mean) projection."""


def import_kaldi(
    folder: PathLike, *, length_norm: bool = True, plda_norm: PldaNorm = "default"
) -> Model:
    """An uncalibrated model that takes the embeddings of the extractor behind these files."""
    source = Path(folder)
    if not (source / PLDA).is_file():
        raise InputError(f"{source} has no file {PLDA}; name a folder with {', '.join(FILES)}")
    plda = read_plda(source / PLDA)
    scorer = KaldiPlda(
        length_norm=length_norm,
        plda_norm=plda_norm,
        mean_=plda.mean,
        transform_=plda.transform,
        psi_=plda.psi,
    )
    backend = Backend(transforms=_read_transforms(source, len(plda.mean)), scorer=scorer)
    return Model(name=source.resolve().name, recipe=Recipe(backend=backend, calibrator=Logistic()))


def _read_transforms(folder: Path, dim: int) -> list[AnyTransform]:
    mean, matrix = _read_optional(folder / MEAN, 1), _read_optional(folder / TRANSFORM, 2)
    if mean is None and matrix is not None:
        raise InputError(
            f"{folder} has {TRANSFORM} but no {MEAN}; add it, as zeros if none is used"
        )
    if mean is None:
        return []
    rows, columns = (len(mean),) * 2 if matrix is None else matrix.shape
    if rows != dim or columns - len(mean) not in (0, 1):
        found = "missing" if matrix is None else f"{rows} by {columns}"
        raise InputError(
            f"{folder}: {MEAN} has {len(mean)} dimensions and {PLDA} has {dim}, "
            f"but {TRANSFORM} is {found}; use the files of one system"
        )
    if matrix is None:
        return [Centre(mean_=mean)]
    lda = Lda(mean_=mean, projection_=np.ascontiguousarray(matrix[:, : len(mean)].T))
    # An extra column is an offset.
    return [lda, Centre(mean_=-matrix[:, -1])] if columns > len(mean) else [lda]


def _read_optional(path: Path, rank: int) -> Array | None:
    if not path.exists():
        log.warning("There is no %s, so that step is left out", path)
        return None
    array = read_array(path).astype(np.float64)
    if array.ndim != rank or not np.isfinite(array).all():
        kind = "vector" if rank == 1 else "matrix"
        raise InputError(f"{path} must hold a {kind} of finite numbers; it has shape {array.shape}")
    return array


def export_kaldi(model: Model, folder: PathLike, *, text: bool = False) -> str:
    """Write the back end, and return the Kaldi command that gives its uncalibrated scores."""
    backend, target = model.recipe.backend, Path(folder)
    scorer, (before, after) = backend.scorer, _linear_steps(backend.transforms)
    if isinstance(scorer, KaldiPlda) and after is None and not backend.cohort:
        plda = PldaFile(scorer.mean_, scorer.transform_, scorer.psi_)
        length_norm, plda_norm = scorer.length_norm, scorer.plda_norm
    elif isinstance(scorer, Plda) and scorer.__class__ is Plda and not backend.cohort:
        plda, length_norm, plda_norm = _diagonalise(scorer, after), after is not None, "none"
    else:
        raise _not_plain("a cohort" if backend.cohort else f"a {type(scorer).__name__} scorer")
    if target.is_file():
        raise InputError(f"{target} is a file; name a folder to write in")
    mean = before[0][0] if before else np.zeros(len(plda.mean))
    matrix, offset = _compose(before, len(mean))
    with together():
        write_array(target / MEAN, mean, text=text)
        write_array(target / TRANSFORM, np.c_[matrix, offset + matrix @ mean], text=text)
        write_plda(target / PLDA, plda, text=text)
    return _scoring_command(target, length_norm, plda_norm)


def _linear_steps(transforms: Sequence[AnyTransform]) -> tuple[list[_Step], list[_Step] | None]:
    """Those before the length normalisation, and those after it if there is one."""
    runs: list[list[_Step]] = [[]]
    for stage in transforms:
        if isinstance(stage, Centre):
            runs[-1].append((stage.mean_, np.eye(len(stage.mean_))))
        elif isinstance(stage, Affine):
            runs[-1].append((stage.mean_, stage.projection_))
        elif isinstance(stage, LengthNorm):
            runs.append([])
        elif isinstance(stage, Lw):
            for step in zip(stage.means_, stage.whiteners_, strict=True):
                runs[-1].append(step)
                runs.append([])
        else:
            raise _not_plain(f"a {type(stage).__name__} transform")
    if len(runs) > 2:
        raise _not_plain("several length normalisations")
    return runs[0], runs[1] if len(runs) == 2 else None


def _compose(steps: Sequence[_Step], dim: int) -> tuple[Array, Array]:
    """All the steps as y = matrix x + offset."""
    matrix, offset = np.eye(dim), np.zeros(dim)
    for mean, projection in steps:
        matrix, offset = projection.T @ matrix, (offset - mean) @ projection
    return matrix, offset


def _diagonalise(scorer: Plda, after_norm: list[_Step] | None) -> PldaFile:
    """Kaldi's form of the PLDA, which absorbs the steps between it and the normalisation."""
    from scipy.linalg import eigh, null_space

    psi, axes = eigh(scorer.between, scorer.within_)
    steps = [*(after_norm or []), (scorer.mean_, axes[:, ::-1])]
    dim = len(steps[0][0])
    matrix, offset = _compose(steps, dim)
    if after_norm is not None:
        matrix /= np.sqrt(dim)  # Kaldi scales to √D, not to 1.
    # Kaldi's transform is square. Directions without speaker variance add nothing to a score.
    spare = null_space(matrix).T[: dim - len(matrix)]
    return PldaFile(
        np.linalg.lstsq(matrix, -offset)[0],
        np.r_[matrix, spare],
        np.r_[psi[::-1].clip(0), np.zeros(len(spare))],
    )


def _not_plain(what: str) -> InputError:
    return InputError(
        f"this model has {what}, which Kaldi lacks; "
        "only a plain PLDA can be exported, such as `brevox train --recipe plda` makes"
    )


def _scoring_command(folder: Path, length_norm: bool, plda_norm: PldaNorm) -> str:
    plda, mean, transform = (shlex.quote(str(folder / name)) for name in FILES)
    steps = [
        f"ivector-subtract-global-mean {mean} ark:VECTORS.ark ark:-",
        f"transform-vec {transform} ark:- ark:-",
        *(["ivector-normalize-length ark:- ark:-"] if length_norm else []),
    ]
    vectors = shlex.quote(f"ark:{' | '.join(steps)} |")
    option = {
        "default": "--normalize-length=true",
        "simple": "--simple-length-normalization=true",
        "none": "--normalize-length=false",
    }[plda_norm]
    return " \\\n  ".join(
        [f"ivector-plda-scoring {option} {plda}", vectors, vectors, "TRIALS SCORES"]
    )
