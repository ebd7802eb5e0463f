"""The check for include circles, on small trees made for it."""
import subprocess
import sys

import pytest

from harness import ROOT


def check(tree, includes):
    """`includes` maps each file to the headers that it includes."""
    for name, headers in includes.items():
        (tree / name).parent.mkdir(parents=True, exist_ok=True)
        (tree / name).write_text("".join(f'#include "{header}"\n' for header in headers.split()))
    command = [sys.executable, ROOT / ".make/check_layers.py", "--circles"]
    done = subprocess.run(command, cwd=tree, capture_output=True, text=True)
    return done.returncode, [line for line in done.stderr.splitlines() if not line.startswith(" ")]


def test_includes_that_point_one_way_pass(tmp_path):
    tree = {"pmp/x/a.c": "x/a.h x/b.h x/y/c.h stdio.h", "pmp/x/a.h": "", "pmp/x/b.h": "x/y/c.h", "pmp/x/y/c.h": ""}
    assert check(tmp_path, tree) == (0, [])


@pytest.mark.parametrize("tree, circle", [
    ({"pmp/x/a.h": "x/b.h", "pmp/x/b.h": "x/c.h", "pmp/x/c.h": "x/a.h"},
     "files: pmp/x/a -> pmp/x/b -> pmp/x/c -> pmp/x/a"),
    ({"tui/a.c": "tui/b.h", "tui/a.h": "", "tui/b.c": "a.h", "tui/b.h": ""},
     "files: tui/a -> tui/b -> tui/a"),
    ({"pmp/x/a.c": "x/y/b.h", "pmp/x/y/b.h": "x/c.h", "pmp/x/c.h": ""},
     "folders: pmp/x -> pmp/x/y -> pmp/x"),
], ids=["headers", "through .c files", "a folder and its subfolder"])
def test_a_circle_is_refused_and_named(tmp_path, tree, circle):
    assert check(tmp_path, tree) == (1, [f"include circle of {circle}"])
