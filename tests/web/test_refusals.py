"""The form refuses what POST /fit refuses, in its own words, and has a control that answers each refusal."""

import io
import re

import numpy as np
import pandas as pd
import pytest

from tests.web.support import Page, upload

SIZE = 400
SPEC = {"treatment": "arm", "control": "placebo", "outcome": "y", "outcome_is": "bad", "markers": ["age"]}
ANSWERS = {"treatment": "arm", "control.arm": "placebo", "outcome": "y", "outcome_is": "bad", "markers": "age"}
AMOUNT = {"outcome_type": "amount"}
PROGRAMMERS_TEXT = re.compile(r"[`{}\[\]]|“[a-z_]+”|unable to parse")


def trial(**columns):
    rng = np.random.default_rng(0)
    usual = {"arm": rng.choice(["placebo", "drug"], SIZE), "age": rng.normal(60, 10, SIZE).round(1)}
    frame = pd.DataFrame(usual | {"y": rng.normal(140, 15, SIZE).round(1)})
    return frame.assign(**{name: make(frame, rng) for name, make in columns.items()})


def with_value(column, value, rows):
    return lambda frame, _: frame[column].mask(frame.index < rows, value)


def competing(frame, rng):
    dies = rng.random(SIZE) < np.where(frame["arm"] == "drug", 0.6, 0.05)
    return np.where(dies, "death", rng.choice(["relapse", "censored"], SIZE))


TIMES = {"t": lambda _, rng: rng.uniform(1, 3000, SIZE).round()}
TIMED = {"outcome_type": "time", "time": "t", "horizon": "1,826"}
# The file's faults, the form's answers, the same as fields of the spec, and the answers that lift the refusal.
CASES = {
    "a code for unknown": ({"y": with_value("y", -999, 30)}, AMOUNT, {}, {"missing": "y", "missing.y": "-999"}),
    "a small code": (
        {"y": lambda _, rng: rng.choice([0, 1, 2, 3, 4, 9], SIZE)},
        AMOUNT,
        {},
        {"missing": "y", "missing.y": "9"},
    ),
    "few numbers": ({"y": lambda _, rng: rng.integers(0, 3, SIZE)}, AMOUNT, {}, {"amounts.y": "true"}),
    "two codes": (
        {"y": lambda _, rng: rng.integers(1, 3, SIZE)},
        AMOUNT,
        {},
        {"outcome_type": "event", "event.y": "2"},
    ),
    "a wild marker": (
        {"age": with_value("age", 430, 1)},
        AMOUNT,
        {},
        {"columns": "age", "lowest.age": "0", "highest.age": "500"},
    ),
    "whole clinics": (
        {"clinic": lambda frame, _: [f"c{row // 20}" for row in frame.index]}
        | {"arm": lambda frame, _: np.where(frame.index // 20 % 2, "drug", "placebo")},
        AMOUNT,
        {},
        {"cluster": "clinic"},
    ),
    "two rows each": (
        {"id": lambda frame, _: frame.index // 2, "etype": lambda frame, _: frame.index % 2 + 1},
        AMOUNT,
        {},
        {"where": "etype", "where.etype": "2"},
    ),
    "competing deaths": (
        TIMES | {"y": competing},
        TIMED | {"event.y": "relapse", "censored.y": "censored"},
        {"time": "t", "horizon": 1826, "event": "relapse", "censored": "censored"},
        {"competing": "bad"},
    ),
    "no censoring": (
        TIMES | {"y": lambda _, rng: rng.choice(["a", "b"], SIZE)},
        TIMED | {"event.y": ["a", "b"]},
        {"time": "t", "horizon": 1826, "event": ["a", "b"]},
        {"uncensored": "true"},
    ),
    "not randomised": (
        {"arm": lambda frame, rng: np.where(frame["age"] + rng.normal(0, 15, SIZE) > 60, "drug", "placebo")},
        AMOUNT,
        {},
        {"assignment": "estimate"},
    ),
}


@pytest.mark.parametrize(("faults", "answers", "fields", "remedy"), CASES.values(), ids=CASES)
def test_the_form_refuses_what_the_api_refuses_and_can_answer_it(client, faults, answers, fields, remedy):
    path = upload(client, trial(**faults))
    assert client.post("/fit", json=SPEC | fields | {"dataset": path.rpartition("/")[2]}).status_code == 422
    page = Page(client.post(path, data=ANSWERS | answers))
    [(control, message)] = page.errors.items()
    assert page.all("a", href=f"#field-{control}")
    assert not PROGRAMMERS_TEXT.search(message), message
    accepted = client.post(path, data=ANSWERS | answers | remedy)
    assert accepted.url.path.startswith("/ui/models/"), Page(accepted).errors
    client.post(f"{accepted.url.path}/delete")


def test_a_workbook_is_sent_once_and_its_sheets_are_offered(client):
    book, sheets = io.BytesIO(), ["Notes, 2024", "Patients"]
    with pd.ExcelWriter(book) as writer:
        trial().head(9).to_excel(writer, sheet_name=sheets[0], index=False)
        trial().to_excel(writer, sheet_name=sheets[1], index=False)
    before = client.get("/datasets").json()["total"]
    for start in ("/ui/trials", "/ui/models/binary/validate"):
        asked = client.post(start, files={"file": ("book.xlsx", book.getvalue())})
        assert [box["value"] for box in Page(asked).all("input", name="sheet")] == sheets
        assert list(Page(client.post(asked.url.path, data=Page(asked).values)).errors) == ["sheet"]
        form = client.post(asked.url.path, data=Page(asked).values | {"sheet": "Patients"})
        assert form.url.path.startswith(start)
        assert Page(form).all("option", value="age")
    assert client.get("/datasets").json()["total"] == before + 1


def test_a_doubtful_decimal_mark_is_settled_from_the_form_with_its_answers_kept(client):
    counts = np.random.default_rng(1).integers(800, 4000, SIZE)
    text = trial().round().astype({"age": int, "y": int}).assign(age=[f"{n:,}".replace(",", ".") for n in counts])
    form = client.post("/ui/trials", files={"file": ("counts.tsv", text.to_csv(sep="\t", index=False))})
    answers = Page(form).values | ANSWERS | AMOUNT
    assert "“Decimal mark”" in "".join(Page(client.post(form.url.path, data=answers)).errors.values())
    again = Page(client.post(form.url.path, data=answers | {"decimal": ","}))
    assert "was read again" in again.text
    accepted = client.post(again.all("form")[0]["action"], data=again.values)
    assert client.get(accepted.url.path.removeprefix("/ui")).json()["markers"][0]["range"][1] > 3900
