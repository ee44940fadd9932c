import os
from dataclasses import replace
from pathlib import Path

import pytest

from rxrule.methods.registry import METHODS


@pytest.fixture(scope="session")
def data_folder():
    folder = os.environ.get("RXRULE_TEST_DATA")
    if not folder:
        pytest.skip("RXRULE_TEST_DATA does not name the folder that holds data/")
    return Path(folder) / "data"


@pytest.fixture
def threads_at_any_size(monkeypatch):
    for name, method in METHODS.items():
        monkeypatch.setitem(METHODS, name, replace(method, fewest_cells_to_share=0))
