import pytest

import rxrule
from rxrule.simulation.demo import DEMO_SPEC, demo_trial


@pytest.fixture(scope="package")
def trial():
    return demo_trial()


@pytest.fixture(scope="package")
def spec():
    return DEMO_SPEC | {"method": "logistic_mle", "repeats": 2}


@pytest.fixture(scope="package")
def model(trial, spec):
    return rxrule.fit(trial, **spec)
