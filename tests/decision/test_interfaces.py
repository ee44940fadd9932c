"""A budget and a harm in the report, on the command line, in shared work and in the manual."""

import io
import re
from pathlib import Path
from xml.etree import ElementTree

import pandas as pd
import pytest

import rxrule
from rxrule.cli.main import main
from rxrule.fitting import sharing
from rxrule.fitting.analysis import prepare
from rxrule.fitting.specs import parse_spec
from rxrule.report.charts import figure_svg
from rxrule.simulation.honesty import summarise
from tests.decision.trials import HARM, SPEC, trial

WEIGHED = SPEC | {"method": "logistic_mle", "repeats": 2, "harm": HARM, "budget": 0.3, "threshold": {"drug": 0.02}}


def test_flags_give_what_keywords_do(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    trial(600).to_csv("trial.csv", index=False)
    flags = (
        "--treatment arm --control none --outcome stroke --outcome-is bad --markers x,z,group --method logistic_mle "
        "--repeats 2 --harm outcome=bleed --harm weight=2 --budget 0.3 --threshold drug=0.02 --out m.rxrule"
    )
    main(["fit", "trial.csv", *flags.split()])
    printed, model = capsys.readouterr().out, rxrule.fit("trial.csv", **WEIGHED)
    assert "Benefit and harm" in printed and "30% (this model)" in printed
    assert rxrule.load("m.rxrule").evaluation == model.evaluation
    main(["recommend", "m.rxrule", "trial.csv"])
    names = ["recommendation", "harm_none", "harm_drug", "net_benefit", "over_budget"]
    answers = pd.read_csv(io.StringIO(capsys.readouterr().out))
    pd.testing.assert_frame_equal(answers[names], model.recommend("trial.csv")[names], check_dtype=False)


def test_folds_that_other_processes_fit_bring_their_decisions(monkeypatch):
    monkeypatch.setattr(sharing, "CHUNK_SECONDS", 1e-6)
    analysis = prepare(trial(300), parse_spec(WEIGHED))
    chunks = [sharing.run_chunk(analysis, number, int, 1) for number in range(sharing.count_chunks(analysis))]
    assert len(chunks) == 2
    assert sharing.finish(analysis, chunks, int, 1).evaluation == analysis.finish().evaluation


def test_the_flowchart_shows_every_question_whole_and_each_leafs_patients_and_benefit():
    label = "the level of a marker whose name is far too long to fit on one line of a <narrow> figure"
    frame = trial(1000).assign(x=lambda frame: frame.x.mask(frame.index < 100))
    model = rxrule.fit(frame, **SPEC, method="policy_tree", repeats=2, threshold=0.2, columns={"x": {"label": label}})
    svg, in_words = ElementTree.fromstring(figure_svg(model.card, "flowchart")), model.evaluation.in_words
    text = " ".join(element.text for element in svg.findall(".//{*}text"))
    assert f"{in_words.flowchart.question}?" in text and label in text and "or unknown" in text
    for leaf in in_words.branches:
        assert f"{leaf.patients} patients" in text
        assert f"Benefit of drug: {100 * leaf.benefit['drug'].estimate:.1f}".replace("-", "−") in text


@pytest.mark.slow
@pytest.mark.parametrize("decision", ["budget", "both"])
def test_a_treatment_that_does_nothing_is_seldom_claimed_to_help(decision):
    found = summarise("logistic_mle", "none", 15, decision=decision)
    assert found["falsely"].sum() <= 2 and found["false_theta"].sum() <= 2
    assert sum(map(sum, found["covered"])) >= 26 and found["treated"].mean() < 0.33


@pytest.mark.slow
def test_heparin_is_advised_only_while_its_harm_is_ignored(data_folder):
    page = (Path(__file__).parents[2] / "docs/decisions.md").read_text(encoding="utf-8")
    names = {"rxrule": rxrule, "trial": pd.read_csv(data_folder / "ist_subset.csv")}
    exec(re.search(r"```python\n(.*?)```", page, re.S)[1], names)
    model = names["model"]
    (control, heparin), found = model.arms, model.evaluation
    assert [(arm.events, model.card.data.harm[name].events) for name, arm in model.card.data.arms.items()] == [
        (223, 41),
        (172, 120),
    ]
    assert round(1000 * found.effect[heparin].difference.estimate) == -5
    assert round(1000 * found.harm.added[heparin].estimate) == 8
    assert (found.verdict, found.best_overall) == ("one_arm_for_all", control)
    ignored = rxrule.fit(names["trial"], **model.card.spec.model_dump(exclude={"harm"}, exclude_defaults=True))
    assert (ignored.evaluation.verdict, ignored.evaluation.best_overall) == ("one_arm_for_all", heparin)
