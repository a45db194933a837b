"""Fuzz one target under caps on time and memory. See README.md."""

import argparse
import logging
import os
import sys
import tempfile
import warnings
from pathlib import Path

import atheris

with atheris.instrument_imports(include=["brevox"]):
    import targets


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("target", choices=targets.SEEDS)
    parser.add_argument("--work", type=Path, default=Path(tempfile.gettempdir(), "brevox-fuzz"))
    parser.add_argument("--seconds", type=int, default=40)
    parser.add_argument("--replay", type=Path)
    options = parser.parse_args()
    folder = (options.work / options.target).absolute()
    for name in ("corpus", "files"):
        (folder / name).mkdir(parents=True, exist_ok=True)
    for number, seed in enumerate(targets.SEEDS[options.target]):
        (folder / "corpus" / f"seed-{number}").write_bytes(seed)
    inputs = options.replay.absolute() if options.replay else folder / "corpus"
    os.chdir(folder / "files")
    logging.disable()
    warnings.simplefilter("ignore")
    caps = [f"-max_total_time={options.seconds}", "-timeout=10", "-rss_limit_mb=2048"]
    output = [f"-artifact_prefix={folder}/", "-print_final_stats=1"]
    atheris.Setup([sys.argv[0], *caps, *output, str(inputs)], getattr(targets, options.target))
    atheris.Fuzz()


if __name__ == "__main__":
    main()
