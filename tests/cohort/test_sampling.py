from dataclasses import replace

import numpy as np
import pytest
import statsmodels.api as sm

from rxrule.cohort.sampling import Sampling


def clustered(seed, size=400):
    """Clusters of uneven size, each within one arm and one stratum, with uneven weights."""
    rng = np.random.default_rng(seed)
    cluster = rng.integers(0, 60, size)
    sampling = replace(
        Sampling.independent(size), cluster=cluster, stratum=cluster // 2 % 2, weight=rng.gamma(3, size=size)
    )
    return sampling, cluster % 2, rng


def test_independent_rows_have_the_textbook_variance():
    terms = np.random.default_rng(0).standard_normal((3, 50))
    assert Sampling.independent(50).variance_of_mean(terms) == pytest.approx(terms.var(axis=1, ddof=1) / 50)


@pytest.mark.parametrize("seed", range(3))
def test_the_variance_is_the_jackknife_over_clusters_and_close_to_statsmodels_sandwich(seed):
    sampling, _, rng = clustered(seed)
    terms = rng.standard_normal(400) + rng.standard_normal(60)[sampling.cluster]
    others = [sampling.cluster != left_out for left_out in np.unique(sampling.cluster)]
    means = np.array([np.average(terms[kept], weights=sampling.weight[kept]) for kept in others])
    jackknife = (1 - 1 / len(means)) * ((means - sampling.mean(terms)) ** 2).sum()
    assert sampling.variance_of_mean(terms) == pytest.approx(jackknife)
    fit = sm.WLS(terms, np.ones(400), sampling.weight).fit(cov_type="cluster", cov_kwds={"groups": sampling.cluster})
    assert sampling.mean(terms) == pytest.approx(fit.params[0])
    assert 1 < sampling.variance_of_mean(terms) / fit.bse[0] ** 2 < 1.06


@pytest.mark.parametrize("seed", range(3))
def test_folds_keep_clusters_and_their_copies_together_and_balance_each_arm_of_each_stratum(seed):
    whole, arm, rng = clustered(seed)
    rows = whole.resample(arm, rng)
    sampling, arm = whole.take(rows), arm[rows]
    folds = sampling.folds(arm, 5, rng)
    assert sorted(np.concatenate([held_out for _, held_out in folds])) == list(range(len(rows)))
    assert not any(np.isin(sampling.cluster[one], sampling.cluster[other]).any() for one, other in folds)
    for cell in range(4):
        own = 2 * arm + sampling.stratum == cell
        assert np.ptp([len(set(sampling.cluster[held_out][own[held_out]])) for _, held_out in folds]) <= 1


@pytest.mark.parametrize("seed", range(3))
def test_a_resample_draws_whole_clusters_and_so_does_a_resample_of_it(seed):
    whole, arm, rng = clustered(seed)
    rows = whole.resample(arm, rng)
    for drawn in (rows, rows[whole.take(rows).resample(arm[rows], rng)]):
        copies = np.bincount(drawn, minlength=400)
        times = {cluster: set(copies[whole.cluster == cluster]) for cluster in set(whole.cluster)}
        assert {len(found) for found in times.values()} == {1}
        assert copies.max() > 1
        for cell in range(4):
            own = [cluster for cluster in times if cluster % 4 == cell]
            assert sum(min(times[cluster]) for cluster in own) == len(own)
