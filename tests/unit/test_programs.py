"""Runs each cmocka program that was built beside $PMP, so that one report covers every test."""
import pytest

from harness import PATIENCE, PMP, ROOT, execute


@pytest.mark.parametrize("name", sorted(source.stem for source in (ROOT / "tests/unit").glob("test_*.c")))
def test_unit(name):
    done = execute(PMP.parent / "unit" / name, cwd=ROOT, timeout=5 * PATIENCE)
    if done.returncode != 0:
        pytest.fail(f"exit status {done.returncode}\n{done.stdout}{done.stderr}", pytrace=False)
