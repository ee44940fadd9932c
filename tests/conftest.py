import os
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def data_folder():
    folder = os.environ.get("RXRULE_TEST_DATA")
    if not folder:
        pytest.skip("RXRULE_TEST_DATA does not name the folder that holds data/")
    return Path(folder) / "data"
