"""Each test runs a copy of the package in new processes, as an upgrade or a container would."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import rxrule

# `caller` inlines a constant from another file, which numba's own check does not look at.
CALLER = """
from rxrule.kernels.compiling import kernel
from rxrule.kernels.constant import ANSWER

@kernel
def caller():
    return ANSWER
"""
SCRIPT = """
from rxrule.kernels.cache import cache_folder
from rxrule.kernels.caller import caller
print(caller(), cache_folder())
"""


@pytest.fixture
def kernels(tmp_path):
    folder = tmp_path / "site/rxrule/kernels"
    shutil.copytree(Path(rxrule.__file__).parent / "kernels", folder, ignore=shutil.ignore_patterns("__pycache__"))
    (folder.parent / "__init__.py").touch()
    (folder / "caller.py").write_text(CALLER)
    (folder / "constant.py").write_text("ANSWER = 1")
    (tmp_path / "temporary").mkdir()
    return folder


def run(tmp_path, cache):
    """The kernel's answer, the cache's folder, and whether the user was told of compiling."""
    environment = os.environ | {"NUMBA_CACHE_DIR": str(cache), "TMPDIR": str(tmp_path / "temporary")}
    command = [sys.executable, "-B", "-c", SCRIPT]
    done = subprocess.run(command, cwd=tmp_path / "site", env=environment, capture_output=True, text=True, check=True)
    answer, folder = done.stdout.split()
    return int(answer), Path(folder), "compiling" in done.stderr


def test_an_upgrade_of_another_file_is_compiled_afresh_and_nothing_is_written_to_the_installation(kernels, tmp_path):
    installed = set(kernels.rglob("*"))
    answer, folder, told = run(tmp_path, tmp_path / "cache")
    assert (answer, folder.parent, told) == (1, tmp_path / "cache", True)
    assert run(tmp_path, tmp_path / "cache") == (1, folder, False)
    (kernels / "constant.py").write_text("ANSWER = 2")
    assert run(tmp_path, tmp_path / "cache")[::2] == (2, True)
    assert set(kernels.rglob("*")) == installed


def test_with_nowhere_to_write_the_cache_is_a_temporary_folder_that_nobody_else_can_change(kernels, tmp_path):
    unwritable = kernels / "caller.py/cache"
    _, folder, _ = run(tmp_path, unwritable)
    assert (folder.parent.parent, folder.parent.stat().st_mode & 0o777) == (tmp_path / "temporary", 0o700)
    folder.parent.chmod(0o777)
    answer, other, told = run(tmp_path, unwritable)
    assert (answer, told, other.is_relative_to(folder.parent)) == (1, True, False)
