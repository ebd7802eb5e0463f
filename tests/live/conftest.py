import pytest

pytest.register_assert_rewrite("harness", "victim")


@pytest.fixture(autouse=True)
def no_sanitizer_reports(tmp_path_factory, monkeypatch):
    """Fails a test if a sanitized pmp, or its tracer, reported anything, whatever became of its stderr."""
    folder = tmp_path_factory.mktemp("sanitizers")
    monkeypatch.setenv("ASAN_OPTIONS", f"log_path={folder}/asan:exitcode=99")
    monkeypatch.setenv("UBSAN_OPTIONS", f"log_path={folder}/ubsan:exitcode=99:print_stacktrace=1")
    yield
    reports = "\n".join(path.read_text(errors="replace") for path in folder.iterdir())
    if "ERROR:" in reports or "runtime error" in reports:
        pytest.fail(reports, pytrace=False)
