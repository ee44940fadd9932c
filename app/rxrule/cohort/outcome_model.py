"""A ridge regression for each arm that needs no tuning, for adjustment rather than for a rule."""

from dataclasses import dataclass

import numpy as np
lazy from scipy.optimize import minimize
lazy from scipy.sparse import diags_array

from rxrule.cohort.trial import Trial
from rxrule.kernels.arrays import Floats
from rxrule.kernels.glm.predicting import predict_one
from rxrule.kernels.glm.regression import Axes, RegressionData, principal_axes, regress
from rxrule.kernels.glm.spectrum import quadrature
from rxrule.outcomes.link import Link

PRIOR_VARIANCES = np.geomspace(1e-6, 4.0, 40)
# Up to this many columns, one prior for all does not drown the few that matter.
FEW_COLUMNS = 30
# A Newton step costs the square of this.
MOST_AXES_FOR_NEWTON = 200
# Random vectors that estimate a log determinant. Its error then has a sixth of the variance of one arm's own noise.
PROBES = 6


@dataclass(frozen=True)
class OutcomeModel:
    """A regression for each arm."""

    # Arms by (intercept, columns).
    coefficients: Floats
    link: Link
    # No expected outcome is larger than this, in size.
    largest: float = np.inf

    def predict(self, markers: Floats) -> Floats:
        """The expected outcomes, patients by arms."""
        expected = predict_one(self.coefficients, self.link.code, markers)
        return expected.clip(-self.largest, self.largest) if self.link.log_sign else expected


def regression_data(trial: Trial) -> RegressionData:
    return RegressionData(trial.markers, trial.arm, trial.arms, trial.outcome, trial.weight, trial.link.code)


def fit_outcome_model(trial: Trial) -> OutcomeModel:
    """Give the slopes a normal prior whose variance is chosen by empirical Bayes, and find the posterior's mode.

    It works with any number of columns: the less they predict, the harder they are shrunk.
    """
    residual = trial.outcome - trial.arm_means()[trial.arm]
    noise = max(float(np.average(residual**2, weights=trial.weight)), 1e-4)
    by_arm = (trial.arm == np.arange(trial.arms)[:, None]) * trial.weight
    effective_size = by_arm.sum(axis=1) ** 2 / np.maximum((by_arm**2).sum(axis=1), 1e-300)
    spread = np.sqrt(noise * np.maximum((by_arm**2).sum(axis=1), 1e-300))
    by_column = (by_arm * residual) @ trial.markers / spread[:, None]
    scale = prominence(np.abs(np.vstack([by_column, spread @ by_column / np.linalg.norm(spread)])).max(axis=0))
    if trial.link.fixed_dispersion:
        dispersion, per_patient = 1.0, noise
    else:
        slope = max(float(trial.link.variance(trial.arm_means()).mean()), 1e-4)
        dispersion, per_patient = noise / slope, noise / (noise / slope) ** 2
    information = effective_size[:, None] * per_patient
    if _axes_are_costly(*trial.markers.shape):
        # Treating the columns as the axes changes only how many steps the fit takes.
        axes = Axes(diags_array(1 / scale), scale**2)
        precision = dispersion / prior_variance_without_axes(trial.markers, scale, by_column * scale, information)
    else:
        axes = principal_axes(trial.markers * scale)
        z_scores = (by_column * scale) @ axes.loadings
        precision = dispersion / likeliest_prior_variance(z_scores, information * axes.variance)
    if len(axes.variance) > MOST_AXES_FOR_NEWTON:
        coefficients = regress_by_gradients(trial, axes, precision, scale).coefficients
    else:
        coefficients = regress(regression_data(trial), axes, precision, scale).coefficients
    # An exponential runs away beyond the patients that it was fitted to.
    return OutcomeModel(coefficients, trial.link, float(np.abs(trial.outcome).max()))


def _axes_are_costly(patients: int, columns: int) -> bool:
    """Axes cost the cube of the table's shorter side, and doing without them some tens of passes over its cells."""
    shorter, longer = sorted((patients, columns))
    return shorter > 500 and shorter**2 > 250 * longer


def regress_by_gradients(trial: Trial, axes: Axes, precision: float, column_scale: Floats) -> OutcomeModel:
    """The fit of `regress` by L-BFGS. On principal axes the curvature is nearly diagonal, so it takes few steps."""
    loadings = axes.loadings * column_scale[:, None]
    penalty = axes.penalty(precision)

    def fit_arm(arm: int) -> Floats:
        markers, outcome, weight = (part[trial.arm == arm] for part in (trial.markers, trial.outcome, trial.weight))
        standard_error = 1 / np.sqrt(weight.sum() * trial.link.typical_variance + penalty)

        def loss_and_gradient(in_standard_errors: Floats) -> tuple[float, Floats]:
            beta = in_standard_errors * standard_error
            predictor = beta[0] + markers @ (loadings @ beta[1:])
            excess = weight * (trial.link.mean(predictor) - outcome)
            gradient = np.append(excess.sum(), excess @ markers @ loadings) + penalty * beta
            loss = weight @ trial.link.half_deviance(predictor, outcome) + penalty @ beta**2 / 2
            return float(loss), gradient * standard_error

        found = minimize(loss_and_gradient, 0 * penalty, jac=True, method="L-BFGS-B", options={"gtol": 1e-5, "ftol": 0})
        beta = found.x * standard_error
        return np.append(beta[0], loadings @ beta[1:])

    return OutcomeModel(np.array([fit_arm(arm) for arm in range(trial.arms)]), trial.link)


def prominence(z_scores: Floats) -> Floats:
    """Column scales that exempt the few columns whose score tests stand out from the shrinkage of the many."""
    columns = len(z_scores)
    if columns <= FEW_COLUMNS:
        return np.ones(columns)
    return np.where(np.abs(z_scores) > np.sqrt(2 * np.log(columns)) + 0.5, np.sqrt(10 * columns), 1.0)


def likeliest_prior_variance(z_scores: Floats, information: Floats) -> float:
    """Empirical Bayes: under slopes drawn from N(0, v), each score test is N(0, 1 + v × information)."""
    variance = 1 + PRIOR_VARIANCES[:, None] * information.ravel()
    return float(PRIOR_VARIANCES[np.argmin((np.log(variance) + z_scores.ravel() ** 2 / variance).sum(axis=1))])


def prior_variance_without_axes(markers: Floats, column_scale: Floats, scores: Floats, information: Floats) -> float:
    """`likeliest_prior_variance` from each arm's score tests s of the scaled columns, whose covariance is C.

    With t = v × the arm's `information`, what that minimises is log det(1 + tC) - t s'(1 + tC)⁻¹s and a constant.
    """
    signs = np.random.default_rng(0).choice([-1.0, 1.0], (PROBES, markers.shape[1]))
    nodes, weights = quadrature(markers, column_scale, np.vstack([signs, scores]))
    t = PRIOR_VARIANCES[:, None, None] * information
    log_determinant = np.log1p(t * nodes[:PROBES].ravel()) @ weights[:PROBES].ravel() / PROBES
    explained = np.vecdot(t / (1 + t * nodes[PROBES:]), weights[PROBES:])
    return float(PRIOR_VARIANCES[np.argmin((log_determinant - explained).sum(axis=1))])
