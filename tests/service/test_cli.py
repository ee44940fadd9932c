import socket

import pytest

from rxrule.service.logs import describe_fault
from rxrule.service.settings import Settings
from tests.service.processes import Command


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


def test_a_logged_fault_says_where_but_never_quotes_a_value():
    value = "<40"
    with pytest.raises(ValueError, match=value) as caught:
        float(value)
    assert "test_cli.py" in describe_fault(caught.value)
    assert value not in describe_fault(caught.value)
