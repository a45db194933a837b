"""Whether a model from a file can be used: sizes within bounds, and parts that fit each other."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

import numpy as np
from msgspec.structs import replace as changed

from brevox.backend import Backend, Cohort, KaldiPlda, Mapping, Plda
from brevox.backend.joint_block import JointBlock
from brevox.backend.transforms import Affine
from brevox.calibration import Calibrator
from brevox.calibration.channel_trace import ChannelTrace
from brevox.calibration.familiarity import Familiarity
from brevox.calibration.speech_check import SpeechCheck
from brevox.core.arrays import Array
from brevox.core.devices import use_device
from brevox.core.embeddings import Embeddings, Qualities
from brevox.core.errors import BrevoxError, InputError
from brevox.core.stage import UNFITTED, Stage, fields_within
from brevox.extractors import IvectorExtractor
from brevox.features import EnergyVad, Speech
from brevox.model.model import Model
from brevox.model.parties import prepare_parties
from brevox.model.support import Support
from brevox.recipe import Recipe
from brevox.recipe.limits import MOST, check_limits

MOST_DIMENSIONS = 8192
MOST_SUPERVECTOR = 1 << 21
_LARGEST_VALUE = 1e30
_LARGEST_FEATURE = 1e6
_FREE_CELLS, _CELLS_PER_STORED = 1 << 26, 64
_MOST_SPEAKERS = 1 << 24
_HALF_INFINITY = 0x7C00
_FEW_MEMBERS = 4

_AXES: dict[type, dict[str, str]] = {
    Affine: {"mean_": "d", "projection_": "dr"},
    Calibrator: {"coefficients_": "k"},
    ChannelTrace: {"centre_": "d", "axes_": "dr"},
    Familiarity: {"mean_": "d", "variances_": "d", "expected_": "k", "log_spread_": "k"},
    JointBlock: {"centre": "d", "narrow_mapping": "ed", "projection": "dr", "shifts": "kr"},
    KaldiPlda: {"mean_": "d", "transform_": "dd", "psi_": "d"},
    Plda: {"mean_": "d", "loading_": "dr", "within_": "dd"},
    SpeechCheck: {"expected_": "kd", "log_spread_": "kd", "means_": "cd", "precisions_": "cdd"},
}
"""A letter for each axis, where NumPy would stretch an array that does not fit in silence."""


def check_sound(model: Model, where: object) -> None:
    """The checksum notices accidents. This is for files that were made wrong, or on purpose."""
    with _refusing(where, "model", "train"):
        check_limits(model.recipe)
        _check_arrays(model)
        with use_device("cpu"), np.errstate(all="ignore"):
            _try_out(model, _check_extractors(model.recipe))
        if model.support:
            _check_support(model.support)


def check_calibrator(calibrator: Calibrator, where: object) -> None:
    """As `check_sound`, for a calibrator that has a file of its own."""
    with _refusing(where, "calibration", "fit"), np.errstate(all="ignore"):
        _check_axes(calibrator, "calibrator")
        _check_arrays(calibrator)
        sides = Qualities(np.array([0.5, 4, 60]))
        llrs = calibrator.transform([-1, 0, 1], sides, sides[::-1])
        _require(np.isfinite(llrs).all(), "it gives NaN")


@contextmanager
def _refusing(where: object, kind: str, remake: str) -> Iterator[None]:
    try:
        yield
    except (BrevoxError, ValueError, LookupError, ArithmeticError, TypeError, AssertionError) as e:
        cause = str(e) if isinstance(e, BrevoxError) else f"its arrays do not fit each other: {e}"
        raise InputError(
            f"{where} is not a usable {kind} ({cause[:200]}); restore or {remake} it again"
        ) from e


def _require(holds: object, problem: str) -> None:
    if not holds:
        raise InputError(problem)


def _check_arrays(whole: Model | Calibrator) -> None:
    for place, name, value in fields_within(whole):
        for stage in value if isinstance(value, list) else [value]:
            if isinstance(stage, Stage):
                _check_axes(stage, place)
        if isinstance(value, Plda):
            _require(value.loading_.size <= value.within_.size, f"`{place}` has too high a rank")
        if not isinstance(value, np.ndarray):
            continue
        _require(value.dtype.kind in "fiub" and _is_finite(value), f"`{place}` is not finite")
        widest = max(value.shape[1:], default=0)
        _require(widest <= MOST_DIMENSIONS, f"`{place}` has over {MOST_DIMENSIONS} columns")
        if name in ("variances_", "between"):
            _require((value > 0).all(), f"`{place}` is not positive")


def _check_axes(stage: Stage, place: str) -> None:
    sizes: dict[str, int] = {}
    table = next((axes for kind, axes in _AXES.items() if isinstance(stage, kind)), {})
    for name, axes in table.items():
        if (array := getattr(stage, name)) is None or array is UNFITTED:
            continue
        sides = zip(axes, array.shape, strict=False)
        fits = array.ndim == len(axes) and all(sizes.setdefault(a, n) == n for a, n in sides)
        _require(fits, f"`{place}.{name}` has shape {array.shape}, unlike the arrays beside it")


def _is_finite(array: Array) -> bool:
    if array.dtype != np.float16:
        return _largest(array) < _LARGEST_VALUE
    # Most of a model is in half precision, which NumPy compares 20 times as slowly as integers.
    positive, negative = array.view(np.int16).max(initial=0), array.view(np.uint16).max(initial=0)
    return bool(positive < _HALF_INFINITY and negative < _HALF_INFINITY + 0x8000)


def _largest(array: Array) -> float:
    return max(float(array.max(initial=0)), -float(array.min(initial=0)))


def _check_extractors(recipe: Recipe) -> int | None:
    """The width of the embeddings, if its own extractors make them."""
    if not recipe.all_extractors:
        return None
    analyser = replace(recipe.analyser, vad=EnergyVad(proportion=0))
    noise = np.sin(np.arange(recipe.framing.sample_rate // 8) ** 2)
    speech = analyser.speech(analyser.analyse(noise))
    if recipe.speech_check:
        weights = recipe.speech_check.transform([speech], speech.qualities())
        _require(np.isfinite(weights).all(), "its speech check gives no number")
    if recipe.pretrained:
        return None
    derived = stored = 0
    for number, extractor in enumerate(recipe.extractors):
        if not isinstance(extractor, IvectorExtractor):
            continue
        _check_extractor(extractor, speech, f"extractors[{number}]")
        loadings = extractor.total_variability.loadings_
        derived += len(loadings) * extractor.total_variability.rank**2 // 2
        stored += loadings.size
    _require(
        derived <= max(_FREE_CELLS, _CELLS_PER_STORED * stored),
        "its ranks are too high for so few features",
    )
    return sum(extractor.dimensions for extractor in recipe.extractors)


def _check_extractor(extractor: IvectorExtractor, speech: Speech, place: str) -> None:
    ubm, observation = extractor.ubm, extractor.observation
    widths = [speech.features(front_end).shape[1] for front_end in extractor.front_ends]
    count, aligned, observed = len(ubm.weights_), widths[0], widths[-1]
    _require(0 < count <= MOST["components"], f"`{place}` has {count} Gaussians")
    _require(count * max(widths) <= MOST_SUPERVECTOR, f"`{place}` has too long a supervector")
    variability = extractor.total_variability
    expected: dict[str, tuple[Array, tuple[int, ...]]] = {
        "ubm.weights_": (ubm.weights_, (count,)),
        "ubm.means_": (ubm.means_, (count, aligned)),
        "ubm.variances_": (ubm.variances_, (count, aligned)),
        "total_variability.loadings_": (variability.loadings_, (count, observed, variability.rank)),
    }
    if observation:
        expected["observation.means_"] = observation.means_, (count, observed)
        expected["observation.whiteners_"] = observation.whiteners_, (count, observed, observed)
    if residual := extractor.residual:
        expected["residual.axes_"] = residual.axes_, (count, observed, residual.directions)
    for name, (array, shape) in expected.items():
        _require(array.shape == shape, f"`{place}.{name}` has shape {array.shape}, not {shape}")
        is_modest = array.dtype == np.float16 or _largest(array) < _LARGEST_FEATURE**2
        _require(array.dtype.kind == "f" and is_modest, f"`{place}.{name}` is out of range")
    _require(
        (ubm.weights_ > 0).all() and ubm.variances_.min() > _LARGEST_FEATURE**-2,
        f"`{place}.ubm` has weights or variances that are not positive",
    )


def _try_out(model: Model, width: int | None) -> None:
    """Score a few made-up embeddings."""
    backend = model.recipe.backend
    width = width or (model.dimensions if model.support else _input_width(backend))
    _require(0 < width <= MOST_DIMENSIONS, f"it has {width} dimensions")
    if residual := backend.residual:
        _require(0 < residual.start_ < residual.stop_ == width, "its residual does not fit")
    mapped = (s for one in backend.transforms if isinstance(one, Mapping) for s in one.durations)
    seconds = np.array([0.5, 4, 60, *mapped])
    channels = (np.resize(ends, len(seconds)) for ends in ([3400.0, 8000], [10.0, 40]))
    vectors = np.sin(np.arange(len(seconds) * width) ** 2).reshape(-1, width)
    probes = Embeddings(vectors, Qualities(seconds, *channels), seconds)
    if backend.cohort:
        cohort = _sample_of(backend.cohort, backend.split(probes).vectors.shape[1])
        model = changed(
            model, recipe=changed(model.recipe, backend=changed(backend, cohort=cohort))
        )
    parties = prepare_parties(model.recipe.backend, model.support, probes, None)
    rows = np.arange(len(probes))
    _require(np.isfinite(model.score(parties, parties, rows, rows[::-1])).all(), "it scores NaN")


def _sample_of(cohort: Cohort, width: int) -> Cohort:
    """The whole takes long to prepare."""
    vectors, members, speakers = cohort.vectors_, cohort.qualities_, cohort.speakers_
    assert members is not None
    columns = [*members.columns().values(), *([] if speakers is None else [speakers])]
    shapes = {vectors.shape} | {(*column.shape, width) for column in columns}
    _require(len(shapes) == 1, "its cohort does not fit its embeddings")
    _require(len(vectors) <= MOST["size"], f"its cohort has over {MOST['size']} members")
    _require((members.seconds > 0).all() and cohort.scale_ > 0, "its cohort is out of range")
    few = slice(_FEW_MEMBERS)
    return changed(cohort, vectors_=vectors[few], qualities_=members[few], speakers_=None)


def _input_width(backend: Backend) -> int:
    """Of the first mean or centre that the embeddings meet. Cosines take any."""
    if backend.residual:
        return backend.residual.stop_
    for _, name, value in fields_within([*backend.transforms, backend.scorer]):
        if name == "blocks_":
            return sum(len(block.centre) for block in value)
        if name == "models_" and value:
            return int(value[0].means_.shape[-1] // 2)
        if name in ("mean_", "means_"):
            return int(value.shape[-1])
    return backend.cohort.vectors_.shape[-1] if backend.cohort else 2


def _check_support(support: Support) -> None:
    bounds, trials = support.bounds, support.validation
    _require(-_LARGEST_VALUE < bounds.lowest < 0 < bounds.highest, "its bounds exclude 0")
    shapes = {v.shape for _, _, v in fields_within(trials) if isinstance(v, np.ndarray)}
    _require(
        shapes == {(trials.llrs.size,)} and trials.is_target.dtype == bool,
        "the columns of its validation trials do not fit each other",
    )
    ends = _MOST_SPEAKERS, _MOST_SPEAKERS, len(support.population.groups)
    labels = trials.enrol_speakers, trials.test_speakers, trials.groups
    for column, end in zip(labels, ends, strict=True):
        _require(
            not column.size
            or (column.dtype.kind in "iu" and 0 <= column.min() <= column.max() < end),
            "its validation trials name unknown speakers or groups",
        )
