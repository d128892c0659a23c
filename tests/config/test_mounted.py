import pytest
from django.core.exceptions import ImproperlyConfigured

from config.settings.mounted import for_the_environment, read_variables
from sealing.workspaces import setup
from tests.support.installation import Installation


def test_files_are_read_as_variables_and_other_entries_are_left_alone(tmp_path):
    (tmp_path / "REDIS_URL").write_bytes(b"\xef\xbb\xbfredis://here\r\n")
    (tmp_path / "..data").mkdir()
    (tmp_path / "notes.txt").touch()
    assert read_variables(str(tmp_path)) == {"REDIS_URL": "redis://here"}


@pytest.mark.parametrize("content", [b"\n", b"hunter2\xff", b"hunter2\0"])
def test_an_unusable_file_is_named_and_never_echoed(tmp_path, content):
    (tmp_path / "DATABASE_URL").write_bytes(content)
    with pytest.raises(ImproperlyConfigured, match="DATABASE_URL is empty, or is not UTF-8") as caught:
        read_variables(str(tmp_path))
    assert "hunter2" not in str(caught.value)


def test_a_missing_folder_stops_the_gate_rather_than_leaving_it_on_sqlite(tmp_path):
    with Installation(tmp_path) as installation:
        installation.env["COUNTERFOIL_SECRETS"] = str(tmp_path / "absent")
        assert "COUNTERFOIL_SECRETS: cannot read" in installation.run("init", status=2).stderr
        assert not installation.home.exists()


def test_only_what_is_read_from_the_environment_alone_goes_there(monkeypatch):
    monkeypatch.setenv("SET_KEY", "set")
    monkeypatch.delenv("MODEL_KEY", raising=False)
    names = ("DATABASE_URL", "COUNTERFOIL_DEFAULT_URL", "COUNTERFOIL_URL", "MODEL_KEY", "SET_KEY")
    exported = for_the_environment(dict.fromkeys(names, "file"))
    assert exported == {"COUNTERFOIL_URL": "file", "MODEL_KEY": "file", "SET_KEY": "set"}


def test_a_workspace_takes_its_secret_from_a_file_unless_the_environment_has_it(db, settings, monkeypatch):
    settings.MOUNTED_SECRETS = {"COUNTERFOIL_DEFAULT_ERP": "file"}
    assert setup.secret("default", "ERP") == "file"
    monkeypatch.setenv("COUNTERFOIL_DEFAULT_ERP", "set")
    assert setup.secret("default", "ERP") == "set"
