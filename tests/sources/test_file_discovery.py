import os
from pathlib import Path

import pytest

from babyagi.errors import SettingsError
from babyagi.sources.file_discovery import find_files
from babyagi.sources.protected import is_protected


def write_files(root, *names):
    for name in names:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text("text")


@pytest.mark.parametrize(
    "name",
    [".env", ".ENV.local", "a/.git/config", "babyagi.toml", "id_ed25519", "tls.pem", "tls.pem. ", "home/journal.db"],
)
def test_secret_and_settings_paths_are_protected(tmp_path, name):
    assert is_protected(tmp_path / name, tmp_path / "home")


@pytest.mark.parametrize("name", ["environment.md", "keynote.txt", "homework/a.txt", "github.md"])
def test_ordinary_paths_are_not_protected(tmp_path, name):
    assert not is_protected(tmp_path / name, tmp_path / "home")


def test_directory_listing_skips_ignored_and_protected_files(tmp_path):
    write_files(tmp_path, "b c.txt", "a/x.md", ".env", ".git/config", "node_modules/m.js", "home/journal.db", "tls.key")
    files = {file.uri: file.error for file in find_files([tmp_path], tmp_path / "home")}
    assert list(files) == ["file:a/x.md", "file:b%20c.txt", "file:tls.key"]
    assert [bool(error) for error in files.values()] == [False, False, True]


def test_files_with_the_same_name_get_unique_uris(tmp_path):
    write_files(tmp_path, "2023/report.txt", "2024/report.txt")
    paths = [tmp_path / "2023/report.txt", tmp_path / "2024/report.txt", tmp_path / "2024"]
    assert [file.uri for file in find_files(paths, Path("home"))] == ["file:report.txt", "file:2024/report.txt"]


@pytest.mark.skipif(os.name == "nt", reason="Links need privileges there")
def test_symlinks_cannot_escape_the_input_directory(tmp_path):
    write_files(tmp_path, "docs/a.txt", "docs/.env", "docs-private/b.txt")
    targets = {"inner": "a.txt", "out": "../docs-private/b.txt", "folder": "../docs-private", "keys": ".env"}
    for name, target in (targets | {"dangling": "nothing", "loop": "loop", "up": "."}).items():
        (tmp_path / "docs" / name).symlink_to(target)
    os.mkfifo(tmp_path / "docs/pipe")
    files = find_files([tmp_path / "docs"], tmp_path / "home")
    assert [file.uri for file in files if not file.error] == ["file:a.txt", "file:inner"]
    assert len(files) == 9


@pytest.mark.parametrize(
    ("name", "expected_message"), [("gone.txt", "does not exist"), (".env", "protected"), ("empty", "no files")]
)
def test_invalid_input_path_raises_settings_error(tmp_path, name, expected_message):
    write_files(tmp_path, ".env")
    (tmp_path / "empty").mkdir()
    with pytest.raises(SettingsError, match=expected_message):
        find_files([tmp_path / name], tmp_path / "home")
