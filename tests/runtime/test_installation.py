import json
import shlex
import sys
from importlib import metadata
from pathlib import Path

import pytest

from fewtok.runtime.imports import install_command

PIP = [sys.executable, "-m", "pip", "install"]
BY_NAME = ["fewtok[lm]==0.3"]
GIT = {"vcs_info": {"vcs": "git", "commit_id": "abc123", "requested_revision": "main"}}


@pytest.fixture
def command_for(tmp_path, monkeypatch):
    """The command's words, for an installation that recorded this origin."""
    record = tmp_path / "fewtok-0.3.dist-info"
    record.mkdir()
    (record / "METADATA").write_text("Metadata-Version: 2.1\nName: fewtok\nVersion: 0.3\n")
    monkeypatch.setattr(metadata, "distribution", lambda _: metadata.PathDistribution(record))

    def words(origin, installer="pip"):
        (record / "INSTALLER").write_text(f"{installer}\n")
        if origin:
            (record / "direct_url.json").write_text(json.dumps(origin))
        return shlex.split(install_command("lm"))

    return words


def test_a_checkout_stays_editable_and_its_path_stays_one_word(command_for, tmp_path):
    (folder := tmp_path / "Zoë's $HOME").mkdir()
    origin = {"url": folder.as_uri(), "dir_info": {"editable": True}}
    assert command_for(origin) == [*PIP, "-e", f"{folder}[lm]"]
    assert command_for(origin | {"dir_info": {}}) == [*PIP, f"fewtok[lm] @ {folder.as_uri()}"]


def test_a_wheel_is_named_while_it_exists(command_for, tmp_path):
    wheel = tmp_path / "fewtok-0.3-py3-none-any.whl"
    origin = {"url": wheel.as_uri(), "archive_info": {}}
    assert command_for(origin) == PIP + BY_NAME
    wheel.touch()
    assert command_for(origin) == [*PIP, f"fewtok[lm] @ {wheel.as_uri()}"]


@pytest.mark.parametrize("url", ["https://example.org/fewtok.git", "ssh://git@example.org/fewtok.git"])
def test_a_repository_is_held_to_the_installed_commit(command_for, url):
    assert command_for({"url": url, **GIT}) == [*PIP, f"fewtok[lm] @ git+{url}@abc123"]
    inside = command_for({"url": url, "subdirectory": "python", **GIT})
    assert inside[-1] == f"fewtok[lm] @ git+{url}@abc123#subdirectory=python"


def test_a_local_repository_is_given_a_host(command_for, tmp_path):
    words = command_for({"url": tmp_path.as_uri(), **GIT})
    assert words == [*PIP, f"fewtok[lm] @ git+file://localhost{tmp_path}@abc123"]


@pytest.mark.parametrize(
    "url",
    [
        "https://me:secret@example.org/fewtok.git",
        "https://git:secret@example.org/fewtok.git",
        "https://secret@example.org/fewtok.git",
        "https://example.org/fewtok.git?signature=secret",
    ],
)
def test_a_url_with_credentials_is_never_shown(command_for, url):
    assert command_for({"url": url, **GIT}) == PIP + BY_NAME


def test_an_environment_of_uv_is_served_by_uv(command_for):
    assert command_for(None, "uv") == ["uv", "pip", "install", "--python", sys.executable, *BY_NAME]


def test_a_checkout_that_is_not_installed_is_never_sought_on_an_index(monkeypatch):
    def absent(name):
        raise metadata.PackageNotFoundError(name)

    monkeypatch.setattr(metadata, "distribution", absent)
    assert shlex.split(install_command("lm")) == [*PIP, "-e", f"{Path(__file__).parents[2]}[lm]"]
