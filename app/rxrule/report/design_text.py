"""What a report says of how the trial was run: its clusters, strata, weights, dropout and confounding."""

from rxrule.model.card import Card
from rxrule.report import wording
from rxrule.report.cells import Table, TableRow, difference, headings, plain


def methods(card: Card) -> list[str]:
    spec, arms = card.spec, card.data.arms.values()
    cluster, weights = (wording.column(card, name or "") for name in (spec.cluster, spec.weights))
    strata = wording.listed([wording.column(card, name) for name in spec.strata])
    said = {
        f"Rows with the same {cluster} were one cluster: folds and resamples kept them together, and variances are "
        "the jackknife over clusters.": spec.cluster,
        f"The strata were by {strata}.": spec.strata,
        f"Every model, mean and variance used the sampling weights in {weights}.": spec.weights,
        "Patients with an outcome were weighted by the inverse of their chance of having one, from a ridge logistic "
        "model in each arm.": any(arm.left_out for arm in arms) and _weights_for_dropout(card),
        "A competing event was counted with the event.": spec.competing == spec.outcome_is == "bad",
    }
    return [sentence for sentence, applies in said.items() if applies]


def strata(card: Card) -> Table | None:
    found = card.evaluation
    if not (found and found.strata):
        return None
    best = found.best_overall
    rows = [
        TableRow(
            row.stratum,
            [plain(row.patients), *(difference(card, gain[best]) for gain in (row.gain_within, row.gain_elsewhere))],
        )
        for row in found.strata
    ]
    columns = headings("Stratum", "Patients", "In it, by a rule fitted to the others", "In all the others")
    note = (
        f"The rule's gain over giving everyone {wording.arm(card, best)}{wording.net(card)}, in {wording.unit(card)}, "
        "with 95% intervals."
    )
    return Table(columns, rows, note)


def e_values(card: Card) -> Table | None:
    found = card.evaluation
    if not (found and found.e_value and found.e_value_of_rule):
        return None
    control = wording.arms(card)[0]
    named = {f"{wording.arm(card, arm)} against {control}": value for arm, value in found.e_value.items()}
    named[f"The rule against {wording.arm(card, found.best_overall)} for everyone"] = found.e_value_of_rule
    rows = [
        TableRow(label, [plain(value.estimate, wording.ratio), plain(value.interval, wording.ratio)])
        for label, value in named.items()
    ]
    note = (
        "The risk ratio that a confounder which was not measured would need, with both the arm and the outcome, to "
        "explain the difference away. At 1, none is needed."
    )
    return Table(headings("Comparison", "E-value", "For its interval"), rows, note)


def _weights_for_dropout(card: Card) -> bool:
    """Format 1 left such patients out, and its warning says so."""
    return not any(warning.startswith("Rows left out for having no outcome") for warning in card.warnings)
