import json
import shutil

import pytest

import rxrule
from tests.service.format_1.write import FOLDER
from tests.service.test_access import api


def test_the_model_files_and_the_database_of_format_1_give_the_same_answers(tmp_path):
    kept = json.loads((FOLDER / "answers.json").read_text())
    client = api(f"sqlite:///{shutil.copy(FOLDER / 'database.sqlite', tmp_path)}")
    assert kept["answers"]
    for name, expected in kept["answers"].items():
        path = "/recommend" if "recommendation" in expected else "/score"
        served = client.get(path, params={"model": name, **kept["patient"]}).json()
        for answer in (served, rxrule.load(FOLDER / f"{name}.rxrule").answer(kept["patient"])):
            for field, value in expected.items():
                exact = field == "warnings" or not isinstance(value, float | list | dict)
                assert answer[field] == (value if exact else pytest.approx(value, rel=1e-9)), (name, field)
