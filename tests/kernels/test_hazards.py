import numpy as np
import pytest

from rxrule.cohort.hazards import fit_hazard


def sample(size, slopes):
    rng = np.random.default_rng(0)
    columns = rng.normal(size=(size, len(slopes)))
    event, leaving = rng.exponential(np.exp(-columns @ slopes)), rng.exponential(2, size)
    return columns, np.minimum(event, leaving).round(2), event < leaving


def test_with_no_columns_it_is_kaplan_meiers_estimate():
    from statsmodels.duration.survfunc import SurvfuncRight

    columns, time, happened = sample(200, np.zeros(0))
    theirs = SurvfuncRight(time, happened)
    ours = np.exp(-fit_hazard(columns, time, happened).cumulative(theirs.surv_times))
    assert ours == pytest.approx(theirs.surv_prob, abs=1e-10)


def test_in_a_large_sample_the_slopes_are_coxs():
    from statsmodels.duration.hazard_regression import PHReg

    columns, time, happened = sample(3000, np.array([0.8, -0.5, 0.0]))
    # statsmodels leaves out patients whose time is zero.
    theirs = PHReg(time + 1, columns, happened, ties="breslow").fit().params
    assert fit_hazard(columns, time, happened).slopes == pytest.approx(theirs, abs=0.005)


def test_one_column_that_matters_is_found_among_more_columns_than_patients():
    slopes = fit_hazard(*sample(300, np.append(0.8, np.zeros(600)))).slopes
    assert slopes[0] == pytest.approx(0.8, abs=0.2)
    assert np.linalg.norm(slopes[1:]) < 0.2


def test_with_no_event_the_hazard_is_zero():
    columns, time, happened = sample(30, np.ones(2))
    hazard = fit_hazard(columns, time, happened & False)
    assert not (hazard.cumulative(time) * hazard.ratio(columns)).any()


def test_constant_repeated_and_separating_columns_give_a_finite_hazard():
    columns, time, happened = sample(12, np.ones(1))
    columns = np.column_stack([columns, columns, np.zeros(12), -time, happened])
    hazard = fit_hazard(columns, time, happened)
    assert np.isfinite(hazard.cumulative(time) * hazard.ratio(columns)).all()
