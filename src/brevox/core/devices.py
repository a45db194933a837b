"""Where the array code runs: on NumPy, or on a GPU through PyTorch.

Kernels move their inputs to `current_device()`, compute with its namespace `xp`, and return
NumPy arrays. They keep to the array API standard, and to `out=`, which both libraries take.
NumPy is its own namespace, so the usual path imports nothing more.
"""

import re
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from contextvars import ContextVar
from dataclasses import dataclass, field
from functools import cache
from importlib import import_module
from typing import Any, Generic, Literal, NamedTuple, TypeAlias, TypeVar

import numpy as np

from brevox.core.arrays import Array
from brevox.core.errors import BrevoxError, InputError
from brevox.core.extras import import_extra
from brevox.core.parallel import SharedSetting, parallel_map

Item = TypeVar("Item")
Result = TypeVar("Result")

DeviceArray: TypeAlias = Any
"""A NumPy array or a PyTorch tensor."""
Precision: TypeAlias = Literal["float32", "float64"]


@dataclass(frozen=True, eq=False)
class Device:
    xp: Any
    place: str
    """What `xp` takes as `device=`."""
    _lock: AbstractContextManager[object] = field(default_factory=threading.RLock)

    @property
    def is_gpu(self) -> bool:
        return self.place != "cpu"

    def put(self, array: DeviceArray, dtype: Precision | None = None) -> DeviceArray:
        """`array` on this device. It is shared, not copied, if it is there already."""
        if self.xp is np:
            return np.asarray(to_numpy(array), dtype)
        if isinstance(array, np.ndarray):
            # PyTorch takes neither read-only memory nor negative strides.
            array = array if array.flags.writeable and min(array.strides) > 0 else array.copy()
        moved = self.xp.asarray(array, device=self.place)
        return self.xp.astype(moved, getattr(self.xp, dtype), copy=False) if dtype else moved

    def empty(self, shape: tuple[int, ...], dtype: Precision = "float32") -> DeviceArray:
        return self.xp.empty(shape, dtype=getattr(self.xp, dtype), device=self.place)

    def zeros(self, shape: tuple[int, ...], dtype: Precision = "float32") -> DeviceArray:
        return self.xp.zeros(shape, dtype=getattr(self.xp, dtype), device=self.place)

    def turn(self) -> AbstractContextManager[object]:
        """Threads take turns on a GPU, so its memory holds the blocks of only one of them."""
        return nullcontext() if self.xp is np else self._lock

    def map(self, function: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
        """On every core for NumPy. PyTorch spreads each operation by itself."""

        def in_turn(item: Item) -> Result:
            with self.turn():
                return function(item)

        return parallel_map(function, items) if self.xp is np else map(in_turn, items)


CPU = Device(np, "cpu")
_current: ContextVar[Device] = ContextVar("device", default=CPU)


def current_device() -> Device:
    return _current.get()


@contextmanager
def use_device(name: str) -> Iterator[None]:
    """Train, embed and score on "cpu", "cuda" or "cuda:N" within this block.

    "torch-cpu" runs the GPU's code without a GPU. Models hold NumPy arrays either way.
    """
    device = _open(name)
    token = _current.set(device)
    try:
        if device is CPU:
            yield
        else:
            with _full_precision, _explaining_full_memory(name):
                yield
    finally:
        _current.reset(token)


def namespace(array: DeviceArray) -> Any:
    if isinstance(array, np.ndarray):
        return np
    return import_module("array_api_compat").array_namespace(array)


def to_numpy(array: DeviceArray) -> Array:
    """From a tensor, a sparse array, or an array."""
    if hasattr(array, "cpu"):
        return np.asarray(array.cpu().numpy())
    return np.asarray(array.toarray() if hasattr(array, "toarray") else array)


def frames_of(signal: DeviceArray, length: int, shift: int) -> DeviceArray:
    """Overlapping windows on a contiguous signal, for which the standard has no function."""
    if isinstance(signal, np.ndarray):
        count, step = (len(signal) - length) // shift + 1, signal.strides[0]
        return np.ndarray((count, length), signal.dtype, signal, strides=(shift * step, step))
    return signal.unfold(0, length, shift)


class Size(NamedTuple):
    """Of a block of work: one that fits a core's cache, and one that fills a GPU."""

    cpu: int
    gpu: int

    @property
    def now(self) -> int:
        return self.gpu if current_device().is_gpu else self.cpu


class cached_on_device(Generic[Result]):
    """Like `functools.cached_property`, with one value for each device, built only once."""

    def __init__(self, build: Callable[[Any], Result]) -> None:
        self._build = build
        self.__doc__ = build.__doc__

    def __get__(self, owner: object, _: type | None = None) -> Result:
        if owner is None:
            return self  # type: ignore[return-value]
        device, kept = current_device(), vars(owner)
        key = f"{self._build.__name__} on {device.xp.__name__} {device.place}"
        if key not in kept:
            # On a GPU, waiting for any other lock than its own could deadlock.
            lock = kept.setdefault(f"{key} lock", threading.Lock()) if device is CPU else None
            with lock or device.turn():
                if key not in kept:
                    kept[key] = self._build(owner)
        value: Result = kept[key]
        return value


@cache
def _open(name: str) -> Device:
    if name == "cpu":
        return CPU
    if not re.fullmatch(r"torch-cpu|cuda(:[0-9]{1,3})?", name):
        raise InputError(f"no device is called {name!r}; choose cpu, cuda or cuda:N")
    torch, xp = import_extra("torch"), import_extra("array_api_compat.torch")
    if name == "torch-cpu":
        return Device(xp, "cpu")
    if not torch.cuda.is_available():
        raise InputError(
            f"PyTorch {torch.__version__} finds no CUDA GPU; check the driver with nvidia-smi and "
            "install a CUDA build of PyTorch, or use the device cpu"
        )
    index, count = int(name.partition(":")[2] or 0), torch.cuda.device_count()
    if index >= count:
        raise InputError(f"there is no {name}; the last GPU here is cuda:{count - 1}")
    return Device(xp, name) if name == f"cuda:{index}" else _open(f"cuda:{index}")


@contextmanager
def _without_tf32() -> Iterator[None]:
    """A program may have allowed TF32, whose three digits are too few for a likelihood."""
    products = import_module("torch").backends.cuda.matmul
    was_allowed = products.fp32_precision == "tf32"
    products.allow_tf32 = False
    try:
        yield
    finally:
        products.allow_tf32 = was_allowed


_full_precision = SharedSetting(_without_tf32)


@contextmanager
def _explaining_full_memory(name: str) -> Iterator[None]:
    try:
        yield
    except import_module("torch").OutOfMemoryError as error:
        raise BrevoxError(
            f"the device {name} ran out of memory; stop other programs on it, choose fewer "
            "Gaussians or a lower rank, or use the device cpu"
        ) from error
