import re
from html.parser import HTMLParser

import matplotlib.figure
import numpy as np
import pytest

from brevox.metrics import Interval, cllr
from brevox.metrics.display import DISPLAYS
from brevox.reports.figure import Figure
from brevox.reports.page import Cell, Facts, Notice, Page, Section, Table
from brevox.reports.plots import plot_det, plot_distributions, plot_ece, plot_tippett, plot_trends

SCORES = np.array([-1.0, 1, 2, 4, -4, -3, -2, 0, 3])
LABELS = np.arange(9) < 4


class Parsed(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.attributes, self.texts = [], [], []
        self.feed(html)

    def handle_starttag(self, tag, attrs):
        self.tags.append(tag)
        self.attributes += attrs

    def handle_data(self, data):
        self.texts.append(data.strip())


@pytest.fixture
def axes():
    return matplotlib.figure.Figure().subplots()


def test_users_text_stays_text():
    name = '_<i id="x">$a^$ & 话者 {{ 1 }}'
    figure = Figure.draw(
        lambda axes: plot_det(axes, {name: (SCORES, LABELS), "b": (-SCORES, LABELS)}), name
    )
    blocks = [name, Notice(name), Facts({name: name}), Table(name, [name], [[Cell(name)]]), figure]
    page = Parsed(Page(name, [Section(name, blocks)]).html())
    assert "i" not in page.tags
    assert page.texts.count(name) == 12


def test_a_page_is_repeatable_and_refers_only_to_itself():
    def html():
        figure = Figure.draw(lambda axes: plot_ece(axes, SCORES, LABELS), "ECE")
        return Page("Results", [Section("", [figure, figure])]).html()

    text = html()
    assert text == html()
    attributes = Parsed(text).attributes
    ids = [value for name, value in attributes if name == "id"]
    links = {value for name, value in attributes if name.endswith(("href", "src"))}
    links |= set(re.findall(r"url\((.*?)\)", text))
    assert len(ids) == len(set(ids))
    assert {link for link in links if not link.startswith("data:")} <= {f"#{name}" for name in ids}


def test_cells_show_intervals_in_the_metrics_unit():
    cell = Cell.of(Interval(0.0123, -0.001, 0.02), DISPLAYS["eer"])
    assert (cell.text, cell.note) == ("1.23", "[−0.10, 2.00]")
    assert Cell.of(None, DISPLAYS["r_mc"]).text == "n/a"


def test_det_marks_the_eer_on_normal_deviate_axes(axes):
    plot_det(axes, {"system": (SCORES, LABELS)})
    assert axes.lines[1].get_xydata().tolist() == [[25, 25]]
    assert axes.xaxis.get_transform().transform([50, 2.275]) == pytest.approx([0, -2], abs=1e-3)


def test_tippett_shows_shares_above_each_log10_ratio(axes):
    plot_tippett(axes, SCORES, LABELS, case_llr=np.log(1e5))
    shares = [np.interp(1.5 / np.log(10), *line.get_data()) for line in axes.lines[:2]]
    assert shares == pytest.approx([50, 20])
    assert axes.lines[-1].get_xdata()[0] == pytest.approx(5)
    assert axes.get_xlim()[1] > 5


def test_ece_passes_through_cllr(axes):
    plot_ece(axes, SCORES, LABELS)
    assert np.interp(0, *axes.lines[0].get_data()) == pytest.approx(cllr(SCORES, LABELS))


@pytest.mark.parametrize("scores", [SCORES, np.zeros(9)])
def test_distributions_have_unit_area(axes, scores):
    plot_distributions(axes, scores, LABELS)
    areas = [patch.get_data().values @ np.diff(patch.get_data().edges) for patch in axes.patches]
    assert areas == pytest.approx([1] * 4)


def test_trends_take_plain_values_and_intervals(axes):
    plot_trends(
        axes, [1, 5], {"a": [Interval(0.2, 0.1, 0.4), 0.1]}, xlabel="s", ylabel="%", scale=100
    )
    assert axes.lines[0].get_xydata().tolist() == [[1, 20], [5, 10]]
    assert axes.dataLim.ymax == pytest.approx(40)
