"""The markers that a treatment rule's answer depends on. A new patient is asked for no other."""

from collections.abc import Iterator

import numpy as np

from rxrule.evaluation.in_words import Branch, Fork
from rxrule.evaluation.jackknife import Jackknife
from rxrule.model.card import Card
from rxrule.model.predictor import Predictor


def needed_markers(card: Card, predictor: Predictor, jackknife: Jackknife | None) -> set[str]:
    """Those read by the rule, the harm's rule, the refits, the unsupported groups and the flowchart.

    Refits count in full, since an interval would be too narrow without the markers on which they disagree. That costs
    a sparse rule nothing: it has no intervals, so it keeps no refits.
    """
    layout = predictor.layout
    rules = [predictor.rule, predictor.decision.harm, *(jackknife.rules if jackknife else ())]
    read = np.any([rule.reads(layout.width) for rule in rules if rule is not None], axis=0)
    simple, products = np.split(read, [len(layout.source)])
    columns = np.concatenate([np.flatnonzero(simple), layout.left[products], layout.right[products]])
    in_words = card.evaluation.in_words if card.evaluation else None
    return {
        *(card.markers[place].name for place in layout.source[columns]),
        *(condition.marker for group in card.data.assignment.unsupported for condition in group.conditions),
        *_asked(in_words.flowchart if in_words else None),
    }


def _asked(node: Fork | Branch | None) -> Iterator[str]:
    if isinstance(node, Fork):
        yield from (node.marker, *_asked(node.yes), *_asked(node.no))
