"""What a clinician reads first: the question, the effect, the advice, and for whom. All of it is plain text."""

from dataclasses import dataclass

from rxrule.diagnostic.model import DiagnosticCard
from rxrule.model.card import Card
from rxrule.model.reasons import unlike_anyone
from rxrule.report import effect_text, wording
from rxrule.report.wording import AnyCard, listed
from rxrule.trial.words import condition_in_words


@dataclass(frozen=True)
class FirstPage:
    title: str
    question: str
    effect: list[str]
    # What to do, in a few words, and then why.
    action: str
    reasons: list[str]
    for_whom: list[str]
    cautions: list[str]


def first_page(card: AnyCard) -> FirstPage:
    return _of_score(card) if isinstance(card, DiagnosticCard) else _of_rule(card)


def _of_rule(card: Card) -> FirstPage:
    found, arms = card.evaluation, wording.arms(card)
    assert found is not None
    best = ("high" if card.data.outcome.slope > 0 else "low") + ("er" if len(arms) == 2 else "est")
    # The statement of an inconclusive verdict is its evidence, and already ends with the caveat.
    evidence = wording.evidence(card)
    reasons = [
        f"{wording.best_arm(card) if found.basis == 'best_overall' else ''} {evidence or _finding(card)}",
        "" if found.caveat in evidence else found.caveat,
        f"{wording.DID_WORSE}." if found.worse_than else "",
        wording.ties(card),
        effect_text.next_trial(card),
        wording.overruled(card),
        wording.confounding(card),
    ]
    return FirstPage(
        title=wording.title(card),
        question=f"Does {listed(arms, 'or')} give the {best} {wording.outcome(card)}? And is it better still to "
        f"choose for each patient, by a rule that uses {_markers(card, card.spec.markers)}? "
        f"{wording.threshold(card)}".strip(),
        effect=[*effect_text.effects(card), *_harms(card)],
        action=action(card),
        reasons=[" ".join(wording.with_arms_named(card, reason).split()) for reason in reasons if reason],
        for_whom=list(filter(None, [_patients(card), *_unsupported(card), effect_text.notable_trend(card)])),
        cautions=_cautions(card),
    )


def _harms(card: Card) -> list[str]:
    """An arm's effect is never given without what it does to the harm."""
    if not (found := card.evaluation and card.evaluation.harm):
        return []
    control, usual = next(iter(found.value_by_arm.items()))
    return [
        f"With {wording.arm(card, arm)}, the risk of {wording.harm(card)} was "
        f"{wording.risk(found.value_by_arm[arm].estimate)}, against {wording.risk(usual.estimate)} with "
        f"{wording.arm(card, control)}: a difference of {wording.points(added.estimate)} percentage points (95% "
        f"interval {wording.interval(added, wording.points)})."
        for arm, added in found.added.items()
    ]


def _finding(card: Card) -> str:
    """For the two verdicts that have no figures to give as evidence."""
    assert card.evaluation is not None
    if card.evaluation.verdict == "not_evaluated":
        return f"{wording.heading(card)}."
    return f"It did best on average, and choosing by the rule was not shown to add to it. {wording.MAY_NOT_SUIT}"


def action(card: Card) -> str:
    found = card.evaluation
    assert found is not None
    if found.verdict == "not_evaluated":
        return "Do not rely on this rule yet"
    advised, but = _advised(card), ", with the exceptions below" * has_exceptions(card)
    if found.lot:
        rest = "Treat by the rule, and give the places left" if len(advised) > 1 else "Give the budget's places"
        proven = found.verdict == "rule_helps" or found.worth_spending_on
        return f"{rest} by lot{but}" if proven else f"The better bet, though unproven: {rest.lower()} by lot{but}"
    if found.verdict == "inconclusive" and found.worth_spending_on and len(advised) > 1:
        return f"Spend the budget{but}: the rule is an unproven way to choose who gets it"
    one = wording.arm(card, advised[0]) if len(advised) == 1 else ""
    if found.verdict == "inconclusive":
        return f"The better bet, though unproven, is {one or 'to follow the rule'}{but}"
    return f"Give {one}{but}" if one else f"Choose for each patient by the rule{but}"


def _advised(card: Card) -> list[str]:
    found = card.evaluation
    assert found is not None
    return [arm for arm, share in found.share.items() if share] if found.basis == "rule" else [found.best_overall]


def has_exceptions(card: Card) -> bool:
    """Whether some kind of patient almost never had an arm that is advised."""
    return any(group.arm in _advised(card) for group in card.data.assignment.unsupported)


def _unsupported(card: Card) -> list[str]:
    """The kinds of patient of whom the data cannot speak."""
    return [
        f"The data cannot support {wording.arm(card, group.arm)} for some patients: {unlike_anyone(card, group)}."
        for group in card.data.assignment.unsupported
    ]


def cut_off(card: DiagnosticCard) -> str:
    assert card.cut_off is not None
    used = _markers(card, [marker.name for marker in card.markers]) or "no marker"
    return (
        f"A patient is positive if their score is above the cut-off of {wording.number(card.cut_off.score)}. A higher "
        f"score points to {wording.event(card)}. The score uses {used}."
    )


def _of_score(card: DiagnosticCard) -> FirstPage:
    cases, others = wording.groups(card)
    return FirstPage(
        title=wording.title(card),
        question=f"Can a score made from {_markers(card, card.spec.markers)} tell {cases} from {others}?",
        effect=[],
        action=wording.heading(card),
        reasons=[f"{wording.score_evidence(card)} {wording.advice(card)}", cut_off(card)],
        for_whom=[_patients(card)],
        cautions=_cautions(card),
    )


def _cautions(card: AnyCard) -> list[str]:
    """Without the warning that heads the report."""
    return [text for text in wording.plain_warnings(card) if text != wording.simulated(card)]


def _markers(card: AnyCard, names: list[str]) -> str:
    return listed([wording.column(card, name) for name in names], most=8)


def _patients(card: AnyCard) -> str:
    # A choice among the arms says nothing of who the patients were.
    arms = card.spec.treatment if isinstance(card, Card) else None
    chosen = [condition_in_words(card.spec, name, wanted) for name, wanted in card.spec.where.items() if name != arms]
    return f"Patients like the {card.data.used:,} who were analysed{f', in whom {listed(chosen)}' if chosen else ''}."
