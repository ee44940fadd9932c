"""A tree's questions, and the answers that lead to a leaf, in the words of the data dictionary."""

from collections.abc import Sequence
from dataclasses import dataclass

from rxrule.cohort.encoding import Layout
from rxrule.evaluation.in_words.flowchart import Answer, Ask
from rxrule.rules.policy_tree import Question
from rxrule.trial import words
from rxrule.trial.markers import CategoricalMarker, Marker
from rxrule.trial.spec import TreatmentSpec

Answered = tuple[Ask, Answer]


@dataclass(frozen=True)
class Wording:
    layout: Layout
    markers: Sequence[Marker]
    spec: TreatmentSpec

    def ask(self, question: Question) -> Ask:
        marker = self.markers[self.layout.source[question.columns[0] if question.columns else question.flag]]
        ask = Ask(marker=marker.name, question="", if_unknown="yes" if question.if_unknown else "no")
        if question.columns and isinstance(marker, CategoricalMarker):
            levels = [marker.levels[self.layout.shows[column]] for column in question.columns]
            ask = ask.model_copy(update={"levels": levels})
        elif question.columns:
            ask = ask.model_copy(update={"cut": question.cut})
        [text] = self._of_marker(marker, [(ask, "yes")], mention_unknown=False)
        return ask.model_copy(update={"question": text})

    def conditions(self, path: Sequence[Answered]) -> list[str]:
        """Unknown values are mentioned only for markers that the trial itself lacked in some patients."""
        by_name = {marker.name: marker for marker in self.markers}
        return [
            text
            for name in dict.fromkeys(ask.marker for ask, _ in path)
            for text in self._of_marker(
                by_name[name], [step for step in path if step[0].marker == name], by_name[name].missing > 0
            )
        ]

    def _of_marker(self, marker: Marker, path: Sequence[Answered], mention_unknown: bool) -> list[str]:
        """All that the answers about one marker say, as briefly as can be."""

        def leads_here(value: float | str | None) -> bool:
            return all(ask.answer(value) == answer for ask, answer in path)

        name = words.column_in_words(self.spec, marker.name)
        low = max((ask.cut for ask, answer in path if ask.cut is not None and answer == "yes"), default=None)
        high = min((ask.cut for ask, answer in path if ask.cut is not None and answer == "no"), default=None)
        if named := self._named_values(marker):
            kept = [text for value, text in named.items() if leads_here(value)]
            tests = [f"is {words.listed(kept, 'or', most=len(kept))}"] if len(kept) < len(named) else []
            any_known = bool(kept)
        else:
            bounds = ((sign, bound) for sign, bound in (("≥", low), ("<", high)) if bound is not None)
            tests = [f"{sign} {words.with_unit(self.spec, marker.name, f'{bound:.15g}')}" for sign, bound in bounds]
            any_known = leads_here(float("-inf") if low is None else low)
        if not any_known:
            return [f"{name} is unknown"]
        or_unknown = " (or unknown)" if mention_unknown and leads_here(None) else ""
        return [f"{name} {test}{or_unknown}" for test in tests or ["is known"]]

    def _named_values(self, marker: Marker) -> dict[float | str, str]:
        """Every value that the marker can have, with its words. Empty for an amount."""
        if isinstance(marker, CategoricalMarker):
            return dict(words.levels_in_words(self.spec, marker.name, marker.levels).items())
        if marker.two_codes:
            return {code: words.value_in_words(self.spec, marker.name, code) for code in marker.range}
        return {
            float(code): text for code, text in words.grades_in_words(self.spec, marker.name, *marker.range).items()
        }
