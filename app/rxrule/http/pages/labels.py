"""What the pages call things. All of it is plain text."""

from collections.abc import Mapping
from typing import Any

from rxrule.diagnostic.model import DiagnosticCard
from rxrule.report import wording

# In the order of the form, and by their names in the spec, which is how errors refer to them.
FIELDS = frozendict(
    {
        "treatment": "Arm column",
        "control": "Control arm",
        "outcome": "Outcome column",
        "outcome_type": "Kind of outcome",
        "event": "Event",
        "amounts": "These few numbers are amounts, not codes",
        "exposure": "Exposure column",
        "order": "Levels, from least to most",
        "utilities": "Utilities",
        "outcome_is": "Direction",
        "time": "Follow-up time column",
        "horizon": "Horizon",
        "measure": "Judge by",
        "censored": "Censoring",
        "uncensored": "Nobody was censored",
        "competing": "Competing events",
        "markers": "Markers",
        "categorical": "Codes",
        "adjust_for": "Adjust only",
        "interactions": "Products of markers",
        "where": "Rows to use",
        "missing": "Codes for unknown",
        "id": "Patient column",
        "assignment": "How patients came to their arms",
        "propensity": "Chance of each arm",
        "cluster": "Cluster column",
        "independent": "Each row is a separate patient, randomised alone",
        "strata": "Strata",
        "weights": "Sampling weights",
        "subgroups": "Subgroups",
        "title": "Name of the trial",
        "columns": "Describe a column",
        "method": "Method",
        "threshold": "Threshold",
        "thresholds": "A threshold for each arm",
        "budget": "Budget",
        "harm": "Harm column",
        "harm_event": "Harmful event",
        "harm_weight": "Cost of one harmful event",
        "follow": "What to recommend",
        "evaluation": "Evaluation",
        "repeats": "Repeats of the cross-fit",
        "resamples": "Bootstrap resamples",
        "inner_resamples": "Inner resamples",
        "seed": "Seed",
        "sheet": "Worksheet",
        "encoding": "Encoding",
        "delimiter": "Separator",
        "decimal": "Decimal mark",
        "header_row": "Header row",
        "extrapolate": "Accept values far outside the trial's range",
    }
)
VERDICTS = frozendict(
    {
        "rule_helps": "Rule helps",
        "one_arm_for_all": "One arm best on average",
        "better_than_chance": "Better than chance",
        "did_worse": "Rule did worse: do not use it",
        "inconclusive": "Inconclusive",
        "not_evaluated": "Not evaluated",
    }
)
STATUSES = frozendict(
    {
        401: "A key is needed",
        403: "Not allowed",
        404: "Not found",
        405: "Not found",
        409: "Not possible at present",
        413: "The file is too large",
        422: "That cannot be done",
        500: "Something went wrong",
    }
)
EVALUATIONS = frozendict(
    {
        "cross_fit": "Cross-fitting",
        "bootstrap": "Cross-fitting and the bootstrap",
        "double_bootstrap": "Cross-fitting and the double bootstrap (slow)",
        "none": "None: the model gets no verdict",
    }
)
CHOICES = frozendict(
    outcome_type={
        "event": "An event, yes or no",
        "time": "Time to an event",
        "amount": "A measurement",
        "count": "A count of events",
        "ordinal": "Ordered levels",
    },
    competing={"bad": "Count them with the event", "neutral": "Count them as never having the event"},
    assignment={"given": "With a known chance of each arm", "estimate": "Not at random: estimate the chances"},
    follow={"evidence": "What the evidence supports", "rule": "Always the rule's own choice"},
)


def verdict(card: wording.AnyCard) -> str:
    return VERDICTS[wording.tone(card)]


def in_page_order(errors: dict[str, str]) -> list[tuple[str, str]]:
    return [(name, errors[name]) for name in dict.fromkeys([*FIELDS, *errors]) if name in errors]


def progress(row: Mapping[str, Any]) -> str:
    """Of a fit that has not ended."""
    if row["status"] != "queued":
        text = f"{int(100 * row['progress'])}% done"
    else:
        text = f"Number {row['queue_place']} in the queue" if row["queue_place"] else "Waiting for a worker"
    if (seconds := row["expected_seconds"]) is None:
        return text
    return f"{text}, with {'under a minute' if seconds < 60 else f'about {seconds / 60:,.0f} min'} to go"


def description(text: str) -> str:
    return text.replace("`", "")


def subtitle(card: wording.AnyCard) -> str:
    if isinstance(card, DiagnosticCard):
        return f"From {card.data.used:,} patients, {card.data.cases:,} of them {wording.group_labels(card)[0]}."
    return f"From {card.data.used:,} patients. The outcome is the {wording.outcome(card)}; {wording.direction(card)}."
