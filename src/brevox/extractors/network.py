"""A speaker network in onnxruntime: (frames, bins) in, one vector out."""

import os

import numpy as np

from brevox.core.arrays import Array
from brevox.core.errors import InputError
from brevox.extractors.neural_extra import import_extra

_ONLY_FATAL_LOGS = 4


class Network:
    """Several threads may call one network at once."""

    def __init__(self, onnx: bytes, name: str) -> None:
        runtime = import_extra("onnxruntime")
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
        self._name = name
        try:
            self._session = runtime.InferenceSession(onnx, options, ["CPUExecutionProvider"])
        except Exception as error:  # onnxruntime's errors share no narrower base.
            raise InputError(
                f"{name} cannot be loaded ({_brief(error)}); give an ONNX file that holds its "
                "own weights"
            ) from error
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
        try:
            return np.asarray(self._session.run(None, {self._input: features[None]})[0])
        except Exception as error:
            frames, bins = features.shape
            raise InputError(
                f"{self._name} refuses {frames} frames of {bins} bins ({_brief(error)}); check "
                "its features, and that it was exported for any number of frames"
            ) from error


def _brief(error: Exception) -> str:
    return " ".join(str(error).rpartition(" : ")[2].split())[:160]
