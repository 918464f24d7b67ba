"""No test, and no notebook's kernel, may see this machine's agent logs, settings or cache."""

import os
import shutil
import sys
import sysconfig
import tempfile
from pathlib import Path

import pytest

from ctxlab.report import FORMAT_CHECKERS

AGENT_FOLDERS = (
    "CLAUDE_CONFIG_DIR",
    "CODEX_HOME",
    "HERMES_HOME",
    "MSWEA_GLOBAL_CONFIG_DIR",
    "OPENCLAW_STATE_DIR",
    "PI_CODING_AGENT_DIR",
    "CURSOR_CONFIG_DIR",
    "OPENCODE_DB",
    "XDG_CONFIG_HOME",
    "XDG_CACHE_HOME",
    "XDG_DATA_HOME",
    "APPDATA",
    "LOCALAPPDATA",
    "CTXLAB_PRICES",
)
CALLING_SESSIONS = ("CLAUDE_CODE_SESSION_ID", "CODEX_THREAD_ID", "CLAUDE_PID")


def pytest_configure(config):
    scratch = tempfile.TemporaryDirectory(ignore_cleanup_errors=True)
    config.add_cleanup(scratch.cleanup)
    for name in AGENT_FOLDERS + CALLING_SESSIONS:
        os.environ.pop(name, None)
    os.environ.update(HOME=scratch.name, USERPROFILE=scratch.name, CTXLAB_CACHE=f"{scratch.name}/cache")
    os.environ["PATH"] = os.pathsep.join([sysconfig.get_path("scripts"), os.environ["PATH"]])
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # tests start hundreds of interpreters
    # nbval's kernels skip the slow format checkers too.
    os.environ["IPYTHONDIR"] = scratch.name
    startup = Path(scratch.name, "profile_default/startup")
    startup.mkdir(parents=True)
    (startup / "quick.py").write_text(f"import sys; sys.modules.update(dict.fromkeys({FORMAT_CHECKERS}))")
    for name in FORMAT_CHECKERS:
        sys.modules.setdefault(name, None)


@pytest.fixture
def home(tmp_path, monkeypatch):
    """An empty home with no session in its cache."""
    folder = tmp_path / "home"
    folder.mkdir()
    for name in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(name, str(folder))
    if (scripts := Path(os.environ["CTXLAB_CACHE"], "scripts")).exists():  # they take seconds to bundle
        shutil.copytree(scripts, tmp_path / "cache/scripts")
    monkeypatch.setenv("CTXLAB_CACHE", str(tmp_path / "cache"))
    return folder


@pytest.fixture(scope="session")
def sample(tmp_path_factory):
    from ctxlab.locations import SAMPLE
    from tests.pages import report

    return report(tmp_path_factory.mktemp("sample"), SAMPLE)


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import sync_playwright

    chromium = os.environ.get("CHROMIUM") or shutil.which("chromium") or shutil.which("chromium-browser")
    if not chromium:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("Chromium is not on PATH or in CHROMIUM")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=["--disable-background-networking"])
