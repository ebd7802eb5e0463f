import fcntl
import tempfile
from pathlib import Path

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


@pytest.fixture(autouse=True)
def share_the_machine(request, tmp_path_factory):
    """Keeps other workers out while a test marked `alone` runs. The gate stops them from starving it."""
    base = tmp_path_factory.getbasetemp()
    folder = base.parent if hasattr(request.config, "workerinput") else base
    with open(folder / "machine.lock", "w") as machine:
        with open(folder / "gate.lock", "w") as gate:
            fcntl.flock(gate, fcntl.LOCK_EX)
            fcntl.flock(machine, fcntl.LOCK_EX if request.node.get_closest_marker("alone") else fcntl.LOCK_SH)
        yield
        fcntl.flock(machine, fcntl.LOCK_UN)  # a child that outlives the test may share the descriptor
