"""Draw docs/durations.svg from the clean rows of the table in docs/results.md."""

import argparse
import re
from pathlib import Path

import matplotlib
from matplotlib.figure import Figure

DOCS = Path(__file__).parents[1] / "docs"
SECONDS = (1, 2, 3, 5, 10, 20)
# EER in %, on the same trials; docs/results.md describes both systems.
KALDI = (11.20, 6.58, 5.56, 4.16, 3.20, 2.77)
RESEMBLYZER = (9.92, 5.26, 5.35, 4.26, 3.37, 3.25)
# Mid tones on no background, so that one file serves light and dark pages.
GREY, BLUE, ORANGE = "#777f89", "#2f81f7", "#c9690f"
STYLE = {
    "font.size": 11,
    "svg.fonttype": "none",
    "svg.hashsalt": "brevox",
    "axes.spines.top": False,
    "axes.spines.right": False,
    **dict.fromkeys(
        ["text.color", "axes.labelcolor", "axes.edgecolor", "xtick.color", "ytick.color"], GREY
    ),
}


def brevox_eers(results: str) -> list[float]:
    rows = re.findall(r"^\| clean, (\d+) ?s tests \| ([\d.]+)", results, re.MULTILINE)
    if tuple(int(seconds) for seconds, _ in rows) != SECONDS:
        raise SystemExit(f"results.md needs one row `clean, Ns tests` for each N in {SECONDS}")
    return [float(eer) for _, eer in rows]


def draw(eers: list[float]) -> Figure:
    figure = Figure(figsize=(6.4, 3.2), layout="constrained")
    axes = figure.subplots()
    axes.plot(SECONDS, KALDI, "s--", color=GREY, label="Kaldi i-vectors")
    axes.plot(SECONDS, RESEMBLYZER, "^-.", color=ORANGE, label="Resemblyzer")
    axes.plot(SECONDS, eers, "o-", color=BLUE, linewidth=2.5, label="brevox, embedded model")
    axes.set(xscale="log", xlabel="Test length, seconds", ylabel="Equal error rate, %")
    axes.set_ylim(bottom=0)
    axes.set_xticks(SECONDS, map(str, SECONDS))
    axes.minorticks_off()
    axes.grid(axis="y", color=GREY, alpha=0.25)
    figure.legend(loc="outside upper center", ncols=3, frameon=False, labelcolor="linecolor")
    return figure


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("-o", "--output", type=Path, default=DOCS / "durations.svg")
    output = parser.parse_args().output
    with matplotlib.rc_context(STYLE):
        figure = draw(brevox_eers((DOCS / "results.md").read_text("utf-8")))
        figure.savefig(output, transparent=True, metadata={"Date": None, "Creator": None})


if __name__ == "__main__":
    main()
