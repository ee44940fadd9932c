"""What a file leaves in doubt is stated or refused, and an option settles it through every interface."""

import io

import numpy as np
import pandas as pd
import pytest

import rxrule
from rxrule.errors import InputError
from rxrule.trial.files import load_table, read_table, table_from_rows
from rxrule.trial.notes import notes_of

SPEC = {"treatment": "arm", "control": "none", "outcome": "y", "outcome_is": "bad", "markers": ["count", "site"]}
QUICK = {"method": "logistic_mle", "evaluation": "none"}
OPTIONS = {"encoding": "windows-1250", "delimiter": ":", "decimal": ",", "header_row": 2}


def trial(seed=0, sites=("Łódź", "Kraków")):
    random = np.random.default_rng(seed)
    cells = {
        "y": random.integers(0, 2, 80),
        "count": random.integers(800, 4000, 80),
        "site": random.choice(sites, 80),
    }
    return pd.DataFrame({"arm": ["none", "drug"] * 40, **cells})


def awkward(frame):
    """A file that needs each of the options."""
    grouped = frame.assign(count=[f"{count:,}".replace(",", ".") for count in frame["count"]])
    return ("a:b:c:d\n" + grouped.to_csv(index=False, sep=":")).encode("cp1250")


def test_the_options_work_in_every_python_call(tmp_path):
    first, second = tmp_path / "first", tmp_path / "second"
    first.write_bytes(awkward(trial()))
    second.write_bytes(awkward(trial(1)))
    model, plain = rxrule.fit(first, **SPEC, **QUICK, **OPTIONS), rxrule.fit(trial(), **SPEC, **QUICK)
    assert model.card.provenance.data_hash == plain.card.provenance.data_hash
    assert model.recommend(second, **OPTIONS).equals(plain.recommend(trial(1)))
    assert model.validate(second, **OPTIONS).evaluation == plain.validate(trial(1)).evaluation
    rule = {**SPEC, "score": "count", "cutoff": 2000}
    assert rxrule.evaluate_rule(first, **rule, **OPTIONS).data == rxrule.evaluate_rule(trial(), **rule).data
    assert load_table(first, **OPTIONS)["site"].tolist() == trial()["site"].tolist()


@pytest.mark.parametrize(
    ("option", "value"),
    [
        *(("encoding", name) for name in ("klingon", "zlib", "punycode", "ascii")),
        *(("header_row", row) for row in (0, "two", 9, [1])),
        ("delimiter", ";;"),
        ("decimal", ";"),
        ("separator", ";"),
    ],
)
def test_a_wrong_option_is_refused_by_name(option, value):
    with pytest.raises(InputError) as refusal:
        read_table("x,y\n1,é".encode(), **{option: value})
    assert refusal.value.field == option


def test_another_encoding_is_stated_with_a_common_label_as_it_was_read():
    content = trial().assign(note=["Żółć żółć"] + [""] * 79).to_csv(index=False)
    [warning] = notes_of(read_table(content.encode("cp1250"))).warnings
    assert 'Windows-1252, which gives "£ódŸ", "Kraków". ' in warning
    assert warning in rxrule.fit(read_table(content.encode("cp1250")), **SPEC, **QUICK).card.warnings
    assert not notes_of(read_table(content.encode("utf-8-sig"))).warnings


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
def test_one_accent_far_down_a_file_is_read(encoding):
    assert read_table(("x,y\n" + "1,a\n" * 100_000 + "2,é\n").encode(encoding))["y"].iloc[-1] == "é"


@pytest.mark.parametrize("delimiter", ",;\t|")
def test_points_beside_hundreds_are_in_doubt_until_decimal_is_given(delimiter):
    content = trial().assign(count=["3.737", "961"] * 40).to_csv(index=False, sep=delimiter).encode()
    with pytest.raises(InputError, match=r"3\.737 or 3737") as refusal:
        rxrule.fit(read_table(content), **SPEC, **QUICK)
    assert refusal.value.field == "decimal"
    assert read_table(content, decimal=",")["count"][:2].tolist() == [3737, 961]
    assert read_table(content, decimal=".")["count"][:2].tolist() == [3.737, 961]


def test_a_number_that_contradicts_decimal_is_refused():
    content = trial().assign(count=["3.5", "961"] * 40).to_csv(index=False).encode()
    with pytest.raises(InputError, match="does not have the mark"):
        rxrule.fit(read_table(content, decimal=","), **SPEC, **QUICK)


@pytest.mark.parametrize("cell", ["a" * 140_000, "a, " * 150_000], ids=["letters", "commas"])
def test_a_long_cell_is_read(cell):
    assert read_table(f'x,note\n1,"{cell}."\n2,b'.encode())["note"].tolist() == [f"{cell}.", "b"]


def test_a_few_bytes_cannot_stand_for_a_large_empty_table():
    with pytest.raises(InputError, match="only 2,000 cells"):
        table_from_rows([{f"x{row}": 1} for row in range(2000)])
    with pytest.raises(InputError, match="leave out empty rows"):
        read_table((",".join(f"x{place}" for place in range(2000)) + "\n" * 2000 + "1," * 1999 + "1").encode())


REGIONS = trial(sites=("NA", "EU", "APAC"))


@pytest.mark.parametrize(
    "read",
    [
        lambda: read_table(REGIONS.to_csv(index=False).encode()),
        lambda: read_table(REGIONS.to_parquet()),
        lambda: table_from_rows(REGIONS.to_dict("records")),
    ],
    ids=["CSV", "Parquet", "JSON"],
)
def test_na_in_a_file_is_a_gap_with_a_warning_until_the_spec_says_which_it_is(read):
    def fitted(**fields):
        card = rxrule.fit(read(), **SPEC, **QUICK, **fields).card
        return card.markers[1].levels, any("North America" in warning for warning in card.warnings)

    assert fitted() == (["APAC", "EU"], True)
    assert fitted(missing={"site": "NA"}) == (["APAC", "EU"], False)
    assert fitted(columns={"site": {"type": "category"}}) == (["APAC", "EU", "NA"], False)
    assert "NA" in fitted(columns={"site": {"values": {"NA": "North America"}}})[0]
    assert pd.read_parquet(io.BytesIO(read().to_parquet()))["site"].isna().equals(REGIONS["site"] == "NA")


def test_na_in_a_data_frame_is_text_and_a_new_patient_may_have_it():
    model = rxrule.fit(REGIONS, **SPEC, **QUICK)
    assert model.card.markers[1].levels == ["APAC", "EU", "NA"]
    expected = model.answer({"count": 2000, "site": "NA"})
    assert not expected["warnings"]
    for patients in (read_table(b"count,site\n2000,NA"), [{"count": 2000, "site": "NA"}]):
        assert model.recommend(patients)["benefit"][0] == pytest.approx(expected["benefit"])


def test_na_among_a_data_frames_numbers_is_still_a_gap():
    frame = trial().assign(count=["NA", *trial()["count"][1:].astype(str)])
    assert rxrule.fit(frame, **SPEC, **QUICK).card.markers[0].missing == 1
