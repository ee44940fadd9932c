"""The report's account of how a model was made, with its references."""

from rxrule.diagnostic.model import DiagnosticCard
from rxrule.diagnostic.registry import DIAGNOSTIC_METHODS
from rxrule.evaluation.cross_fit import FOLDS
from rxrule.fitting.specs import find_method
from rxrule.methods.references import KANG, KENT, Paper
from rxrule.methods.registry import METHODS
from rxrule.model.card import Card
from rxrule.report import design_text, wording
from rxrule.report.wording import AnyCard

JANES = Paper(
    "Janes et al. (2014)",
    "Janes H, Brown MD, Huang Y, Pepe MS (2014). An approach to evaluating and comparing biomarkers for patient "
    "treatment selection. International Journal of Biostatistics.",
)
VAN_KLAVEREN = Paper(
    "van Klaveren et al. (2018)",
    "van Klaveren D, Steyerberg EW, Serruys PW, Kent DM (2018). The proposed ‘concordance-statistic for benefit’ "
    "provided a useful metric when modeling heterogeneous treatment effects. Journal of Clinical Epidemiology.",
)
VANDERWEELE = Paper(
    "VanderWeele and Ding (2017)",
    "VanderWeele TJ, Ding P (2017). Sensitivity analysis in observational research: introducing the E-value. Annals "
    "of Internal Medicine.",
)

# By the `link` in a model's details, where the fit left its outcome's usual scale.
OTHER_SCALES = frozendict(
    log="the log of the mean (since this outcome is skewed and never negative)",
    hazard="the log hazard (so that every event time and censored patient counts)",
)


def paragraphs(card: AnyCard) -> list[str]:
    parts = (
        _score(card)
        if isinstance(card, DiagnosticCard)
        else [_fitting(card), _adjusting(card), _effects(card), _judging(card)]
    )
    return [" ".join(filter(None, sentences)) for sentences in parts if any(sentences)]


def references(text: list[str]) -> list[str]:
    """The entries of the papers that `text` cites, in alphabetical order."""
    known = {KANG, JANES, KENT, VAN_KLAVEREN, VANDERWEELE}.union(
        *(find_method(name).references for name in [*METHODS, *DIAGNOSTIC_METHODS])
    )
    return sorted((paper.entry for paper in known if any(paper.citation in part for part in text)), key=str.lower)


def _candidates(card: AnyCard) -> str:
    products = [" × ".join(wording.column(card, name) for name in pair) for pair in card.spec.interactions]
    terms = [*(wording.column(card, name) for name in card.spec.markers), *products]
    return f"The {'markers were' if len(terms) > 1 else 'marker was'} {wording.listed(terms, most=30)}."


def _fitting(card: Card) -> list[str]:
    spec, link = card.spec, card.data.outcome.family.link
    # A model file may come from a release that has further methods.
    fitted_by, remarks = f"rxrule's method “{spec.method}”", []
    if method := METHODS.get(spec.method):
        other_scale = OTHER_SCALES.get(card.details.get("link", ""))
        fitted_by = method.fitted_by.format(regression=link.regression, scale=other_scale or link.scale)
        remarks = [*method.remarks(spec.options, card.details)]
    return [
        f"The rule was fitted by {fitted_by}.",
        *remarks,
        _candidates(card),
        f"The outcome was the {wording.outcome(card)}; {wording.direction(card)}.",
        wording.threshold(card),
        "The risk of the harm was modelled by the same method, in the fit and in every fold." if spec.harm else "",
        "The budget's cut-off was set among the patients whom each rule was fitted to." if spec.budget else "",
    ]


def _adjusting(card: Card) -> list[str]:
    spec, assignment = card.spec, card.data.assignment
    further = [wording.column(card, name) for name in spec.roles()["adjust_for"]]
    censoring = card.data.outcome.family.censoring_in_words
    return [
        wording.assignment(card),
        *design_text.methods(card),
        "Patients were weighted by the inverse of that chance for the arm received." if assignment.balance else "",
        f"The baseline columns were the markers and, for adjustment only, {wording.listed(further, most=30)}."
        if further
        else "",
        f"Censoring was modelled in each arm by a ridge Cox model, and {censoring}. This assumes that censoring is "
        "independent of the outcome, given the baseline columns."
        if censoring
        else "",
        "A gap in a marker took the mean of the training rows; for a category, each level's share."
        if any(marker.missing for marker in card.markers)
        else "",
    ]


def _effects(card: Card) -> list[str]:
    found = card.evaluation
    if found is None:
        return []
    said = {
        "Each arm's effect compares giving it to everyone with giving everyone control, from held-out doubly robust "
        "scores.": found.effect,
        "So an odds or hazard ratio lies nearer to 1 than a regression's on the same columns.": any(
            effect.odds_ratio or effect.hazard_ratio for effect in (found.effect or {}).values()
        ),
        "Subgroups were compared by Wald tests of interaction.": found.subgroups,
        f"The quarters come from a held-out ridge model that is blind to arm, as {KENT} advise.": found.by_risk,
        f"The c-for-benefit is that of {VAN_KLAVEREN}.": found.prediction and found.prediction.c_for_benefit,
        f"E-values follow {VANDERWEELE}.": found.e_value,
    }
    return [sentence for sentence, applies in said.items() if applies]


def _judging(card: Card) -> list[str]:
    if card.spec.evaluation == "none":
        return ["The rule was not evaluated on held-out patients."]
    assert card.evaluation is not None
    bootstrap, folds = card.evaluation.bootstrap, card.evaluation.folds or FOLDS
    repeats = card.evaluation.repeats or card.spec.repeats
    without_fold = "the posterior was reweighted to be that" if folds > FOLDS else "everything was learned again"
    return [
        f"The rule was evaluated by {folds}-fold cross-fitting, repeated {repeats} times: {without_fold} "
        "without each fold, whose patients then got a doubly robust score for every arm. Estimates are "
        "means of those scores, and their 95% intervals allow for variation both within and between repeats.",
        f"The gain over treating everyone corresponds to θ in {KANG}, and the curves of outcome and of treatment "
        f"effect by percentile follow {JANES}; here both come from held-out patients.",
        f"The measures of {KANG} and {JANES} were also computed on the patients that the rule was fitted to, with "
        f"percentile intervals and a correction for optimism from {bootstrap.resamples:,} bootstrap resamples."
        if bootstrap
        else "",
        f"The corrected intervals come from {bootstrap.inner_resamples} further resamples of each."
        if bootstrap and bootstrap.inner_resamples
        else "",
    ]


def _score(card: DiagnosticCard) -> list[list[str]]:
    assert card.evaluation is not None and card.cut_off is not None
    low, high = card.evaluation.window
    fitted_by = DIAGNOSTIC_METHODS[card.spec.method].fitted_by.format(low=low, high=high)
    passed = len(card.details.get("passed_filter") or ())
    fitting = [
        f"The score was fitted by {fitted_by}. It is a sum of one natural cubic spline or step function for each "
        "marker that it uses.",
        _candidates(card),
        f"A filter on each marker's own area passed {passed} to boosting."
        if 0 < passed < len(card.spec.markers)
        else "",
        "A gap in a marker took that marker's mean part of the score."
        if any(marker.missing for marker in card.markers)
        else "",
        "The cut-off was set by cross-validation, to hold a false-positive rate of "
        f"{100 * card.cut_off.false_positive_rate:.3g}% on average in new patients. The filter, the tuning and the "
        "cut-off are rxrule's own.",
    ]
    judging = (
        "The score was not evaluated on held-out patients."
        if card.spec.evaluation == "none"
        else f"Accuracy was measured by repeated {FOLDS}-fold cross-fitting, in which the filter, the tuning and the "
        "cut-off were all learned again without each fold. The 95% intervals are Wilson's, at a variance that allows "
        "for variation both within and between repeats. Any choice of markers made beforehand on these same patients "
        "is not allowed for, and would flatter the score."
    )
    return [fitting, [judging]]
