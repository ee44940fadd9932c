"""No request may wait for the compiler, so warming up must reach every kernel in every signature that is used."""

import subprocess
import sys
from pathlib import Path

import pytest

SCRIPT = """
import sys
from numba.core.dispatcher import Dispatcher
import rxrule
from rxrule.simulation.any_size import DESIGNS, draw, markers_of, spec
from rxrule.service import warm_up
from rxrule.fitting.analysis import prepare
from rxrule.methods.registry import METHODS
from rxrule.diagnostic.registry import DIAGNOSTIC_METHODS
from rxrule.models import as_public
from rxrule.model.drivers import drivers
from rxrule.fitting.loading import from_bytes
from rxrule.model.file import to_bytes
from rxrule.fitting.specs import parse_spec

def cases():
    yield from ((draw(150, 4), {"method": method}) for method in [*METHODS, *DIAGNOSTIC_METHODS])
    yield from ((draw(400, 4), {"method": "logistic_boosting", "design": design}) for design in DESIGNS)
    yield from ((draw(100, 120), {"method": method}) for method in ("logistic_boosting", "owl", "aipwe"))
    yield draw(2000, 3), {"method": "owl", "interactions": ["age:lab0"]}

def fit(trial, fields):
    return rxrule.fit(trial, **spec(trial, **fields))

def ask(trial, fields, content):
    model, patients = as_public(from_bytes(content)), trial[markers_of(trial)]
    prepare(trial, parse_spec(spec(trial, **fields)))
    [patient] = patients.head(1).to_dict("records")
    model.answer(patient | {"lab0": None}, allow_missing=True)
    drivers(model, patient)
    if isinstance(model, rxrule.Model):
        model.recommend(patients)
        model.validate(draw(len(trial) + 50, patients.shape[1]), extrapolate=True)
    else:
        model.score(patients)

def note(kernel, signature, compile=Dispatcher.compile):
    print(kernel.py_func.__qualname__, signature)
    return compile(kernel, signature)

role, folder = sys.argv[1:]
(warm_up.warm_up if role == "worker" else warm_up.warm_up_serving)()
assert ("sklearn" in sys.modules) == (role == "worker")
Dispatcher.compile = note
for number, (trial, fields) in enumerate(cases()):
    with open(f"{folder}/{number}", "wb" if role == "worker" else "rb") as file:
        file.write(to_bytes(fit(trial, fields))) if role == "worker" else ask(trial, fields, file.read())
"""


@pytest.mark.slow
def test_a_warm_worker_and_a_warm_api_load_no_further_kernel(tmp_path):
    for role in ("worker", "api"):
        command = [sys.executable, "-c", SCRIPT, role, tmp_path]
        assert subprocess.check_output(command, cwd=Path(__file__).parent.parent, text=True) == "", role
