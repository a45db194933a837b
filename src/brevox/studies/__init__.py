"""The experiments of both papers on any corpus, and what they say about its short speech."""

from brevox.studies.design import Design
from brevox.studies.results import Results
from brevox.studies.run import run_study

__all__ = ["Design", "Results", "run_study"]
