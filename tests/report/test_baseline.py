import numpy as np
import pandas as pd
import pytest

import rxrule
from rxrule.report import text_tables as tables
from rxrule.trial.baseline import MOST_LEVELS, MOST_MARKERS, describe_baseline
from rxrule.trial.markers import CategoricalMarker, NumericMarker
from tests.report.conftest import SPECS


@pytest.mark.parametrize(
    ("name", "column", "groups"), [("three_arms", "arm", ["placebo", "drug", "surgery"]), ("pauc", "ill", [0, 1])]
)
def test_baseline_matches_pandas(trial, fitted, name, column, groups):
    level, smoker, site = fitted(name).card.baseline
    expected = trial.groupby(column)["level"].describe().loc[groups]
    assert level.known == expected["count"].tolist()
    assert level.mean == pytest.approx(expected["mean"].tolist())
    assert level.sd == pytest.approx(expected["std"].tolist())
    assert smoker.counts == {"1": trial.groupby(column)["smoker"].sum().loc[groups].tolist()}
    assert site.counts == pd.crosstab(trial[column], trial["site"]).loc[groups].to_dict("list")


def test_a_group_with_too_few_values_has_no_mean_or_spread():
    markers, values = [NumericMarker(name="share", range=(0, 1))], np.array([[np.nan, 0, 0.5, 0.5, 0.5, 1, 0.7]]).T
    [found] = describe_baseline(markers, values[:-1], np.array([0, 1, 1, 1, 1, 1]))
    assert (found.known, found.mean, found.sd) == ([0, 5], [None, 0.5], [None, pytest.approx(0.125**0.5)])
    [found] = describe_baseline(markers, values, np.array([0, 1, 1, 1, 1, 1, 0]))
    assert (found.known, found.mean, found.sd) == ([1, 5], [None, None], [None, None])


def test_rare_levels_are_pooled_so_that_the_table_still_adds_up(fitted):
    card = fitted("binary").card
    group = np.repeat([0, 1], [arm.patients for arm in card.data.arms.values()])
    marker = CategoricalMarker(name="site", levels=[f"site {code}" for code in range(30)])
    baseline = describe_baseline([marker], np.arange(len(group))[:, None] % 30.0, group)
    _, *rows = tables.baseline(card.model_copy(update={"baseline": baseline})).rows
    assert len(rows) == MOST_LEVELS + 1
    assert sum(int(cell.text) for row in rows for cell in row.cells) == len(group)


def test_among_many_candidates_a_score_describes_the_markers_that_it_uses():
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(80, 2 * MOST_MARKERS))).add_prefix("gene")
    markers, case = list(frame), np.arange(80) % 2
    frame[markers[-1]] += 2 * case
    model = rxrule.fit(frame.assign(case=case), method="auc_boost", outcome="case", markers=markers, evaluation="none")
    assert [row.marker for row in model.card.baseline] == [marker.name for marker in model.card.markers]
    assert model.card.baseline[-1].mean == pytest.approx(frame[markers[-1]].groupby(case).mean().tolist())


def test_a_marker_that_is_coded_1_and_2_is_counted_unless_one_code_is_rare(trial):
    data = trial.query("arm != 'surgery'").reset_index()
    data = data.assign(sex=1 + data["smoker"], rare=1 + (data.index < 4))
    columns = {"sex": {"values": {"1": "man", "2": "woman"}}}
    card = rxrule.fit(data, markers="sex,rare", columns=columns, **SPECS["unevaluated"]).card
    sex, rare = tables.baseline(card).rows
    women = data.groupby("arm")["smoker"].sum()[list(card.data.arms)].tolist()
    assert (sex.label, [int(cell.text) for cell in sex.cells]) == ("sex: woman", women)
    assert not any(cell.numbers for cell in rare.cells)
