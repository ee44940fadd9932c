"""What a clinician sees: at most one card for a patient."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from hashlib import sha256
from typing import Any, Literal
from urllib.parse import quote
from uuid import uuid4

from pydantic import BaseModel, Field

from rxrule.diagnostic.model import DiagnosticCard
from rxrule.errors import InputError
from rxrule.fitting.loading import AnyModel
from rxrule.model.card import Card
from rxrule.report import benefit_text, wording
from rxrule.report.benefit_text import Benefit
from rxrule.service.cds.binding import Binding
from rxrule.service.cds.findings import MarkerReading, Unknown
from rxrule.service.cds.readings import criteria_as_read, doubts_about, not_read, read
from rxrule.service.cds.record import Record
from rxrule.trial.cells import label
from rxrule.trial.markers import NumericMarker
from rxrule.trial.words import value_in_words

_SUMMARY_LIMIT = 140
_DID_WORSE = "The rule did worse: do not use it."
_MARKUP = re.compile(r"[\\`*_\[\]<>&|~#$]|^[-+=]")
_LIST_NUMBER = re.compile(r"^(\d+)([.)])")
# Renderers link a bare address even when it is escaped. An invisible word joiner stops that.
_ADDRESS = re.compile(r"(?<=:)(?=//)|(?<=www)(?=\.)|(?<=@)", re.I)


class CardTopic(BaseModel):
    system: str
    code: str
    display: str


class CardSource(BaseModel):
    label: str
    topic: CardTopic = Field(description="What a health record remembers a dismissal by.")


class CardLink(BaseModel):
    label: str
    url: str
    type: Literal["absolute"] = "absolute"


class HookCard(BaseModel):
    uuid: str
    summary: str = Field(max_length=_SUMMARY_LIMIT - 1)
    detail: str = Field(description="Markdown.")
    indicator: Literal["info", "warning"]
    source: CardSource
    links: list[CardLink]


@dataclass(frozen=True)
class _Draft:
    """What a card says, as plain text that is not yet escaped."""

    # Longest first; the first that fits is used. An arm's label is never cut, since the rest might name another arm.
    summaries: Sequence[str]
    # Each is a paragraph, or a list's items.
    blocks: Sequence[str | Sequence[str]]
    warn: bool = False
    # False where the model gave no answer for this patient.
    answered: bool = False


def cards_for(
    record: Record, binding: Binding, model: AnyModel, *, service_id: str, model_id: str, base_url: str
) -> list[HookCard]:
    doubts = doubts_about(record, binding.patients)
    if doubts is None:
        return []
    draft = _undecided(model.card, doubts) if doubts else _ask(record, binding, model)
    # A warning may name an arm, which a card for a patient in doubt must not.
    cautions = list(filter(None, [wording.simulated(model.card)])) if doubts else wording.cautions(model.card)
    named = model_id if binding.model == model_id else f"{binding.model} ({model_id})"
    patients = f"{model.card.data.used:,} patients{f' of {model.card.spec.title}' if model.card.spec.title else ''}"
    about = f"Model {named}: {model.card.spec.method}, fitted to {patients}. {wording.NOTICE}"
    summaries = [_one_line(summary) for summary in draft.summaries]
    calculator = f"{base_url}/ui/models/{quote(model_id, safe='')}/calculator"
    if binding.follow:
        calculator += f"?follow={binding.follow}"
    title = _one_line(binding.title)
    topic = CardTopic(system=f"{base_url}/cds-services", code=_topic_code(service_id, draft), display=title)
    card = HookCard(
        uuid=str(uuid4()),
        # Counted as JavaScript and Java count, in UTF-16.
        summary=next(text for text in summaries if len(text.encode("utf-16-le")) < 2 * _SUMMARY_LIMIT),
        detail=_markdown([*draft.blocks, "Cautions about the model:" if cautions else "", cautions, about]),
        indicator="warning" if draft.warn else "info",
        source=CardSource(label=f"{title} (rxrule: a research tool, not a medical device)", topic=topic),
        links=[CardLink(label="Open the calculator", url=calculator)],
    )
    return [card]


def _topic_code(service_id: str, draft: _Draft) -> str:
    """Letters and digits, as Epic asks. Each kind of card has its own, so that dismissing one hides no other."""
    kind = ("Answer" if draft.answered else "NoAnswer") + "Warning" * draft.warn
    # The digest keeps "a-b" apart from "ab".
    return f"{re.sub('[^A-Za-z0-9]', '', service_id)}{sha256(service_id.encode()).hexdigest()[:6]}{kind}"


def _one_line(text: str) -> str:
    return wording.printable(" ".join(text.split()))


def escaped(text: str) -> str:
    """Markdown that shows as this text, on one line."""
    text = _MARKUP.sub(r"\\\g<0>", _one_line(text))
    return _ADDRESS.sub("\N{WORD JOINER}", _LIST_NUMBER.sub(r"\1\\\2", text))


def _markdown(blocks: Iterable[str | Sequence[str]]) -> str:
    return "\n\n".join(
        escaped(block) if isinstance(block, str) else "\n".join(f"- {escaped(item)}" for item in block)
        for block in blocks
        if block
    )


def _for_everyone(card: wording.AnyCard) -> bool:
    """Whether the evidence is for one arm, whatever the patient's markers."""
    if not isinstance(card, Card) or card.evaluation is None or card.evaluation.basis != "best_overall":
        return False
    # A patient unlike anyone who had that arm is advised another.
    return all(group.arm != card.evaluation.best_overall for group in card.data.assignment.unsupported)


def _verdict(card: wording.AnyCard, *, applies: bool = True) -> str:
    """Unless it `applies` to this patient, it leaves out the advice, which might name an arm that is not for them."""
    if isinstance(card, DiagnosticCard):
        return f"{wording.heading(card)}. {wording.advice(card)}"
    assert card.evaluation is not None
    if not applies:
        return f"Over the whole trial: {wording.heading(card)}. {card.evaluation.caveat}"
    best = wording.best_arm(card) if card.evaluation.basis == "best_overall" else ""
    evidence = wording.evidence(card)
    caveat = "" if card.evaluation.caveat in evidence else card.evaluation.caveat
    return f"{wording.heading(card)}. {best} {evidence} {caveat} {wording.advice(card)}"


def _leads(card: wording.AnyCard) -> list[str]:
    """How a summary starts when it gives no answer from a model that is not shown to help, longest first."""
    heading = f"{wording.heading(card)}."
    if isinstance(card, DiagnosticCard):
        return [heading]
    brief = _DID_WORSE if wording.tone(card) == "did_worse" else "Rule not shown to help."
    if not _for_everyone(card):
        return [f"No recommendation. {brief}"]
    return [f"{start} {wording.best_arm(card)}" for start in (heading, brief)] + [f"{brief} See the best arm below."]


def _reasons(unknown: Iterable[Unknown]) -> list[str]:
    return [f"{item.name}: {item.reason}." for item in unknown]


def _names(unknown: Iterable[Unknown]) -> str:
    return wording.listed([item.name for item in unknown])


def _undecided(card: wording.AnyCard, doubts: Sequence[Unknown]) -> _Draft:
    """The card for a patient in doubt names no arm, not even the best overall: the trial may not apply to them."""
    start = "Cannot tell whether this model is for this patient"
    blocks = [f"{start}, so it was not asked.", _reasons(doubts), f"{wording.heading(card)}."]
    return _Draft([f"{start}. Missing or unusable: {_names(doubts)}.", f"{start}."], blocks)


def _unanswered(card: wording.AnyCard, why: str, unknown: Sequence[Unknown], *, warn: bool) -> _Draft:
    nothing = "No score" if isinstance(card, DiagnosticCard) else "No recommendation"
    named, unnamed = f"{why}: {_names(unknown)}.", f"{why}: see below."
    blocks: list[str | Sequence[str]] = [f"{nothing} for this patient. {why}:", _reasons(unknown)]
    if wording.is_trusted(card):
        verdict = f"{wording.heading(card)}."
        return _Draft([f"{nothing}. {named}", f"{nothing}. {unnamed}"], [*blocks, verdict], warn)
    summaries = [f"{lead} {end}" for end in (named, unnamed) for lead in _leads(card)]
    applies = not isinstance(card, Card) or not card.data.assignment.unsupported or _for_everyone(card)
    return _Draft(summaries, [_verdict(card, applies=applies), *blocks], warn)


def _ask(record: Record, binding: Binding, model: AnyModel) -> _Draft:
    """The model's answer, and then all that it rests on."""
    results = {marker: read(record, source) for marker, source in binding.markers.items()}
    draft = _answer(binding, model, results)
    used = criteria_as_read(record, binding.patients) + [
        f"{binding.markers[name].name}: {_as_read(model.card, name, result)}"
        for name, result in results.items()
        if isinstance(result, MarkerReading)
    ]
    return replace(draft, blocks=[*draft.blocks, "From the record:" if used else "", used, *not_read(record)])


def _answer(binding: Binding, model: AnyModel, results: Mapping[str, MarkerReading | Unknown]) -> _Draft:
    card = model.card
    if unknown := [result for result in results.values() if isinstance(result, Unknown)]:
        return _unanswered(card, "Missing or unusable", unknown, warn=False)
    readings = {marker: result for marker, result in results.items() if isinstance(result, MarkerReading)}
    try:
        answer = model.answer({marker: reading.value for marker, reading in readings.items()}, follow=binding.follow)
    except InputError as error:
        # Not the error's own words, which offer switches that a clinician does not have.
        [refused] = [marker for marker in card.markers if marker.name == error.field]
        reason = f"{readings[refused.name].shown} cannot be used. Check the value and its unit"
        if isinstance(refused, NumericMarker):
            reason += f": the trial had {' to '.join(map(wording.number, refused.range))}"
        return _unanswered(
            card, "Refused by the model", [Unknown(binding.markers[refused.name].name, reason)], warn=True
        )

    draft = _score(card, answer) if isinstance(card, DiagnosticCard) else _recommendation(card, answer)
    cautions = [f"Caution: {warning}" for warning in wording.warnings(card, answer["warnings"])]
    summaries = list(draft.summaries)
    if cautions:
        summaries = [f"{summary} See the caution below." for summary in summaries]
    return _Draft(summaries, [*draft.blocks, *cautions], draft.warn or bool(cautions), answered=True)


def _as_read(card: wording.AnyCard, marker: str, reading: MarkerReading) -> str:
    """What the record said, and the trial's words for the code that it became."""
    code, words = label(reading.value), value_in_words(card.spec, marker, reading.value)
    return reading.shown.replace(f"taken as {code}", f"taken as {words}")


def _recommendation(card: Card, answer: Mapping[str, Any]) -> _Draft:
    set_aside, standing = benefit_text.rule_set_aside(card, answer), benefit_text.standing(card, answer)
    harm = f" {_DID_WORSE}" if wording.tone(card) == "did_worse" else ""
    summaries = [answer["reason"]]
    summaries += [f"{standing}: {arm}.{harm}" for arm in (wording.arm(card, answer["recommendation"]), "see below")]
    blocks: list[str | Sequence[str]] = [answer["reason"]]
    if overall := benefit_text.overall(card, answer):
        blocks.append(f"Over the whole trial, the {wording.outcome(card)} if everyone got each arm:")
        blocks.append([f"{arm}: {value}" for arm, value in overall.items()])
        blocks += _harm(card, "The", benefit_text.harm_overall(card))
    # A patient unlike anyone on an arm gets a caution, which says why there are no figures.
    if answer["basis"] == "best_overall" and not benefit_text.lacks_support(card, answer):
        blocks.append(set_aside or "The rule chooses the same arm. Its figures for one patient are unproven.")
    if not set_aside:
        benefits = benefit_text.benefits(card, answer) if answer["expected"] else []
        # The choice is between control and the best of the others.
        contender = max(benefits, key=lambda found: found.benefit - found.needed, default=None)
        blocks += _figures(card, answer, benefits, contender)
        if wording.is_trusted(card) and contender and benefit_text.could_go_either_way(card, contender):
            summaries = [f"{summary} Another arm could be the better choice." for summary in summaries]
    verdict = _verdict(card, applies=not benefit_text.lacks_support(card, answer))
    return _Draft(summaries, [*blocks, verdict], benefit_text.against_the_evidence(card, answer))


def _figures(
    card: Card, answer: Mapping[str, Any], benefits: Sequence[Benefit], contender: Benefit | None
) -> list[str | Sequence[str]]:
    if answer["expected"] is None:
        return ["This method gives a choice of arm, with no estimate of the benefit."]
    blocks: list[str | Sequence[str]] = [
        f"Expected {wording.outcome(card)}; {wording.direction(card)}:",
        [f"{wording.arm(card, arm)}: {wording.level(card, value)}" for arm, value in answer["expected"].items()],
    ]
    blocks += _harm(card, "Expected", benefit_text.harm_by_arm(card, answer))
    if "chances" in answer:
        blocks += ["The chance of each level:", benefit_text.chances_by_level(card, answer), benefit_text.CHANCES]
    for found in benefits:
        doubt = benefit_text.doubt(card, found) if found is contender else ""
        blocks.append(
            " ".join(filter(None, [benefit_text.in_words(card, found), benefit_text.weighed(card, found), doubt]))
        )
    blocks.append(benefit_text.among_others(card))
    if card.spec.harm or card.spec.budget:
        blocks.append(wording.threshold(card))
    elif margins := wording.thresholds(card):
        blocks.append(f"The rule treats only where the benefit exceeds {margins}.")
    return blocks


def _harm(card: Card, lead: str, risks: Mapping[str, str]) -> list[str | Sequence[str]]:
    return [f"{lead} risk of {wording.harm(card)}:", [f"{arm}: {risk}" for arm, risk in risks.items()]] if risks else []


def _score(card: DiagnosticCard, answer: Mapping[str, Any]) -> _Draft:
    side, result = ("above", "positive") if answer["positive"] else ("not above", "negative")
    said = f"The score is {result} for {wording.event(card)}."
    figures = f"It is {wording.number(answer['score'])}, {side} the cut-off of {wording.number(answer['cut_off'])}."
    assert card.evaluation is not None
    if wording.is_trusted(card):
        summaries = [said, f"The score is {result}."]
        return _Draft(summaries, [f"{said} {figures}", _verdict(card), card.evaluation.statement])
    return _Draft(_leads(card), [_verdict(card), f"For information only: {said} {figures}"])
