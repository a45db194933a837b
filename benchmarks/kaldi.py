"""Time brevox beside Kaldi on the same work, and print a Markdown table.

    micromamba create -y -p kaldi -c conda-forge 'kaldi=*=cpu*'
    python benchmarks/kaldi.py --kaldi kaldi --speech SPEECH --cores 1

SPEECH is any folder with about two hours of speech. The run needs 2 GB of temporary files
and an otherwise idle machine.
"""

import os
import platform
import tempfile
from collections.abc import Iterable
from importlib.metadata import version
from pathlib import Path

import click
import numpy as np
from kaldi_races import Race, all_races
from kaldi_tools import Kaldi
from kaldi_workload import Workload
from threadpoolctl import threadpool_limits

METHOD = """\
- Seconds are wall-clock, from one run. Both sides read their input from cached files, and start
  from the same features and the same models.
- Start-up and model loading count on neither side. Kaldi's commands run twice, on the work and
  on one segment a job; the second time is its overhead, and is subtracted. brevox is timed in a
  running process with its model loaded.
- The overhead of Kaldi's M-step is a run told to skip every Gaussian. So minimum divergence and
  the rebuilding of derived terms are free for Kaldi, while brevox pays for both.
- Kaldi runs one job a core, with binary files and no dither, diagnostics, weight projections or
  extractor variance update. For i-vectors it prunes posteriors (20 a frame, at least 0.025);
  brevox keeps all. In the UBM iteration both evaluate every Gaussian.
- Extraction includes aligning the frames. Extractor training starts from stored alignments:
  posteriors for Kaldi, Baum-Welch statistics for brevox."""

FOLDER = click.Path(exists=True, file_okay=False, resolve_path=True, path_type=Path)


def table(races: Iterable[Race]) -> str:
    rows = [
        f"| {race.work} | {race.kaldi.net:.2f} | {race.brevox:.2f} "
        f"| {race.kaldi.net / race.brevox:.1f}× | {race.kaldi.overhead:.2f} | {race.agreement} |"
        for race in races
    ]
    head = "| Work | Kaldi s | brevox s | Speed-up | Kaldi's overhead s, left out | Agreement |"
    return "\n".join([head, "|---|--:|--:|--:|--:|---|", *rows])


@click.command(help=__doc__)
@click.option("--kaldi", type=FOLDER, required=True, help="Kaldi's programs, or the folder above.")
@click.option("--speech", type=FOLDER, required=True, help="Searched for wav, flac and opus.")
@click.option("--cores", type=click.IntRange(1), default=1, show_default=True)
@click.option(
    "--scale",
    type=click.FloatRange(0, min_open=True),
    default=1.0,
    help="Multiplies the data and the Gaussians; 0.02 is a smoke run.",
)
def main(kaldi: Path, speech: Path, cores: int, scale: float) -> None:
    os.environ["BREVOX_THREADS"] = str(cores)
    with tempfile.TemporaryDirectory() as name, threadpool_limits(cores):
        peer = Kaldi(kaldi, Path(name), cores)
        click.echo("Preparing features and models", err=True)
        races = []
        for race in all_races(Workload.prepare(speech, Path(name), scale), peer):
            click.echo(f"Timed {race.work}", err=True)
            races.append(race)
    versions = f"brevox {version('brevox')}, NumPy {np.__version__}"
    click.echo(f"{versions}, {cores} core(s) of {platform.machine()}\n\n{table(races)}\n\n{METHOD}")


if __name__ == "__main__":
    main()
