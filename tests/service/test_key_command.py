from rxrule.cli.main import main


def test_making_a_key_names_the_database_but_prints_only_the_key_as_output(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("RXRULE_DATABASE_URL", raising=False)
    monkeypatch.setattr("rxrule.cli.startup.configure_logs", lambda *_: None)
    main(["keys", "create", "ward", "--role", "recommend"])
    printed = capsys.readouterr()
    assert str(tmp_path.resolve() / "rxrule.db") in printed.err
    assert len(printed.out.split()) == 1
