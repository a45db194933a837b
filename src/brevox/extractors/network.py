"""A speaker network in onnxruntime: (frames, bins) in, one vector out."""

import os
from typing import Any

import numpy as np

from brevox.core.arrays import Array
from brevox.core.devices import cached_on_device, current_device
from brevox.core.errors import InputError
from brevox.core.extras import import_extra

_ONLY_FATAL_LOGS = 4
_CUDA = "CUDAExecutionProvider"


class Network:
    """It runs on the current device. Several threads may call one network at once."""

    def __init__(self, onnx: bytes, name: str) -> None:
        self._onnx, self._name = onnx, name
        inputs, outputs = self._session.get_inputs(), self._session.get_outputs()
        if [len(one.shape) for one in inputs] != [3] or len(outputs) != 1:
            raise InputError(
                f"{name} takes {', '.join(f'{one.name} {one.shape}' for one in inputs)} and has "
                f"{len(outputs)} output(s); export it with one input (batch, frames, bins) and "
                "one output, or wrap it in a Python function"
            )
        self._input = inputs[0].name
        self.metadata: dict[str, str] = self._session.get_modelmeta().custom_metadata_map

    def __call__(self, features: Array) -> Array:
        """Always a batch of one, since padding would leak into the network's pooling."""
        session = self._session
        try:
            return np.asarray(session.run(None, {self._input: features[None]})[0])
        except Exception as error:
            frames, bins = features.shape
            raise InputError(
                f"{self._name} refuses {frames} frames of {bins} bins ({_brief(error)}); check "
                "its features, and that it was exported for any number of frames"
            ) from error

    @cached_on_device
    def _session(self) -> Any:
        runtime, device = import_extra("onnxruntime"), current_device()
        options = runtime.SessionOptions()
        # A segment to each core is faster than shared segments, and the same on any number of them.
        options.intra_op_num_threads = 1
        options.log_severity_level = _ONLY_FATAL_LOGS
        # Plans of memory are kept for each length, and lengths hardly ever repeat.
        options.enable_mem_pattern = False
        # A graph can name other files as its weights. Under this "folder" there are none.
        options.add_session_config_entry(
            "session.model_external_initializers_file_folder_path", os.devnull
        )
        provider = (
            _cuda_provider(runtime, device.place) if device.is_gpu else "CPUExecutionProvider"
        )
        try:
            session = runtime.InferenceSession(self._onnx, options, [provider], enable_fallback=0)
        except Exception as error:  # onnxruntime's errors share no narrower base.
            remedy = ", and check CUDA" if device.is_gpu else ""
            raise InputError(
                f"{self._name} cannot be loaded ({_brief(error)}); give an ONNX file that holds "
                f"its own weights{remedy}"
            ) from error
        # When CUDA's libraries do not load, onnxruntime goes on without them.
        if device.is_gpu and _CUDA not in session.get_providers():
            raise InputError(
                "onnxruntime could not start its CUDA provider; install the versions of CUDA and "
                "cuDNN that onnxruntime-gpu needs, or use the device cpu"
            )
        return session


def _cuda_provider(runtime: Any, place: str) -> tuple[str, dict[str, str]]:
    if _CUDA not in runtime.get_available_providers():
        raise InputError(
            "this onnxruntime has no CUDA provider; use the device cpu, or run: "
            "pip uninstall onnxruntime && pip install onnxruntime-gpu"
        )
    # The default search times every convolution again for each new length.
    tuning = {"use_tf32": "0", "cudnn_conv_algo_search": "HEURISTIC"}
    return _CUDA, {"device_id": place.partition(":")[2], **tuning}


def _brief(error: Exception) -> str:
    return " ".join(str(error).rpartition(" : ")[2].split())[:160]
