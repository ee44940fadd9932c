"""What a rule chooses and how it was judged, in the words that the report and the pages share."""

from collections.abc import Sequence

from rxrule.model.card import Card
from rxrule.report import wording

BUDGET = (
    "Treatment goes to the patients who are expected to gain most, by a cut-off that is stored with the model. In a "
    "population unlike this trial's, that cut-off can treat more patients or fewer."
)


def shares(card: Card) -> str:
    assert card.evaluation is not None
    chosen = {arm: share for arm, share in card.evaluation.share.items() if share}
    parts = [f"{wording.arm(card, arm)} for {wording.percent(share)}" for arm, share in chosen.items()]
    return f"The rule chooses {wording.listed(parts)} of the patients analysed."


def beside_the_advice(card: Card) -> str:
    """What must follow `shares` where the advice does not rest on the rule."""
    found = card.evaluation
    assert found is not None
    if found.basis == "rule":
        return ""
    if wording.only_choice(card) == found.best_overall:
        return "That arm is also the advice."
    if found.worse_than:
        return f"{wording.DID_WORSE}."
    return (
        f"It has not been shown to beat giving everyone {wording.arm(card, found.best_overall)}, which is the advice."
    )


def held_out(card: Card) -> str:
    """Whose choices the table of gains judges. Nothing for a second trial, where they are the final rule's."""
    assert card.evaluation is not None
    if card.evaluation.method == "external":
        return ""
    text = "Each patient is judged by a rule that was fitted without them."
    if wording.only_choice(card) is None:
        return text
    return (
        f"{text} The final rule gives every patient the same arm. The rules fitted without them need not, so its "
        "figures can differ from that arm's: they show what fitting such a rule is worth."
    )


def conditions(card: Card, tests: Sequence[str]) -> str:
    """A branch of the rule in words. A marker of 0s and 1s reads "sex = 1", where the tree has "sex ≥ 0.5"."""
    flags = [row.marker for row in card.baseline if row.counts and list(row.counts) == ["1"]]
    plainer = {f"{name} {test} 0.5": f"{name} = {value}" for name in flags for value, test in enumerate("<≥")}
    return f"If {' and '.join(plainer.get(test, test) for test in tests)}"
