import json
import socket
import subprocess
import sys

import pytest

import rxrule
from rxrule.cli.main import main
from rxrule.service.logs import describe_fault
from rxrule.service.settings import Settings
from rxrule.simulation.demo import DEMO_PATIENT, DEMO_SPEC, demo_trial
from tests.service.processes import Command, Server


def complaint(folder, *words, database_url="sqlite:///rxrule.db"):
    with Command(folder, database_url, *words) as command:
        assert command.process.wait(120) == 1
        assert "Traceback" not in command.log
        return command.log


def test_the_service_listens_on_loopback_by_default(monkeypatch):
    monkeypatch.delenv("RXRULE_HOST", raising=False)
    assert Settings().host == "127.0.0.1"


@pytest.mark.parametrize("url", ["sqlite://", "sqlite:///:memory:", "mysql://localhost/trials", "trials.db"])
def test_a_database_that_cannot_work_is_refused(url):
    with pytest.raises(ValueError, match="sqlite:///PATH"):
        Settings(database_url=url)


def test_a_database_that_cannot_be_opened_is_reported_in_a_line(tmp_path):
    assert "RXRULE_DATABASE_URL" in complaint(tmp_path, "serve", database_url="sqlite:///no/such/folder.db")


def test_a_file_that_is_no_database_is_reported_and_left_alone(tmp_path):
    (tmp_path / "rxrule.db").write_text("arm,outcome\n" * 100)
    assert "file is not a database" in complaint(tmp_path, "serve", "--port", "0")
    assert (tmp_path / "rxrule.db").read_text() == "arm,outcome\n" * 100


def test_a_port_in_use_is_reported_in_a_line(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert "--port" in complaint(tmp_path, "serve", "--port", str(taken.getsockname()[1]))


def test_a_file_that_is_no_model_is_reported_before_the_service_starts(tmp_path):
    (tmp_path / "trial.csv").write_text("arm,outcome\n")
    assert "not an rxrule model file" in complaint(tmp_path, "serve", "--model", "trial.csv")


@pytest.mark.slow
def test_a_saved_model_is_served_under_its_name_and_stored_once(tmp_path):
    first, second = (rxrule.fit(demo_trial(seed=seed), **DEMO_SPEC, evaluation="none") for seed in (0, 1))
    for model, stored in ((first, 1), (first, 1), (second, 2)):
        model.save(tmp_path / "Breast 2.rxrule")
        with Server(tmp_path, "sqlite:///rxrule.db", "--workers", "0", "--model", "Breast 2.rxrule") as server:
            answer = server.client.get("/recommend", params={"model": "breast-2", **DEMO_PATIENT}).json()
            assert answer["benefit"] == pytest.approx(model.answer(DEMO_PATIENT)["benefit"])
            assert server.client.get("/models").json()["total"] == stored


def test_a_logged_fault_says_where_but_never_quotes_a_value():
    value = "<40"
    with pytest.raises(ValueError, match=value) as caught:
        float(value)
    assert "test_cli.py" in describe_fault(caught.value)
    assert value not in describe_fault(caught.value)


def test_a_logged_warning_says_where_but_never_quotes_a_value():
    script = """if True:
        import warnings
        from rxrule.service.logs import configure_logs
        configure_logs("info", "json")
        warnings.warn("age.py:1: Is: 53.904", RuntimeWarning)
    """
    logged = subprocess.run([sys.executable, "-c", script], capture_output=True, check=True).stderr
    assert json.loads(logged)["message"] == "RuntimeWarning at <string>:5"


@pytest.mark.parametrize(
    "command", [[], ["serve"], ["worker"], ["keys"], ["migrate"], ["compile"], ["describe"], ["recommend"], ["report"]]
)
def test_help_loads_no_heavy_library(command):
    words = [sys.executable, "-X", "importtime", "-m", "rxrule.cli.main", *command, "--help"]
    printed = subprocess.run(words, capture_output=True, text=True, check=True)
    imported = {line.rpartition("|")[2].strip() for line in printed.stderr.splitlines()}
    assert printed.stdout.startswith("usage: rxrule")
    assert imported & {"argparse", "numpy", "pydantic", "sqlalchemy", "uvicorn"} == {"argparse"}


def test_no_process_imports_a_stray_file_from_the_working_folder(server):
    """The `server` fixture has such files. A large body starts a child of the API, and the demo a worker's."""
    response = server.client.post("/datasets", files={"file": ("a.csv", demo_trial(4000).to_csv(index=False))})
    server.client.delete(response.headers["location"]).raise_for_status()
    assert server.client.get("/models/demo").json()["status"] == "ready"
    assert "stray" not in server.log


def test_making_a_key_names_the_database_but_prints_only_the_key_as_output(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("RXRULE_DATABASE_URL", raising=False)
    monkeypatch.setattr("rxrule.cli.startup.configure_logs", lambda *_: None)
    main(["keys", "create", "ward", "--role", "recommend"])
    printed = capsys.readouterr()
    assert str(tmp_path.resolve() / "rxrule.db") in printed.err
    assert len(printed.out.split()) == 1
