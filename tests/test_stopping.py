"""Real signals to a real process: it ends soon and quietly, and leaves nothing running."""

import os
import re
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import Future, ThreadPoolExecutor

import psutil
import pytest

from benchmarks.copies import renamed
from ctxlab.locations import SAMPLE
from ctxlab.store import workers

pytestmark = pytest.mark.skipif(os.name != "posix", reason="sends POSIX signals")


@pytest.fixture(scope="module")
def sessions(tmp_path_factory):
    folder = tmp_path_factory.mktemp("sessions")
    for n in range(150):
        (folder / f"{n}.jsonl").write_bytes(renamed(SAMPLE.read_bytes(), n))
    return folder


def stopped(words, ready, number):
    """Its standard error, once it has been stopped: by Ctrl-C, which reaches its whole group, or by kill."""
    process = subprocess.Popen(
        [sys.executable, "-m", "ctxlab", *words], stderr=subprocess.PIPE, text=True, start_new_session=True
    )
    while not ready(children := psutil.Process(process.pid).children(recursive=True)):
        assert process.poll() is None, "it ended before it could be stopped"
        time.sleep(0.05)
    (os.killpg if number == signal.SIGINT else os.kill)(process.pid, number)
    errors = process.communicate(timeout=30)[1]
    assert process.returncode == 128 + number, errors
    assert [child.cmdline() for child in psutil.wait_procs(children, timeout=2)[1] if child.status() != "zombie"] == []
    return errors


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
@pytest.mark.parametrize("built", [0, 3])
def test_a_history_stops_with_its_workers(sessions, tmp_path, monkeypatch, number, built):
    monkeypatch.setenv("CTXLAB_CACHE", str(tmp_path))

    def ready(children):
        return len(children) >= 3 and len(list(tmp_path.glob("sessions/*"))) >= built

    assert stopped(["history", sessions], ready, number) == ""
    assert len(list(tmp_path.glob("sessions/*"))) < 150


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_batch_stops_with_its_kernels_and_indexes_what_it_finished(sessions, tmp_path, number):
    errors = stopped(
        ["report", sessions, "-o", tmp_path, "--notebooks", "02"],
        lambda _: len(list(tmp_path.glob("*.html"))) >= 2,
        number,
    )
    assert all(re.match(r"ctxlab: \d+ of 150", line) for line in errors.splitlines()), errors
    links = re.findall(r'href="\./([^"]+)"', (tmp_path / "index.html").read_text())
    assert 1 <= len(links) <= len(list(tmp_path.glob("codex-*.html"))) < 20
    assert all((tmp_path / link).exists() for link in links)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_one_report_stops_in_the_middle_of_a_cell(tmp_path, number):
    import nbformat

    cell = nbformat.v4.new_code_cell(f"import time; open({str(tmp_path / 'began')!r}, 'w').close(); time.sleep(600)")
    nbformat.write(nbformat.v4.new_notebook(cells=[cell]), tmp_path / "slow.ipynb")
    words = ["report", "-o", tmp_path, "--notebooks", tmp_path / "slow.ipynb"]
    assert stopped(words, lambda _: (tmp_path / "began").exists(), number) == ""


def test_no_interrupt_can_leave_a_running_futures_lock_held(monkeypatch):
    """Signals raise on the main thread alone. A lock that one left held there would hang the pool's shutdown."""
    takers = []

    class Watched(threading.Condition):
        def __init__(self, future):
            lock = threading.RLock()
            super().__init__(lock)
            self.future, self.lock, self.acquire = future, lock, self.__enter__

        def __enter__(self):
            if self.future._state != "FINISHED":
                takers.append(threading.current_thread())
            return self.lock.acquire()

    class Pool(ThreadPoolExecutor):
        def submit(self, work, job):
            future = Future()
            future._condition = Watched(future)
            super().submit(lambda: (time.sleep(0.05), future.set_result(b"built")))
            return future

    monkeypatch.setattr(workers, "IN_FLIGHT", 2)
    jobs = [workers.Job(None, None, None, size) for size in range(5)]
    with Pool(2) as pool:
        assert dict(workers.run_all(jobs, pool)) == dict.fromkeys(jobs, b"built")
    assert takers
    assert threading.main_thread() not in takers
