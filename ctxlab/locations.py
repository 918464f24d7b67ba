"""Where the notebooks, the samples and the cache are, in a checkout and in an installed wheel."""

import os
from pathlib import Path

PACKAGE = Path(__file__).resolve().parent
ROOT = PACKAGE / "bundled" if (PACKAGE / "bundled").is_dir() else PACKAGE.parent
NOTEBOOKS = ROOT / "notebooks"
SAMPLES = ROOT / "data/samples"
SAMPLE_STORY = ROOT / "data/stories/buried-rule.jsonl"
SAMPLE_RUNS = ROOT / "data/runs"
PUBLIC_DATA = ROOT / "data/public"
FIVE_CALLS = ROOT / "data/stories/five-calls.jsonl"
DEFAULT_SAMPLE = ROOT / "data/stories/shop.jsonl.gz"
SAMPLE = SAMPLES / "codex/session.jsonl"
IN_REPORT = "CTXLAB_IN_REPORT"  # a variable that is set in the kernel of a report
NUMBERING = "CTXLAB_NUMBERING"  # and one that names the file of the numbers that a redacted batch gives to names


def asset(name: str) -> str:
    """A script, style sheet or template of the package."""
    return next(PACKAGE.glob(f"*/assets/{name}")).read_text(encoding="utf-8")


def cache_folder() -> Path:
    if moved := os.environ.get("CTXLAB_CACHE"):
        return Path(moved).expanduser().absolute()
    from platformdirs import user_cache_path

    return user_cache_path("ctxlab")


def data_folder() -> Path:
    """For what cannot be made again, unlike the cache."""
    from platformdirs import user_data_path

    return user_data_path("ctxlab")


def names_many(name: str) -> bool:
    """Whether the name is a folder or a glob, and not one session."""
    path = os.path.expanduser(name)
    return os.path.isdir(path) or (any(mark in path for mark in "*?[") and not os.path.exists(path))


def shown_path(path: Path) -> str:
    return f"~/{path.relative_to(Path.home()).as_posix()}" if path.is_relative_to(Path.home()) else str(path)
