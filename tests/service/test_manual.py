"""The manual's commands, run as written against a real service."""

import os
import re
import shutil
import subprocess
import sys

import pytest

from tests.test_docs import ROOT

pytestmark = pytest.mark.skipif(not (shutil.which("curl") and shutil.which("jq")), reason="needs curl and jq on PATH")


def follow(page, language, server, folder):
    """What the page's examples in that language print. Any refusal fails."""
    script = "".join(re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text(), re.S))
    script = script.replace("http://127.0.0.1:8000", server.address)
    strict = 'curl() { command curl --fail "$@"; }\n'
    command = (
        ["bash", "-euo", "pipefail", "-c", strict + script] if language == "sh" else [sys.executable, "-c", script]
    )
    return subprocess.check_output(command, cwd=folder, env=os.environ | {"no_proxy": "127.0.0.1"}, text=True)


def test_the_readme_fits_a_model_and_asks_it(server, tmp_path):
    printed = follow("README.md", "sh", server, tmp_path)
    assert "this rule beat giving everyone any one arm" in printed
    assert '"recommendation":"chemotherapy"' in printed


def test_the_apis_examples_are_accepted(server, tmp_path):
    assert '"recommendations":[' in follow("docs/api.md", "sh", server, tmp_path)


def test_the_worked_analysis_finds_what_it_says(server, tmp_path, data_folder):
    shutil.copy(data_folder / "colon.csv", tmp_path)
    printed = follow("docs/worked-analysis.md", "sh", server, tmp_path)
    assert '"used": 619' in printed
    assert '"verdict": "one_arm_for_all"' in printed
    assert re.search(r'^2,"B",.*nodes.* is unknown', printed, re.M)
    assert "Best arm overall" in (tmp_path / "report.html").read_text()
    gain = server.client.get("/models/colon").json()["evaluation"]["gain"]
    assert [gain["Obs"]["estimate"], gain["Lev+5FU"]["estimate"]] == pytest.approx([0.1, 0], abs=0.015)
    assert follow("docs/worked-analysis.md", "python", server, tmp_path).startswith("Lev+5FU (one_arm_for_all)")
    server.client.delete("/aliases/colon").raise_for_status()
