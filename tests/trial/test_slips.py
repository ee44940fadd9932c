import numpy as np
import pandas as pd
import pytest

import rxrule
from rxrule.cohort.reading import read_cohort
from rxrule.errors import InputError
from rxrule.fitting.specs import parse_spec
from rxrule.simulation.scenarios import SCENARIOS
from rxrule.trial.columns import describe_columns
from rxrule.trial.files import load_table
from rxrule.trial.slips import find_wild

SPEC = {"treatment": "arm", "control": 0, "outcome": "died", "outcome_is": "bad", "markers": ["age"]}
QUICK = {"method": "logistic_mle", "evaluation": "none"}


def trial(seed=0, size=200, **changes):
    """`changes` gives a column's first few values."""
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(
        {
            "arm": rng.integers(0, 2, size),
            "died": rng.integers(0, 2, size),
            "age": rng.integers(30, 80, size).astype(float),
            "crp": rng.lognormal(1, 1, size),
            "pressure": rng.normal(140, 15, size),
            "days": rng.uniform(1, 900, size),
            "site": rng.choice(["Bath", "Leeds", "York"], size),
        }
    )
    for name, values in changes.items():
        frame.loc[: len(values) - 1, name] = values
    return frame


def read(frame, **fields):
    return read_cohort(frame, parse_spec(SPEC | fields))


def wild(columns):
    return find_wild(np.sort(np.array(columns, float), axis=1))


@pytest.mark.parametrize(
    ("column", "values", "fields"),
    [
        *(("age", values, {}) for values in ([430], [888] * 4, [888] * 40, [-1], [-1] * 4, [-52], [430, 4300, 1950])),
        ("age", [430], {"markers": ["crp"], "adjust_for": ["age"]}),
        ("pressure", [13500], {"outcome": "pressure"}),
        ("pressure", [13500], {"outcome": "pressure", "outcome_type": "continuous"}),
        ("days", [99999], {"time": "days", "event": 1, "horizon": 365}),
    ],
)
def test_a_slip_is_refused_until_it_is_listed_as_missing_or_vouched_for(column, values, fields):
    frame = trial(**{column: values})
    with pytest.raises(InputError, match=f"has {values[0]} in row 1.*far from") as refusal:
        read(frame, **fields)
    assert (refusal.value.column, refusal.value.row) == (column, 1)
    for answer in ({"missing": {column: values}}, {"columns": {column: {"limits": [-100, 100_000]}}}):
        assert read(frame, **fields | answer).summary.rows == 200
    assert read(frame, **fields, columns={column: {"type": "number"}}).summary.used == 200
    with pytest.raises(InputError, match="far from"):
        read(frame, **fields, columns={column: {"label": "A name vouches for nothing", "unit": "years"}})


def test_a_diagnostic_score_and_a_validation_refuse_a_slip_too():
    with pytest.raises(InputError, match="430 in row 1"):
        rxrule.fit(trial(age=[430]), method="auc_boost", outcome="died", markers=["age", "crp"])
    with pytest.raises(InputError, match="430 in row 1"):
        rxrule.fit(trial(), **SPEC, **QUICK).validate(trial(seed=1, age=[430]))


def test_a_value_outside_the_limits_is_refused_however_near_the_rest():
    with pytest.raises(InputError, match="81 in row 2, outside its `limits`"):
        read(trial(age=[50, 81]), columns={"age": {"limits": [18, 80]}})


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        ({"columns": {"age": {"limits": [80, 18]}}}, "lower first"),
        ({"columns": {"age": {"limits": [0, 1], "type": "category"}}}, "no `limits`"),
        ({"columns": {"age": {"type": "number"}}, "categorical": ["age"]}, "Choose one"),
        ({"columns": {"agee": {"limits": [18, 80]}}}, "not in the data"),
        ({"columns": {"site": {"type": "number"}}, "markers": ["site"]}, "should hold numbers"),
    ],
)
def test_a_declaration_that_makes_no_sense_is_refused(fields, words):
    with pytest.raises(InputError, match=words):
        read(trial(), **fields)


def test_a_declared_type_or_a_pandas_category_settles_how_numbers_are_read():
    frame = trial().assign(centre=np.arange(200) % 3 + 1, rank=np.random.default_rng(1).permutation(200))
    declared = read(frame, markers=["centre"], columns={"centre": {"type": "category"}})
    typed = frame.astype({"centre": "category"})
    assert declared.markers[0].levels == ["1", "2", "3"]
    assert rxrule.fit(typed, **SPEC | {"markers": ["centre"]}, **QUICK).card.markers == declared.markers
    assert describe_columns(typed[["centre"]])[0].type == "categorical"
    for name in ("centre", "rank"):
        assert read(typed, markers=[name], columns={name: {"type": "number"}}).markers[0].type == "numeric"


def test_a_rare_label_that_looks_misspelt_is_named():
    frame = trial(site=["Leds", "Hull"])
    [warning] = [text for text in read(frame, markers=["site"]).warnings if "misspelling" in text]
    assert all(word in warning for word in ('"site"', '"Leds"', '"Leeds"'))
    score = rxrule.fit(frame, method="auc_boost", outcome="died", markers=["site"], evaluation="none")
    assert warning in score.card.warnings


@pytest.mark.parametrize("size", [6, 10, 20, 40, 100, 500])
def test_the_papers_outliers_are_no_slips_at_any_size(size):
    columns = SCENARIOS[2].draw(1000 * size, np.random.default_rng(size))["Y1"].to_numpy().reshape(-1, 1, size)
    assert not any(map(wild, columns))


def test_an_age_is_still_checked_beside_thousands_of_long_tailed_markers():
    rng = np.random.default_rng(0)
    genes = [*rng.standard_t(3, (3000, 200)), *rng.lognormal(0, 2, (3000, 200)).clip(0.1)]
    assert list(wild([trial(age=[430])["age"], *genes])) == [0]


def test_the_units_and_the_order_of_the_rows_make_no_difference():
    ages = trial(age=[430])["age"].to_numpy()
    assert len(wild([ages * 12, ages[::-1] / 1000, ages * 1e30])) == 3


@pytest.mark.parametrize("name", ["epilepsy", "actg175", "rotterdam", "wieand_pancreas", "asah", "nhefs", "colon"])
def test_no_column_of_a_real_trial_is_refused(data_folder, name):
    assert wild(load_table(data_folder / f"{name}.csv").select_dtypes("number").T) == {}
