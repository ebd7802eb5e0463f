import fcntl
import tempfile
from pathlib import Path
from types import SimpleNamespace

import pytest

pytest.register_assert_rewrite("harness", "victim")


@pytest.fixture(autouse=True)
def no_sanitizer_reports(tmp_path_factory, monkeypatch):
    """Fails a test if a sanitized pmp, or its tracer, reported anything, whatever became of its stderr."""
    # pytest's own mktemp looks through every folder that it has made.
    folder = Path(tempfile.mkdtemp(prefix="sanitizers-", dir=tmp_path_factory.getbasetemp()))
    monkeypatch.setenv("ASAN_OPTIONS", f"log_path={folder}/asan:exitcode=99")
    monkeypatch.setenv("UBSAN_OPTIONS", f"log_path={folder}/ubsan:exitcode=99:print_stacktrace=1")
    yield
    reports = "\n".join(path.read_text(errors="replace") for path in folder.iterdir())
    if "ERROR:" in reports or "runtime error" in reports:
        pytest.fail(reports, pytrace=False)


def is_alone(test):
    return test is not None and test.get_closest_marker("alone") is not None


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_protocol(item, nextitem):
    item.keeps_the_machine = is_alone(item) and is_alone(nextitem)


@pytest.fixture(scope="session")
def locks(request, tmp_path_factory):
    base = tmp_path_factory.getbasetemp()
    folder = base.parent if hasattr(request.config, "workerinput") else base
    with open(folder / "machine.lock", "w") as machine, open(folder / "gate.lock", "w") as gate:
        yield SimpleNamespace(machine=machine, gate=gate, is_kept=False)


@pytest.fixture(autouse=True)
def share_the_machine(request, locks):
    """Keeps other workers out while a run of tests marked `alone` lasts. The gate stops them from starving it."""
    if not locks.is_kept:
        fcntl.flock(locks.gate, fcntl.LOCK_EX)
        fcntl.flock(locks.machine, fcntl.LOCK_EX if is_alone(request.node) else fcntl.LOCK_SH)
        fcntl.flock(locks.gate, fcntl.LOCK_UN)
    yield
    locks.is_kept = request.node.keeps_the_machine
    if not locks.is_kept:
        fcntl.flock(locks.machine, fcntl.LOCK_UN)
