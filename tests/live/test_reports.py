"""The text reports, from real programs and from saved files."""
import re
import shutil

import pytest
from harness import PROGRAMS, build, execute, need, pmp, run, started, wait_asleep
from viewing import viewing

REPORTS = "stacks dump functions callers tree lines threads gil calls".split()
ROW = re.compile(r" *(\d+) +([\d.]+)%  (\S.*)")


def rows(text):
    return [line for line in text.splitlines() if line and not line.startswith("#")]


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    """main, outer, middle and inner, which spins."""
    path = tmp_path_factory.mktemp("reports") / "chain.pprof"
    with started(build("chain.c"), "spin") as target:
        pmp("--max=50", "--freq=200", "-o", path, target.pid)
    return path


def report(path, name, *options):
    return pmp("--load", path, f"--format={name}", *options).stdout


def test_stacks_are_rows_under_a_header(saved):
    text = report(saved, "stacks")
    assert re.match(r"# chain \(\d+\): 50 ticks at 200 Hz, 1 thread, 50 samples, \d+ ticks? missed\n"
                    r"# Target process suspended [\d.]+% of [\d.]+ seconds\n", text)
    found = [ROW.fullmatch(line) for line in rows(text)]
    assert sum(int(row[1]) for row in found) == 50
    assert "inner:middle:outer:main" in found[0][3]


def test_one_tick_is_a_dump():
    with started(build("chain.c"), "spin") as target:
        text = pmp("--max=1", target.pid).stdout
    assert f'Thread {target.pid} "chain": ' in text
    assert re.search(r"^# Target process (suspended [\d.]+ ms|not suspended)$", text, re.M)
    assert "\n    main\n" in text


def test_a_dump_of_sleepers_suspends_nothing():
    with started(build("chain.c"), "epoll") as target:
        wait_asleep(target.pid)
        assert "\n# Target process not suspended\n" in pmp("--max=1", target.pid).stdout


def test_functions_of_one_module(saved):
    table = [line.split() for line in rows(report(saved, "functions", "--module=chain"))]
    assert table[0][-2:] == ["chain", "inner"]
    assert {row[-2] for row in table} == {"chain"}
    assert ["0.00%", "100.00%"] in [row[:2] for row in table if row[-1] == "main"]


def test_callers_and_callees(saved):
    table = [line.split() for line in rows(report(saved, "callers", "--focus=^middle$"))[1:]]
    assert [(row[0], row[-1]) for row in table] == [
        ("caller", "outer"), ("total", "middle"), ("self", "middle"), ("callee", "inner")]


def test_a_tree_indents_callees(saved):
    assert re.search(r"%( +)outer\n.*%\1  middle\n.*%\1    inner\n", report(saved, "tree"))


def test_lines_quote_the_source(saved):
    text = report(saved, "lines", "--focus=^middle$")
    path = re.search(r"^# (/.*chain\.c)$", text, re.M)[1]
    number, quoted = re.search(r"^ +100\.00% +(\d+)  (.*)", text, re.M).groups()
    with open(path) as source:
        assert source.read().splitlines()[int(number) - 1] == quoted
    assert "inner(" in quoted


@pytest.mark.parametrize("furnish, listed, doubted", [
    ('sed "s|$| /* inside */|" "$2" >"$1/chain.c"', "inside", False),
    ("true", "inner", True),
], ids=["its own", "only ours"])
def test_source_comes_from_the_targets_container(tmp_path, furnish, listed, doubted):
    if execute(need("unshare"), "--mount", "true").returncode:
        pytest.skip("may not make a mount namespace")
    folder, program = tmp_path / "src", tmp_path / "chain"
    folder.mkdir()
    run(need("gcc"), "-D_GNU_SOURCE", "-O2", "-g", shutil.copy(PROGRAMS / "chain.c", folder), "-o", program)
    script = f'mount -t tmpfs none "$1" && {furnish} && exec "$3" spin'
    with started("unshare", "--mount", "sh", "-c", script, "sh", folder, PROGRAMS / "chain.c", program) as target:
        text = pmp("--max=10", "--format=lines", target.pid).stdout
        with viewing(target.pid) as view:
            view.wait_for("inner")
            screen = view.press("5", then="Self +Line")
    for shown in text, screen:
        assert listed in shown
        assert ("outside the target's container" in shown) == doubted


@pytest.mark.parametrize("name", REPORTS)
def test_a_profile_does_not_differ_from_itself(saved, name):
    if name == "dump":
        assert "cannot show a comparison" in pmp("--load", saved, "-f", name, "--diff", saved, status=2).stderr
    else:
        assert set(re.findall(r" ([-+]\d+\.\d\d.?)", report(saved, name, "--diff", saved))) <= {"+0.00~"}


def test_a_comparison_is_of_shares(tmp_path):
    (tmp_path / "before").write_text("main;slow 100\nmain;steady 300\nmain;fixed 600\n")
    (tmp_path / "after").write_text("main;slow 1390\nmain;steady 610\n")
    assert [line.split() for line in rows(report(tmp_path / "after", "stacks", "--diff", tmp_path / "before"))] == [
        ["0", "0.00%", "60.00%", "-60.00", "fixed:main"],
        ["1390", "69.50%", "10.00%", "+59.50", "slow:main"],
        ["610", "30.50%", "30.00%", "+0.50~", "steady:main"]]


@pytest.mark.parametrize("name", REPORTS)
def test_folded_files_have_no_rate_or_suspension(name):
    text = pmp("--load", "-", "-f", name, input="main;work 7\n").stdout
    assert "7 samples, rate unknown" in text
    assert not re.search(r"Hz|suspended|\b0 ticks|held", text)
