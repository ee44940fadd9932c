"""The report's account of how a model was made, with its references."""

from rxrule.diagnostic.model import DiagnosticCard
from rxrule.evaluation.cross_fit import FOLDS
from rxrule.model.card import Card
from rxrule.report import wording
from rxrule.report.wording import AnyCard

KANG = "Kang, Janes and Huang (2014)"
JANES = "Janes et al. (2014)"
ZHANG = "Zhang et al. (2012)"
ZHAO = "Zhao et al. (2012)"
KOMORI = "Komori (2010)"
KOMORI_EGUCHI = "Komori and Eguchi (2010)"
REFERENCES = {
    JANES: "Janes H, Brown MD, Huang Y, Pepe MS (2014). An approach to evaluating and comparing biomarkers for patient "
    "treatment selection. International Journal of Biostatistics.",
    KANG: "Kang C, Janes H, Huang Y (2014). Combining biomarkers to optimize patient treatment recommendations. "
    "Biometrics.",
    KOMORI: "Komori O (2010). Maximization of the partial area under the ROC curve using a boosting technique. Poster, "
    "Institute of Statistical Mathematics.",
    KOMORI_EGUCHI: "Komori O, Eguchi S (2010). A boosting method for maximizing the partial area under the ROC curve. "
    "BMC Bioinformatics.",
    ZHANG: "Zhang B, Tsiatis AA, Laber EB, Davidian M (2012). A robust method for estimating optimal treatment "
    "regimes. Biometrics.",
    ZHAO: "Zhao Y, Zeng D, Rush AJ, Kosorok MR (2012). Estimating individualized treatment rules using outcome "
    "weighted learning. Journal of the American Statistical Association.",
}
_REWEIGHTED = f"refitted with more weight on the patients near the decision boundary, as in {KANG}"
_SEARCH = "a search for the linear rule with the best {} estimate of value, after " + f"{ZHANG} as given by {KANG}"
# Each completes "The rule was fitted by". A method that is not here is named, and its options are listed all the same.
FITTED_BY = {
    "auto": "Bayesian model averaging, in a design that is rxrule's own. Each model is a sum of terms on {scale}: "
    "lines, curves and steps in one marker, and products of up to three, which either act in every arm or change the "
    "effect of treatment. The rule is the mean of models drawn from an approximate posterior by reversible-jump Markov "
    "chains",
    "logistic_mle": "{regression} with marker-by-arm interactions, the working model of " + KANG,
    "logistic_boosting": "boosting: {regression} with marker-by-arm interactions, averaged over rounds and "
    + _REWEIGHTED,
    "tree": f"one tree on the arm and its products with the markers, after {KANG}",
    "tree_boosting": f"boosting: an average of trees, each {_REWEIGHTED}",
    "adaboost": f"AdaBoost in each arm apart, after {KANG}",
    "ipwe": _SEARCH.format("inverse-probability-weighted"),
    "aipwe": _SEARCH.format("augmented inverse-probability-weighted"),
    "owl": f"outcome-weighted learning, a weighted classification with the hinge loss, after {ZHAO}",
}
ESTIMATORS = {
    "lasso": "A lasso, with its penalty chosen by cross-validation, selected among the markers.",
    "weak_prior": "The likelihood had no maximum, so the slopes were given a weak normal prior.",
}


def paragraphs(card: AnyCard) -> list[str]:
    parts = _score(card) if isinstance(card, DiagnosticCard) else [_fitting(card), _adjusting(card), _judging(card)]
    return [" ".join(filter(None, sentences)) for sentences in parts if any(sentences)]


def references(text: list[str]) -> list[str]:
    return [reference for citation, reference in REFERENCES.items() if any(citation in part for part in text)]


def _candidates(card: AnyCard) -> str:
    products = [f"{first} × {second}" for first, second in card.spec.interactions]
    terms = [*card.spec.markers, *products]
    return f"The {'markers were' if len(terms) > 1 else 'marker was'} {wording.listed(terms, most=30)}."


def _fitting(card: Card) -> list[str]:
    spec, regression = (
        card.spec,
        "logistic regression" if card.data.outcome.family.link.logistic else "linear regression",
    )
    scale = "the log-odds" if card.data.outcome.family.link.logistic else "the outcome's own scale"
    method = (
        FITTED_BY.get(spec.method, "").format(regression=regression, scale=scale) or f"rxrule's method “{spec.method}”"
    )
    literal = spec.options.get("literal")
    return [
        f"The rule was fitted by {method}.",
        ESTIMATORS.get(str(card.details.get("estimator")), ""),
        "The trees were grown with rxrule's own defaults, which depart from the paper's." if literal is False else "",
        "Patients were weighted by their residuals from a ridge regression, which is rxrule's own choice."
        if spec.method == "owl" and spec.options.get("solver") == "exact" and spec.options.get("weights") != "outcome"
        else "",
        _candidates(card),
        f"The outcome was the {wording.outcome(card)}; {wording.direction(card)}.",
        f"An arm other than control had to beat it by a threshold of {wording.amount(card, spec.threshold)}."
        if spec.threshold
        else "",
    ]


def _adjusting(card: Card) -> list[str]:
    spec, assignment = card.spec, card.data.assignment
    further = spec.roles()["adjust_for"]
    censoring = card.data.outcome.family.censoring_in_words
    return [
        wording.assignment(card),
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


def _judging(card: Card) -> list[str]:
    if card.spec.evaluation == "none":
        return ["The rule was not evaluated on held-out patients."]
    bootstrap = card.evaluation and card.evaluation.bootstrap
    return [
        f"The rule was evaluated by {FOLDS}-fold cross-fitting, repeated {card.spec.repeats} times: everything was "
        "learned again without each fold, whose patients then got a doubly robust score for every arm. Estimates are "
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
    area = (
        f"pAUCBoost, which maximises the area under the ROC curve between false-positive rates of {low:g} and {high:g}"
        if card.spec.method == "pauc_boost"
        else "AUCBoost, which maximises the area under the whole ROC curve"
    )
    passed = len(card.details.get("passed_filter") or ())
    fitting = [
        f"The score was fitted by {area}, following {KOMORI}, a summary of {KOMORI_EGUCHI}. It is a sum of one natural "
        "cubic spline or step function for each marker that it uses.",
        _candidates(card),
        f"A filter on each marker's own area passed {passed} to boosting."
        if 0 < passed < len(card.spec.markers)
        else "",
        "A gap in a marker took that marker's mean part of the score."
        if any(marker.missing for marker in card.markers)
        else "",
        "The cut-off was set by cross-validation, to hold a false-positive rate of "
        f"{100 * card.cut_off.false_positive_rate:.3g}% on average in new controls. The filter, the tuning and the "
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
