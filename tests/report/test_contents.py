import io

import matplotlib
import pytest
from matplotlib.text import Text

import rxrule
from rxrule.report import figure_names, figure_svg, figures, summary_html, tables
from tests.report.conftest import SPECS, with_unsupported_patients
from tests.report.test_report import Page, texts_in


def test_every_kind_of_model_has_tables_of_numbers_and_a_summary(fitted, kind):
    model = fitted(kind)
    frames = tables(model)
    assert "baseline" in frames
    for frame in frames.values():
        assert all(dtype.kind in "if" for dtype in frame.dtypes)
        assert frame.columns.is_unique and frame.index.is_unique and frame.attrs["title"]
    page = Page(summary_html(model))
    assert {tag for tag, _ in page.elements} <= {"div", "p", "b", "ul", "li", "small"}
    assert "level, smoker and site?" in page.text or "level, smoker and site tell" in page.text


def test_a_table_holds_the_evaluations_own_numbers_in_the_units_that_it_names(fitted, trial):
    model = fitted("three_arms")
    frames, effect = tables(model), model.evaluation.effect["surgery"]
    row = frames["effect"].loc["Difference (percentage points)"]
    assert [row["surgery"], row["surgery: lower"]] == [100 * effect.difference.estimate, 100 * effect.difference.lower]
    assert frames["effect"].loc["Hazard ratio", "surgery: upper"] == effect.hazard_ratio.upper
    counts = frames["baseline"].loc["site: west"].filter(like="count").tolist()
    assert counts == trial.query("site == 'west'")["arm"].value_counts()[model.arms].tolist()


@pytest.mark.parametrize("name", ["risk", "pauc"])
def test_a_figure_has_the_words_of_the_reports_own(fitted, name):
    model = fitted(name)
    with matplotlib.rc_context({"text.usetex": True}):
        drawn = figures(model)
    assert list(drawn) == figure_names(model.card)
    title, figure = next(iter(drawn.items()))
    figure.savefig(io.BytesIO(), format="png", dpi=150)
    assert set(texts_in(figure_svg(model.card, title))) <= {text.get_text() for text in figure.findobj(Text)}


def test_a_label_is_neither_mathematics_in_a_figure_nor_markup_in_the_summary(trial):
    data = trial.replace({"arm": {"drug": "<i>$x^$"}})
    model = rxrule.fit(data, markers="level", **SPECS["three_arms"])
    figures(model)["gain"].savefig(io.BytesIO(), format="png")
    assert "<i>" not in summary_html(model) and "<i>$x^$" in Page(summary_html(model)).text


def test_a_summary_lists_the_exceptions_to_its_advice():
    text = Page(summary_html(with_unsupported_patients())).text
    assert text.index("with the exceptions below") < text.index("The data cannot support drug for some patients")
