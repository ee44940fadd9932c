"""Every kind of table gives the same model and the same answers."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import rxrule

FORMS = {
    "polars": pl.from_pandas,
    "polars with categories": lambda table: pl.from_pandas(table).cast({pl.String: pl.Categorical}),
    "arrow": pa.Table.from_pandas,
    "record batch": pa.RecordBatch.from_pandas,
    "structured array": lambda table: table.to_records(index=False),
    "array of bytes": lambda table: table.to_records(index=False, column_dtypes={"nodes": "S20", "arm": "U20"}),
    "dict of lists": lambda table: table.to_dict("list"),
    "dict of arrays": lambda table: {name: cells.to_numpy() for name, cells in table.items()},
    "dict of polars columns": lambda table: pl.from_pandas(table).to_dict(),
}


@pytest.mark.parametrize("form", FORMS.values(), ids=FORMS)
def test_a_table_of_any_library_is_read_as_pandas_would_have_it(form, trial, spec, model):
    fitted = rxrule.fit(form(trial), **spec, evaluation="none")
    assert fitted.card.provenance.data_hash == model.card.provenance.data_hash
    pd.testing.assert_frame_equal(model.recommend(form(trial.head())), model.recommend(trial.head()))


def test_a_null_or_a_masked_cell_is_a_gap(trial, model):
    patients = trial.head(2)
    masked = np.ma.array(patients.to_records(index=False).view(np.ndarray))
    masked["age"][1] = np.ma.masked
    expected = model.recommend(patients.assign(age=[patients["age"][0], None]), allow_missing=True)
    for gappy in (masked, pl.from_pandas(patients).with_columns(age=pl.Series([patients["age"][0], None]))):
        pd.testing.assert_frame_equal(model.recommend(gappy, allow_missing=True), expected)


def test_a_series_is_one_patient_and_keeps_its_label(trial, model):
    pd.testing.assert_frame_equal(model.recommend(trial.iloc[7]), model.recommend(trial.iloc[[7]]))
    assert model.answer(trial.iloc[7]) == model.answer(trial.iloc[7][model.card.spec.markers].to_dict())


@pytest.mark.parametrize(
    ("data", "said"),
    [
        (np.ones((3, 4)), "no names"),
        ({"age": [50, 60], "nodes": "positive"}, "differ in length"),
        ({"age": [50, 60], "nodes": ["positive"]}, "differ in length"),
        ({"age": pd.Series([50, 60]), "tumour_mm": pd.Series([20, 30], index=[1, 2])}, "different patients"),
        (pd.Series([50, 60], index=["age", "age"]), "named once"),
        (pl.Series([1, 2]), "not a table"),
        (pl.LazyFrame({"age": [50]}), "collect"),
    ],
)
def test_what_is_not_a_table_is_refused(data, said, model):
    with pytest.raises(rxrule.InputError, match=said):
        model.recommend(data)
