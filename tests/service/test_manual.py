"""The manual's examples, run as written. Blocks marked `sh` call a real service; `bash` and `python` need none."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import rxrule
from tests.test_docs import ROOT

needs_curl = pytest.mark.skipif(not (shutil.which("curl") and shutil.which("jq")), reason="needs curl and jq on PATH")


def follow(page, language, folder, server=None):
    """What the page's examples in that language print. Any refusal fails."""
    script = "".join(re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text(), re.S))
    if server:
        script = 'curl() { command curl --fail "$@"; }\n' + script.replace("http://127.0.0.1:8000", server.address)
    program = [sys.executable, "-W", "error"] if language == "python" else ["bash", "-euo", "pipefail"]
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    environment = os.environ | {"no_proxy": "127.0.0.1", "PATH": path}
    return subprocess.check_output([*program, "-c", script], cwd=folder, env=environment, text=True)


@needs_curl
def test_the_readme_fits_a_model_and_asks_it(server, tmp_path):
    printed = follow("README.md", "sh", tmp_path, server)
    assert "this rule beat giving everyone any one arm" in printed
    assert '"recommendation":"chemotherapy"' in printed


@needs_curl
def test_the_apis_examples_are_accepted(server, tmp_path):
    assert '"recommendations":[' in follow("docs/api.md", "sh", tmp_path, server)


@pytest.mark.slow
def test_the_readmes_commands_need_no_server(tmp_path):
    printed = follow("README.md", "bash", tmp_path)
    assert "Verdict: rule_helps" in printed
    assert '\n1,"chemotherapy",' in printed
    assert not list(tmp_path.glob("*.db"))


@pytest.mark.slow
def test_the_python_pages_examples_run(tmp_path):
    printed = follow("docs/python.md", "python", tmp_path)
    assert re.search(r"^positive +-0\.\d+ +0\.0\d+$", printed, re.M)
    assert re.search(r"^\[(-0\.\d+ *){5}\]$", printed, re.M)


@pytest.mark.slow
def test_the_worked_analysis_finds_what_it_says(tmp_path, data_folder):
    shutil.copy(data_folder / "colon.csv", tmp_path)
    printed = follow("docs/worked-analysis.md", "bash", tmp_path)
    assert "619 were analysed" in printed
    assert "Verdict: one_arm_for_all" in printed
    assert re.search(r'^2,"B","Lev\+5FU",.*nodes.* is unknown', printed, re.M)
    assert "death within 5 years" in (tmp_path / "colon.html").read_text()
    gain = rxrule.load(tmp_path / "colon.rxrule").evaluation.gain
    assert [gain["Obs"].estimate, gain["Lev+5FU"].estimate] == pytest.approx([0.1, 0], abs=0.015)
    assert follow("docs/worked-analysis.md", "python", tmp_path).startswith("Give Lev+5FU")
