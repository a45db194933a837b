"""CPU time of neural embedding beside sherpa-onnx, and with OpenVINO or int8.

    BREVOX_THREADS=1 OPENBLAS_NUM_THREADS=1 python benchmarks/neural_speed.py SPEECH NETWORK.onnx

SPEECH holds segments.csv. Needs `pip install sherpa-onnx openvino onnx`. Every engine gets the
same decoded segments on one thread, in turns, and keeps its best time for each segment.
"""

import argparse
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np
import openvino
import sherpa_onnx
from onnxruntime import quantization

import brevox
from brevox.audio import Span
from brevox.backend.transforms import unit_length
from brevox.extractors.network import Network
from brevox.formats.manifest import read_segments

RATE = 16000


class Examples(quantization.CalibrationDataReader):
    def __init__(self, name, inputs):
        self.feeds = ({name: features[None]} for features in inputs)

    def get_next(self):
        return next(self.feeds, None)


def sherpa(path):
    config = sherpa_onnx.SpeakerEmbeddingExtractorConfig(model=str(path), num_threads=1)
    extractor = sherpa_onnx.SpeakerEmbeddingExtractor(config)

    def embed(samples):
        stream = extractor.create_stream()
        stream.accept_waveform(RATE, samples)
        stream.input_finished()
        return extractor.compute(stream)

    return embed


def other_runtimes(path, examples):
    settings = {"INFERENCE_NUM_THREADS": 1, "INFERENCE_PRECISION_HINT": "f32"}
    compiled = openvino.Core().compile_model(str(path), "CPU", settings)
    runtimes = {"OpenVINO": lambda features: compiled(features[None])[0]}
    reader = Examples(compiled.input().get_any_name(), examples)
    unsigned = quantization.QuantType.QUInt8
    quantisers = {
        "int8, dynamic": partial(quantization.quantize_dynamic, weight_type=unsigned),
        "int8, static": partial(
            quantization.quantize_static,
            calibration_data_reader=reader,
            activation_type=unsigned,
            per_channel=True,
            op_types_to_quantize=["Conv", "Relu", "Add"],
        ),
    }
    with tempfile.TemporaryDirectory() as folder:
        for name, quantise in quantisers.items():
            output = Path(folder, "int8.onnx")
            quantise(path, output)
            runtimes[name] = Network(output.read_bytes(), name)
    return runtimes


def race(engines, inputs, audio_seconds, rounds):
    """The first engine is the standard for the others."""
    times, vectors = np.full((len(engines), len(inputs)), np.inf), {}
    for _ in range(rounds):
        for column, given in enumerate(inputs):
            for row, engine in enumerate(engines.values()):
                start = time.process_time()
                vectors[row, column] = np.ravel(engine(given))
                times[row, column] = min(times[row, column], time.process_time() - start)
    directions = [
        unit_length(np.array([vectors[row, column] for column in range(len(inputs))]))
        for row in range(len(engines))
    ]
    for name, spent, own in zip(engines, times.sum(axis=1), directions, strict=True):
        cosine = np.vecdot(own, directions[0]).min()
        speed = times[0].sum() / spent
        print(f"| {name} | {1000 * spent / audio_seconds:.1f} | {speed:.2f} | {cosine:.4f} |")


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("speech", type=Path)
    parser.add_argument("network", type=Path)
    parser.add_argument("--seconds", type=float, default=100, help="of audio")
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    model = brevox.load(options.network)
    analyser, pretrained = model.recipe.analyser, model.recipe.pretrained
    segments, clips = read_segments(options.speech / "segments.csv"), []
    for row in np.random.default_rng(0).permutation(len(segments)):
        pieces = analyser.read(segments[row].path, [Span.of(segments[row])])
        clips.append(np.concatenate([piece.samples for piece in pieces]))
        if (seconds := sum(map(len, clips)) / RATE) >= options.seconds:
            break
    columns = analyser.static_columns[pretrained.features_.fbank]
    inputs = [pretrained.features_.finish(analyser.analyse(clip)[:, columns]) for clip in clips]

    print(f"{len(clips)} segments, {seconds:.0f} s")
    print("| Engine | CPU ms per second | Speed | Least cosine to the first |\n|---|--:|--:|--:|")
    whole = {
        "brevox": lambda samples: model.embed((samples, RATE)).vectors,
        "sherpa-onnx": sherpa(options.network),
    }
    race(whole, clips, seconds, options.rounds)
    alone = {"onnxruntime": Network(options.network.read_bytes(), "the network")}
    alone |= other_runtimes(options.network, [features[:300] for features in inputs])
    # OpenVINO returns no embedding when CAM++'s pooling window is longer than its input.
    inputs = [features for features in inputs if len(features) >= 200]
    race(alone, inputs, sum(map(len, inputs)) / 100, options.rounds)


if __name__ == "__main__":
    main()
