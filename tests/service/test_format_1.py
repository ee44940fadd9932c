import json
import shutil
from hashlib import sha256
from pathlib import Path

import pytest

import rxrule

# `format_1_release` is what commit 8882655 writes. `format_1` came with that commit but was written a little earlier:
# its cards lack `balance_limit`, it has no `owl-2`, and its `auto` is another fit.
DIGESTS = {
    Path(__file__).with_name("format_1"): "dfb74e07c28affaafcbfb8f30058f6634248c7ff60de0427ef6b0d503158c75a",
    Path(__file__).with_name("format_1_release"): "ced8e28efc0bf876e4917b40bb5a193345cdad51d2a58328974202b404583a57",
}
pytestmark = pytest.mark.parametrize("folder", DIGESTS, ids=lambda folder: folder.name)


def test_the_files_of_format_1_are_still_those_of_the_first_release(folder):
    """Users hold files like these. If this fails, restore them from git: never write them again.

    `LC_ALL=C sha256sum * | sha256sum` in the folder gives the same digest.
    """
    listing = "".join(f"{sha256(file.read_bytes()).hexdigest()}  {file.name}\n" for file in sorted(folder.glob("*.*")))
    assert sha256(listing.encode()).hexdigest() == DIGESTS[folder]


def test_the_model_files_and_the_database_of_format_1_give_the_same_answers(folder, api, tmp_path):
    kept = json.loads((folder / "answers.json").read_text())
    client = api(f"sqlite:///{shutil.copy(folder / 'database.sqlite', tmp_path)}")
    assert kept["answers"]
    for name, expected in kept["answers"].items():
        path = "/recommend" if "recommendation" in expected else "/score"
        served = client.get(path, params={"model": name, **kept["patient"]}).json()
        model = rxrule.load(folder / f"{name}.rxrule")
        if "recommendation" in expected:
            # That release recommended the rule's own choice, and gave a number needed to treat for any benefit.
            expected["rule_choice"] = expected.pop("recommendation")
            assert model.answer(kept["patient"], follow="rule")["recommendation"] == expected["rule_choice"]
            expected["recommendation"] = expected["rule_choice" if served["basis"] == "rule" else "best_overall"]
            if expected["interval"] and expected["interval"][0] <= 0:
                expected["nnt"] = None
        for answer in (served, model.answer(kept["patient"])):
            for field, value in expected.items():
                exact = field == "warnings" or not isinstance(value, float | list | dict)
                assert answer[field] == (value if exact else pytest.approx(value, rel=1e-9)), (name, field)
