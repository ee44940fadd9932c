import json
import shutil
from hashlib import sha256
from pathlib import Path

import pytest

import rxrule

FOLDER = Path(__file__).with_name("format_1")


def test_the_files_of_format_1_are_still_those_of_the_first_release():
    """Users hold files like these. If this fails, restore them from git: never write them again.

    `LC_ALL=C sha256sum * | sha256sum` in the folder gives the same digest.
    """
    listing = "".join(f"{sha256(file.read_bytes()).hexdigest()}  {file.name}\n" for file in sorted(FOLDER.glob("*.*")))
    assert sha256(listing.encode()).hexdigest() == "dfb74e07c28affaafcbfb8f30058f6634248c7ff60de0427ef6b0d503158c75a"


def test_the_model_files_and_the_database_of_format_1_give_the_same_answers(api, tmp_path):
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
