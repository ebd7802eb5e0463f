"""Runs each cmocka program that was built beside $PMP, so that one report covers every test."""
import re

import pytest

from harness import PATIENCE, PMP, ROOT, execute
from victim import UNSUPPORTED


@pytest.mark.parametrize("name", sorted(source.stem for source in (ROOT / "tests/unit").glob("test_*.c")))
def test_unit(name):
    done = execute(PMP.parent / "unit" / name, cwd=ROOT, timeout=5 * PATIENCE)
    if done.returncode == UNSUPPORTED and (reason := re.fullmatch(r"skipped: (.+)\n", done.stdout)):
        pytest.skip(f"{name}: {reason[1]}")
    if done.returncode != 0:
        pytest.fail(f"exit status {done.returncode}\n{done.stdout}{done.stderr}", pytrace=False)
    passed = re.findall(r"^\[ +OK \] ", done.stdout, re.M)
    skipped = re.findall(r"^(?:skipped: (.+)\n)?\[ +SKIPPED \] (\w+)$", done.stdout.partition("test(s) run")[0], re.M)
    assert passed or skipped, "the program ran no test"
    assert all(reason for reason, _ in skipped), "a skip needs a reason: use skip_because() from skipping.h"
    if skipped:
        pytest.skip(f"{name}: {len(passed)} passed, and skipped "
                    + ", ".join(f"{test} ({reason})" for reason, test in skipped))
