"""The commands that need no server."""

import io
import json
import sys

import pandas as pd
import pytest

import rxrule
from rxrule.cli.flags import flag
from rxrule.cli.main import main
from rxrule.simulation.demo import demo_trial
from rxrule.trial.spec import TreatmentSpec

FIT = (
    "fit trial.csv --treatment arm --control hormone_therapy --outcome recurrence --outcome-is bad "
    "--markers age,tumour_mm,gene_score,nodes --method logistic_mle --repeats 2"
)
TOML = """
data = "../trial.csv"
treatment = "arm"
control = "hormone_therapy"
outcome = "recurrence"
outcome-is = "bad"
markers = ["age", "gene_score"]
evaluation = "none"
where = { nodes = ["positive"] }
"""


@pytest.fixture
def run(tmp_path, monkeypatch, capsys, trial, model):
    """What a command prints, in a folder that holds trial.csv and model.rxrule."""
    monkeypatch.chdir(tmp_path)
    trial.to_csv("trial.csv", index=False)
    model.save("model.rxrule")

    def printed(command):
        main(command.split())
        return capsys.readouterr().out

    return printed


def test_flags_fit_the_model_that_keywords_do(run, model, tmp_path):
    printed = run(f"{FIT} --out new.rxrule --report report.html")
    assert rxrule.load("new.rxrule").evaluation == model.evaluation
    assert "Verdict: rule_helps" in printed
    assert "Risk ratio" in printed
    assert "give the lower risk of the event (recurrence" in " ".join(printed.split())
    assert printed in run("describe new.rxrule")
    assert run("report new.rxrule") == (tmp_path / "report.html").read_text()


def test_every_field_of_the_spec_has_a_flag(capsys):
    with pytest.raises(SystemExit):
        main(["fit", "--help"])
    printed = capsys.readouterr().out
    assert [name for name in TreatmentSpec.model_fields if f"  {flag(name)}" not in printed] == []


@pytest.mark.parametrize(
    ("words", "field", "value"),
    [
        ("--where age>=40 --where age<70.5", "where", {"age": {">=": 40, "<": 70.5}}),
        ("--where nodes=positive,negative,null", "where", {"nodes": ["positive", "negative", None]}),
        ('--where {"nodes":["positive"]}', "where", {"nodes": ["positive"]}),
        ("--missing age=0,999 --missing nodes=?", "missing", {"age": ["0", "999"], "nodes": ["?"]}),
        ('--columns age={"unit":"years"}', "columns", {"age": {"unit": "years"}}),
        ("--propensity chemotherapy=0.5 --propensity hormone_therapy=0.5", "propensity", None),
        ("--threshold 0.02", "threshold", 0.02),
        ("--title a=b,c", "title", "a=b,c"),
        ("--independent", "independent", True),
    ],
)
def test_a_flag_gives_its_field(run, spec, words, field, value):
    found = json.loads(run(f"{FIT} {words} --evaluation none --json"))["spec"][field]
    given = {field: value or {"chemotherapy": 0.5, "hormone_therapy": 0.5}}
    assert found == TreatmentSpec(**spec | given).model_dump(mode="json")[field]


def test_a_spec_file_names_its_data_and_flags_add_to_it(run, tmp_path, trial):
    (tmp_path / "plans").mkdir()
    (tmp_path / "plans/analysis.toml").write_text(TOML)
    card = json.loads(run("fit --spec plans/analysis.toml --where age<60 --markers age --json"))
    assert card["data"]["used"] == len(trial.query("nodes == 'positive' and age < 60"))
    assert card["spec"]["markers"] == ["age"]


def test_a_bar_is_shown_only_on_a_terminal(run, monkeypatch):
    for terminal in (False, True):
        stream = io.StringIO()
        stream.isatty = lambda terminal=terminal: terminal
        monkeypatch.setattr(sys, "stderr", stream)
        run(FIT)
        assert ("100%" in stream.getvalue()) == terminal


@pytest.mark.parametrize(
    ("command", "said"),
    [
        (FIT.replace("--outcome-is bad", ""), "--outcome-is is required: whether the event"),
        (f"{FIT} --time age", "--time"),
        (f"{FIT} --strata site", "--strata"),
        (f"{FIT} --options depth=3", "--options depth"),
        (f"{FIT} --options penality=none", "Did you mean `penalty`?"),
        (f"{FIT} --markers age", "--markers is given more than once"),
        (f"{FIT} --where nodes=positive --where nodes=negative", '--where names "nodes" twice'),
        (f"{FIT} --where nodes=positive --where age", "NAME=VALUE"),
        (f"{FIT} --where nodes=", "NAME=null"),
        (f"{FIT} --where nodes=[", "not valid JSON"),
        (f"{FIT} --out trial.csv", "--out would overwrite"),
        (f"{FIT} --out same --report same", "--report would overwrite"),
        (f"{FIT} --report no/folder.html", "--report cannot be written"),
        ("fit --spec trial.csv", "is not TOML"),
        ("fit --spec absent.toml", "cannot be opened"),
        ("fit", "--spec"),
        ("report absent.rxrule", "cannot be opened"),
        ("recommend trial.csv model.rxrule", '"trial.csv": This is not an rxrule model file'),
        ("recommend model.rxrule age=520 tumour_mm=24 gene_score=38 nodes=positive", "set --extrapolate"),
        ("recommend model.rxrule age= tumour_mm=24 gene_score=38 nodes=positive", "set --allow-missing"),
        ("recommend model.rxrule age=50 age=60", "each marker once"),
        ("recommend model.rxrule trial.csv --follow me", "--follow must be"),
        ("validate model.rxrule trial.csv", "fitted to"),
        ("validate model.rxrule trial.csv --markers age", "--markers belongs to the model"),
    ],
)
def test_a_refusal_is_one_line_that_names_flags(run, command, said):
    with pytest.raises(SystemExit) as stopped:
        run(command)
    assert said in stopped.value.code


def test_recommendations_are_pythons_and_an_id_stays_text(run, trial, model):
    patients = trial.head(3)[model.card.spec.markers].assign(id=["=1+1", "@home", "007"])
    patients.to_csv("patients.csv", index=False)
    expected = model.recommend(patients)
    found = pd.read_csv(io.StringIO(run("recommend model.rxrule patients.csv")))
    assert found["id"].tolist() == ["'=1+1", "'@home", "007"]
    pd.testing.assert_frame_equal(found[["recommendation", "benefit"]], expected[["recommendation", "benefit"]])
    patient = patients.iloc[0].drop("id").to_dict()
    words = " ".join(f"{name}={value}" for name, value in patient.items())
    assert json.loads(run(f"recommend model.rxrule {words} --json")) == [{"row": 1, **model.answer(patient)}]


def test_a_second_trial_is_judged_as_python_judges_it(run):
    second = demo_trial(seed=1).rename(columns={"recurrence": "relapse"})
    second.to_csv("second.csv", index=False)
    expected = rxrule.load("model.rxrule").validate(second, outcome="relapse").evaluation
    command = "validate model.rxrule second.csv --outcome relapse"
    assert json.loads(run(f"{command} --json"))["evaluation"] == expected.model_dump(mode="json")
    assert f"Verdict: {expected.verdict}" in run(command)


def test_a_diagnostic_score_is_fitted_and_asked(run):
    printed = run("fit trial.csv --method pauc_boost --outcome recurrence --markers gene_score --out score.rxrule")
    assert "Whole area (AUC)" in printed
    assert '"positive"' in run("recommend score.rxrule gene_score=38")


def test_a_files_columns_are_described(run):
    assert '"chemotherapy", "hormone_therapy"' in run("describe trial.csv")
    assert json.loads(run("describe trial.csv --json"))["rows"] == 1500
