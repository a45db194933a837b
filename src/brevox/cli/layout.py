"""The layout of score files. It is apart from `options`, which must not import polars."""

from typing import get_args

import click

from brevox.formats.scores import ScoreLayout

layout_option = click.option(
    "--layout",
    type=click.Choice(get_args(ScoreLayout)),
    default="kaldi",
    help="By default `enrol test llr`; or NIST's table, or SdSV's bare column.",
)
