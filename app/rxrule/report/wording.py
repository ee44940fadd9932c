"""The plain language that reports, pages and cards share. All of it is plain text, for the caller to escape."""

import re
from collections.abc import Callable, Sequence

from rxrule.cohort.summary import HARM_SCALE
from rxrule.diagnostic.model import DiagnosticCard
from rxrule.evaluation.estimates import Estimate
from rxrule.model.card import Card
from rxrule.model.reasons import charges as charges
from rxrule.model.reasons import is_rationed as is_rationed
from rxrule.outcomes.notation import decimals_for as decimals_for
from rxrule.outcomes.notation import number as number
from rxrule.outcomes.notation import percent as percent
from rxrule.trial.cells import arm_in_a_sentence, is_bare_code
from rxrule.trial.simulated import SIMULATED
from rxrule.trial.words import (
    arm_in_words,
    column_in_words,
    event_as_noun,
    event_in_words,
    event_name,
    relabelled,
    value_in_words,
)
from rxrule.trial.words import listed as listed

AnyCard = Card | DiagnosticCard

NOTICE = "This is a research tool, not a medical device. It does not replace clinical judgement."
HEADINGS = frozendict(
    {
        "rule_helps": "Choosing by this rule beats giving everyone the same arm",
        "one_arm_for_all": "One arm did best on average, and the rule is not shown to add to it",
        "inconclusive": "This rule is not shown to help",
        "not_evaluated": "This rule has not been evaluated",
    }
)
DID_WORSE = "This rule did worse than giving everyone the same arm: do not use it"
HELPS_WITHIN_BUDGET = "Spending the budget by this rule beats giving everyone control"
MAY_NOT_SUIT = "It may not suit every patient: these data could not show whether some patients do better on another."
WORST_FIRST = "Where the budget runs out among patients who gain alike, those with the worst outlook come first."
SCORE_HEADINGS = frozendict(
    {
        "better_than_chance": "This score does better than chance",
        "inconclusive": "This score is not shown to do better than chance",
        "not_evaluated": "This score has not been evaluated",
    }
)
# What XML forbids, and the marks that would reverse the text after a label, figures included.
UNPRINTABLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")
FIELD = re.compile(r"`([\w.]+)`")


def printable(text: str) -> str:
    return UNPRINTABLE.sub("\ufffd", text)


def capitalised(text: str) -> str:
    return text[:1].upper() + text[1:]


def arm(card: Card, label: str) -> str:
    return arm_in_words(card.spec, label)


def arms(card: Card) -> list[str]:
    return [arm(card, label) for label in card.data.arms]


def with_arms_named(card: AnyCard, text: str) -> str:
    """A stored sentence says "arm 0" for a bare code. This gives that arm the name that it has everywhere else."""
    if isinstance(card, DiagnosticCard):
        return text
    # Some sentences start from the file's label, and some from the dictionary's words for it.
    codes = {label: label for label in card.data.arms}
    codes |= {value_in_words(card.spec, card.spec.treatment, label): label for label in card.data.arms}
    names = {arm_in_a_sentence(code): arm(card, label) for code, label in codes.items() if is_bare_code(code)}
    pattern = rf"""(?<![\w"])({"|".join(map(re.escape, names))})(?!\w|\.\d)"""
    return re.sub(pattern, lambda found: names[found[0]], text) if names else text


def column(card: AnyCard, name: str) -> str:
    return column_in_words(card.spec, name)


def markers(card: AnyCard) -> str:
    return listed([column(card, name) for name in card.spec.markers])


def titled(card: AnyCard, subject: str) -> str:
    """A page's heading, after the trial's name if it has one."""
    return f"{card.spec.title}: {subject}" if card.spec.title else capitalised(subject)


def title(card: AnyCard) -> str:
    if isinstance(card, DiagnosticCard):
        return titled(card, f"diagnostic score for {event(card)}")
    return titled(card, f"choosing between {listed(arms(card), most=5)}")


def warnings(card: AnyCard, messages: Sequence[str] | None = None) -> list[str]:
    """The model's own, or else these, with columns under their labels and arms under their names."""
    texts = card.warnings if messages is None else messages
    return [relabelled(card.spec, with_arms_named(card, text)) for text in texts]


def unbracketed(card: AnyCard, text: str) -> str:
    """With each encoded level, such as "site[north]", as "site (north)"."""
    for marker in card.markers:
        for code in marker.levels if marker.type == "categorical" and f"{marker.name}[" in text else ():
            text = text.replace(f"{marker.name}[{code}]", f"{marker.name} ({code})")
    return text


def plain_warnings(card: AnyCard) -> list[str]:
    """The same for a reader who cannot refit. A warning says what was seen, and then which `field` answers it."""
    plainer = []
    for warning in warnings(card):
        seen, *rest = re.split(r"(?<=\.) (?=[A-Z`])", unbracketed(card, warning))
        plainer.append(" ".join([FIELD.sub(r"\1", seen), *(each for each in rest if not FIELD.search(each))]))
    if isinstance(card, DiagnosticCard):
        cases, others = group_labels(card)
        own = {
            "case": f"patient {cases}",
            "controls": "other patients" if others == "the others" else f"patients {others}",
        }
        # Not in quotes, where it would be a label.
        return [
            re.sub(r'"[^"]*"|\b(case|controls)\b', lambda word: own.get(word[0], word[0]), text) for text in plainer
        ]
    return plainer


def group_labels(card: DiagnosticCard) -> tuple[str, str]:
    """A score's cases and its controls in the trial's own words, to head a column."""
    name = event_name(card.spec)
    return (f"with {name}", f"without {name}") if name else (f"with {event(card)}", "the others")


def groups(card: DiagnosticCard) -> tuple[str, str]:
    """The same for a sentence."""
    return f"patients with {event(card)}", "those without" if event_name(card.spec) else "the others"


def score_evidence(card: DiagnosticCard) -> str:
    """What a score's verdict rests on."""
    found = card.evaluation
    assert found is not None
    if not (found.sensitivity and found.false_positive_rate):
        return found.statement
    cases, others = groups(card)
    return (
        f"{found.statement.partition('; its cut-off')[0]}. Its cut-off found {percent(found.sensitivity.estimate)} of "
        f"{cases} (95% interval {interval(found.sensitivity, percent)}), and wrongly flagged "
        f"{percent(found.false_positive_rate.estimate)} of {others} ({interval(found.false_positive_rate, percent)})."
    )


def event(card: AnyCard) -> str:
    return event_in_words(card.spec)


def outcome(card: Card) -> str:
    """What `expected` and `value` are, as a noun phrase without its article."""
    return card.data.outcome.family.describe(card.spec)


def short_outcome(card: Card) -> str:
    """The same for a column heading or an axis."""
    return card.data.outcome.family.describe_briefly(card.spec)


def direction(card: Card) -> str:
    return "higher is better" if card.data.outcome.slope > 0 else "lower is better"


def unit(card: Card) -> str:
    """Of a benefit or a gain."""
    return card.data.outcome.family.unit(card.spec)


def net(card: Card) -> str:
    """What follows the name of a gain."""
    return f", net of {charged}" if (charged := charges(card)) else ""


def thresholds(card: Card) -> str:
    """The one amount, or each arm's. Empty where there is none."""
    margins = {name: card.spec.threshold_of(name) for name in list(card.data.arms)[1:]}
    if len(distinct := set(margins.values())) > 1:
        return listed([f"{amount(card, margin)} for {arm(card, name)}" for name, margin in margins.items()])
    return amount(card, margin) if (margin := distinct.pop()) else ""


def harm(card: Card) -> str:
    """What follows "risk of", for the spec's `harm`."""
    return event_as_noun(card.spec.for_harm())


def threshold(card: Card) -> str:
    """All that the choice of arm weighs beside the benefit: thresholds, a harm and a budget."""
    spec, control, said = card.spec, arms(card)[0], []
    if margins := thresholds(card):
        said.append(f"An arm other than control had to beat it by a threshold of {margins}.")
    if spec.harm:
        said.append(
            f"Each added percentage point in the risk of {harm(card)} cancels a benefit of "
            f"{amount(card, spec.harm.weight / 100)}."
        )
    if spec.budget:
        said.append(f"At most {100 * spec.budget:g}% of patients may be given anything but {control}.")
    return " ".join(said)


def level(card: Card, value: float) -> str:
    """An expected outcome: "17.2%" or "336"."""
    scale = card.data.outcome
    return scale.family.notation.level(value, scale.unit)


def difference(card: Card, value: float) -> str:
    """A benefit or a gain, in `unit`."""
    scale = card.data.outcome
    return scale.family.notation.difference(value, scale.unit)


def points(value: float) -> str:
    """A difference in the risk of the harm, in percentage points."""
    return HARM_SCALE.family.notation.difference(value, HARM_SCALE.unit)


def risk(value: float) -> str:
    """A risk of the harm."""
    return HARM_SCALE.family.notation.level(value, HARM_SCALE.unit)


def ratio(value: float) -> str:
    """To two places, or more where that would hide which side of 1, or of 0, it lies on."""
    return number(value, next((places for places in (2, 3, 4) if round(value, places) not in (0, 1)), 2))


def p_value(p: float) -> str:
    """Never rounded across 0.05."""
    if p < 0.001:
        return "p < 0.001"
    if p > 0.99:
        return "p > 0.99"
    return f"p = {number(min(p, 0.049) if p < 0.05 else p, 3 if p < 0.1 else 2)}"


def interval(figure: Estimate, write: Callable[[float], str]) -> str:
    return f"{write(figure.lower)} to {write(figure.upper)}"


def amount(card: Card, value: float, limits: Sequence[float] | None = None) -> str:
    """A benefit or a gain in full: "8.1 percentage points (95% interval 2.0 to 14.0)"."""
    text = f"{difference(card, value)} {unit(card)}"
    return f"{text} (95% interval {' to '.join(difference(card, end) for end in limits)})" if limits else text


def heading(card: AnyCard) -> str:
    assert card.evaluation is not None
    if isinstance(card, DiagnosticCard):
        return SCORE_HEADINGS[card.evaluation.verdict]
    if is_rationed(card) and card.evaluation.verdict == "rule_helps":
        return HELPS_WITHIN_BUDGET
    return DID_WORSE if card.evaluation.worse_than else HEADINGS[card.evaluation.verdict]


def tone(card: AnyCard) -> str:
    """The class that colours the verdict."""
    assert card.evaluation is not None
    return "did_worse" if isinstance(card, Card) and card.evaluation.worse_than else card.evaluation.verdict


def overruled(card: Card) -> str:
    """What must follow the advice where the spec sets it aside."""
    assert card.evaluation is not None
    unwise = card.spec.follow == "rule" and card.evaluation.basis != "rule"
    return "This model was set to recommend the rule's own choice all the same." if unwise else ""


def is_trusted(card: AnyCard) -> bool:
    """Whether the verdict proves that the model's own answer for one patient helps."""
    return card.evaluation is not None and card.evaluation.verdict in ("rule_helps", "better_than_chance")


def evidence(card: Card) -> str:
    """What the verdict rests on, where the heading and the best arm do not already say it."""
    found = card.evaluation
    assert found is not None
    if found.verdict == "rule_helps" and is_rationed(card):
        return found.statement
    if found.verdict == "rule_helps" and found.gain:
        gain = found.gain[found.best_overall]
        # A second trial's own warnings say whether its patients could be shown to be new.
        patients = "these patients" if found.method == "external" else "patients that it was not fitted to"
        return (
            f"In {patients}, it beat giving everyone the best single arm, "
            f"{arm(card, found.best_overall)}, by {amount(card, gain.estimate, (gain.lower, gain.upper))}"
            f"{net(card)}."
        )
    if found.gain and found.worse_than:
        better = min(found.worse_than, key=lambda name: found.gain[name].estimate if found.gain else 0)
        loss = found.gain[better].scaled(-1)
        refitted = " That is for rules refitted without each patient: the final rule gives everyone that arm."
        return (
            f"The rule did worse than giving everyone {arm(card, better)}, by "
            f"{amount(card, loss.estimate, (loss.lower, loss.upper))}{net(card)}."
            f"{refitted if only_choice(card) == better else ''}"
        )
    return found.statement if found.verdict == "inconclusive" else ""


def assignment(card: Card) -> str:
    """How patients came to their arms."""
    statement = with_arms_named(card, card.data.assignment.statement)
    # Format 1 said that the baseline columns agree, whatever the differences short of a refusal.
    return unbracketed(card, statement.replace(" The baseline columns agree, but cannot prove it.", ""))


def confounding(card: AnyCard) -> str:
    """What must stand beside the verdict when the data are, or may be, observational."""
    if isinstance(card, DiagnosticCard):
        return ""
    if card.data.assignment.source == "estimated":
        return f"The arms were not taken to be randomised: the data were analysed as observational. {assignment(card)}"
    if card.data.assignment.overlap:
        return (
            f"{assignment(card)} Unless a randomisation set it, the data are observational, and a confounder that it "
            "misses biases every figure."
        )
    return ""


def simulated(card: AnyCard) -> str:
    return SIMULATED if SIMULATED in card.warnings else ""


def cautions(card: AnyCard) -> list[str]:
    """All that qualifies every answer of the model."""
    return [caution for caution in (*warnings(card), confounding(card)) if caution]


def only_choice(card: Card) -> str | None:
    """The arm that the final rule chose for every patient, if there is one."""
    assert card.evaluation is not None
    chosen = [name for name, share in card.evaluation.share.items() if share]
    return chosen[0] if len(chosen) == 1 else None


def ties(card: Card) -> str:
    found = card.evaluation and card.evaluation.ties
    return WORST_FIRST if found and found.by_outlook else ""


def best_arm(card: Card) -> str:
    """What must be said first where the evidence is not for the rule."""
    assert card.evaluation is not None
    text = f"Best arm overall: {arm(card, card.evaluation.best_overall)}"
    if is_rationed(card) and card.evaluation.verdict != "one_arm_for_all":
        return f"The only arm that the budget allows for everyone is {arms(card)[0]}."
    if charged := charges(card):
        text += f", allowing for {charged}"
    doubt = {"inconclusive": " (its lead may be chance)", "not_evaluated": " (its lead has not been tested)"}
    return f"{text}{doubt.get(card.evaluation.verdict, '')}."


def advice(card: AnyCard) -> str:
    """What the verdict means for a reader who has a patient to treat."""
    assert card.evaluation is not None
    verdict = card.evaluation.verdict
    if isinstance(card, DiagnosticCard):
        shown = verdict == "better_than_chance"
        return "A score ranks patients and is not a probability." if shown else "Do not rely on this score."
    found, best = card.evaluation, arm(card, card.evaluation.best_overall)
    if verdict == "rule_helps":
        return "These data support following the rule in patients like those analysed."
    if verdict == "not_evaluated":
        return "The rule's choice is given, but it is unproven: fit it with an evaluation before relying on it."
    if found.lot:
        return "Give the places that the rule leaves unspent by lot, among those who are expected to gain alike."
    if found.basis == "rule":
        return "Following the rule is the better bet, but it is unproven."
    if verdict == "inconclusive":
        return f"The better bet is {best}, whatever the rule chooses, but it is unproven."
    return f"Give {best}, whatever the rule chooses. That arm did best on average. {MAY_NOT_SUIT}"
