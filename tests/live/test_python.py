"""Python frames, on every interpreter that is installed."""
import os
import re
import subprocess
import zlib
from pathlib import Path

import pytest
from harness import (EMULATED, ROOT, SYSTEM_PYTHON, assert_shares, build, count, execute, folded, need,
                     need_free_ptrace, need_root, parse_folded, pmp, run, share, started, total, wait_asleep,
                     wait_until)
from interpreters import FAMILIES, SCRIPTS, STRIPPED, VERSIONS, by_thread, interpreter, need_static_python, strip
from perf_events import need_perf_events, plain_user

# The default pauses such a thread only within 0.3 ms of the kernel's copy, which an emulator often misses.
PROMPT_PAUSES = ["--stop=running"] * EMULATED


@pytest.fixture(params=VERSIONS)
def each(request):
    return interpreter(request.param)


@pytest.fixture(params=FAMILIES)
def family(request):
    return interpreter(request.param)


def line_of(mark):
    lines = (SCRIPTS / "scenes.py").read_text().splitlines()
    return next(number for number, line in enumerate(lines, 1) if line.endswith(f"# {mark}"))


def bare(frames):
    return [frame.split(" (")[0] for frame in frames]


def test_offsets_are_those_of_the_headers(each):
    # The name changes with the tables, so that a cached build is not of older ones.
    tables = "".join((ROOT / "pmp/runtime/python" / name).read_text() for name in ("layout.c", "layout.h"))
    module = each.compile("check_layout.c", f"-shared -fPIC -I{ROOT}/pmp -DTABLES={zlib.crc32(tables.encode())}",
                          "check_layout.so")
    assert re.fullmatch(r"\d\d fields agree\n", run(each.path, "-c", "import check_layout", cwd=module.parent))


def check_mixed_scene(each, threads, leaf):
    thread_start = [each.method("Thread", name) for name in ("_bootstrap", "_bootstrap_inner", "run")]
    if each.version < (3,):
        thread_start[:2] = "__bootstrap", "__bootstrap_inner"
    assert bare(threads["callbacks"][0]) == [
        *thread_start, each.method("mixed.<locals>", "<lambda>"), "bridge_call", "relay", "build_box",
        each.method("Box", "__init__"), each.method("Box", "open"), "bridge_call", "relay", "consume", "produce",
        "leaf", *leaf]
    if each.version > (3,):
        assert bare(threads["coroutines"][0]) == [*thread_start, "drive", "outer", "inner", "leaf", *leaf]
    assert bare(threads["MainThread"][0]) == ["<module>", "mixed", "settle", "bridge_block", "doze", "poll"]


@pytest.mark.parametrize("state, mark, leaf", [("blocked", "BLOCKS", ["bridge_block", "doze", "poll"]),
                                               ("running", "RUNS", ["bridge_spin_without_gil", "grind_left"])])
def test_frames_and_lines_are_in_true_order(each, state, mark, leaf):
    with each.scene("mixed", state) as target:
        threads = by_thread("--max=5", "--lines", *PROMPT_PAUSES, target.pid)
    check_mixed_scene(each, threads, leaf)
    lines = [int(found[1]) for frame in threads["callbacks"][0] if (found := re.search(r"scenes.py:(\d+)", frame))]
    assert lines[1:] == [line_of(name) for name in ("BUILDS", "OPENS", "CALLS BACK", "ITERATES", "YIELDS", mark)]
    assert threads["MainThread"][0][0] == f"<module> (scenes.py:{line_of('STARTS')})"


def test_one_tick_has_the_frames_of_threads_that_compute_without_the_gil(family):
    with family.scene("mixed", "running") as target:
        for _ in range(10):
            threads = by_thread("--max=1", *PROMPT_PAUSES, target.pid)
            check_mixed_scene(family, threads, ["bridge_spin_without_gil", "grind_left"])


def test_each_reading(family):
    with family.scene("mixed") as target:
        mixed, native, only_python, raw = (
            folded("--max=1", option, target.pid)
            for option in ("--frames=mixed", "--frames=native", "--frames=python", "--raw"))
    assert total(mixed) == total(native) == total(only_python) == total(raw)
    assert count(mixed, r"^visit_python;doze;poll$") == 1
    assert count(mixed, "EvalFrame") == count(native, r"\.py\)") == count(only_python, "relay|doze|EvalFrame") == 0
    assert count(native, r"EvalFrame.*;bridge_call;relay;.*EvalFrame") == 1
    assert count(only_python, r"open \(scenes.py\);consume \(scenes.py\)") == 1
    assert count(raw, r"relay;.*EvalFrame\w+;consume \(scenes.py\)") == 1


@pytest.mark.parametrize("stop", ["running", "all", "never"])
def test_no_stack_is_torn(family, stop):
    if stop == "never":
        need_perf_events()
    with family.scene("alternate") as target:
        stacks = folded("--freq=1000", "--max=400", f"--stop={stop}", target.pid)
    assert count(stacks, "grind_") > 100
    # Without a pause, unchecked frames would be of the wrong side in about half of the samples.
    assert count(stacks, "left.*right|right.*left") == 0
    if stop != "never":
        whole = r"^<module> \S+;alternate \S+;(left|right)_outer \S+;\1_inner \S+;bridge_\1;grind_\1$"
        assert count(stacks, whole) == count(stacks, "grind_")


def test_code_at_a_reused_address_has_its_own_name(each):
    named = 0

    def enough_were_checked():
        nonlocal named
        for frames, samples in folded("--freq=1000", "--max=300", "--lines", target.pid).items():
            found = re.search(r";(\w)_(\d) \(([^:)]*):?(\d*)\);.*grind_(\w)", ";".join(frames))
            if found:
                letter, digit, file, line, side = found.groups()
                assert (side, file, line) == (letter, f"{letter}_{digit}.py", str(int(digit) + 2))
                named += samples
        return named > 20

    with each.scene("recompile") as target:
        wait_until(enough_were_checked, "samples with names")


def test_names_outside_ascii(each):
    with each.scene("names") as target:
        threads = by_thread("--max=2", target.pid)
    for text in ["café", "函数", "𠮷"][:1 if each.version < (3,) else 3]:
        assert f"{text if each.version > (3,) else 'cafe'} ({text}.py)" in threads[text][0]


def test_a_foreign_thread_that_calls_into_python(family):
    with family.scene("foreign") as target:
        stacks = folded(*PROMPT_PAUSES, "--freq=500", "--max=100", target.pid)
    assert count(stacks, "grind_left") > 20
    assert count(stacks, r"^visit_python;relay;visited \S+;bridge_left;grind_left$") == count(stacks, "grind_left")


def test_a_subinterpreter_runs_inside_its_caller(each):
    with each.scene("subinterpreter") as target:
        stacks = folded("--max=3", target.pid)
    assert share(stacks, r"^<module> \S+;subinterpreter \S+;bridge_run_apart;<module> \(<string>\);dream ") == 100


def test_deep_recursion_is_whole(family):
    with family.scene("deep", 150) as target:
        assert share(folded("--max=2", target.pid), r"^<module> \S+;deep \S+;(descend \S+;){151}settle ") == 100
    with family.scene("deep", 3000) as target:
        assert share(folded("--max=2", target.pid), r"^<module> \S+;deep \S+;(descend \S+;){150,}"
                     r"(\[frames left out\];(descend \S+;){150,})?settle ") == 100


def test_a_deep_root_that_has_stood_still_is_not_trusted_once_it_changes(family):
    with family.scene("two_roots") as target:
        stacks = folded("--lines", "--freq=1000", "--max=1200", target.pid)
    shares = {(line, leaf): share(stacks, rf"two_roots \(scenes.py:{line_of('SINKS ' + line.upper())}\);"
                                          rf"(sink \S+;){{301}}{leaf}_leaf ")
              for line in ("first", "other") for leaf in ("first", "other")}
    assert shares["first", "other"] == shares["other", "first"] == 0
    assert min(shares["first", "first"], shares["other", "other"]) > 20 and sum(shares.values()) > 90, shares


def test_after_fork(each):
    need_free_ptrace()
    with each.scene("fork", stderr=subprocess.DEVNULL) as target:
        child = target.ready.split()[1]
        wait_until(lambda: count(folded("--max=1", child), "doze;poll") == 2, "the child to block")
        threads = by_thread("--max=2", child)
    assert bare(threads.pop("born-later")[0])[-4:] == [each.method("Thread", "run"), "bridge_block", "doze", "poll"]
    assert [bare(stacks[0])[-5:-3] for stacks in threads.values()] == [["forker", "in_child"]]


TWO_THREADS = """
import ctypes, threading, time
ctypes.CDLL(None).prctl(0x59616D61, ctypes.c_ulong(-1))  # lets pmp attach under Yama
def nap(): print("ready", flush=True); time.sleep(1000)
def spin():
    while True: pass
threading.Thread(target=nap, name="napper").start()
spin()
"""


def check_two_threads(stacks):
    assert count(stacks, r"^napper.*;nap \(<string>\)") > 25
    assert count(stacks, r"^MainThread.*;<module> \S+;spin \(<string>\)") > 10


def new_pid_namespace():
    """The words that run a command in one."""
    need_root()
    unshare = [need("unshare"), "--pid", "--fork", "--kill-child", "--mount-proc"]
    if execute(*unshare, "true").returncode:
        pytest.skip("cannot make namespaces here")
    return unshare


def test_in_a_pid_namespace(family):
    with family.scene("mixed", wrapper=new_pid_namespace()) as target:
        inner = run(need("pgrep"), "-P", target.pid).strip()
        check_mixed_scene(family, by_thread("--max=2", inner), ["bridge_block", "doze", "poll"])


@pytest.mark.parametrize("stop", ["running", "never"])
def test_in_a_container_whose_files_exist_only_inside(stop, tmp_path):
    unshare = new_pid_namespace()
    if stop == "never":
        need_perf_events()
    script = f'mount -t tmpfs none {tmp_path} && cp {SYSTEM_PYTHON} {tmp_path} && exec {tmp_path}/python3 -c "$0"'
    with started(*unshare, "sh", "-c", script, TWO_THREADS, env={**os.environ, "PYTHONHOME": "/usr"}) as target:
        assert not list(tmp_path.iterdir())
        inner = run(need("pgrep"), "-P", target.pid).strip()
        check_two_threads(folded("--by=thread", "--max=50", f"--stop={stop}", inner))


@pytest.mark.parametrize("stop", ["running", "never"])
def test_as_a_plain_user(stop):
    with plain_user() as (become, profiler), started(*become, SYSTEM_PYTHON, "-c", TWO_THREADS) as target:
        report = run(*become, profiler, "--format=folded", "--by=thread", "--max=50", f"--stop={stop}", target.pid)
    check_two_threads(parse_folded(report))


def test_from_start_up_to_shutdown(each):
    source = "import atexit, time, threading\ndef last(): time.sleep(0.1)\natexit.register(last)"
    done = pmp("--format=folded", "--freq=2000", "--", each.path, "-c", source)
    assert count(parse_folded(done.stdout), r"last \(<string>\)") > 10
    assert "native only" not in done.stderr


@pytest.mark.parametrize("linking", ["shared", "static"])
def test_embedded_in_another_program(family, linking):
    if linking == "shared":
        library = family.library()
        if "libpython" not in library.name:
            pytest.skip("this Python has no shared library")
        flags = f"-no-pie {library} -Wl,-rpath,{library.parent}"
    else:
        library = Path(family.config("LIBPL"), family.config("LIBRARY"))
        for_modules = [word for word in family.config("LOCALMODLIBS").split() if word.startswith("-l")]
        flags = f"-no-pie -rdynamic {library} {family.config('LIBS')} {' '.join(for_modules)} -lm"
        need_static_python(flags)
    source = "import os, time\ndef plugin():\n os.write(1, b'ready\\n'); time.sleep(1000)\nplugin()"
    home = {**os.environ, "PYTHONHOME": family.config("prefix")}
    with started(family.compile("embedder.c", flags), source, env=home) as target:
        wait_asleep(target.pid)
        stacks = folded("--max=3", target.pid)
    assert share(stacks, r"^main;run_plugin;<module> \(<string>\);plugin \(<string>\);") == 100


@pytest.mark.parametrize("version, notice", [("0x036300f0", "Python 3.99 is unknown to pmp"),
                                             ("0x030e00f0", "Python 3.14 is unknown to pmp"),
                                             ("0x030b00f0", "Python 3.11 cannot be read")])
def test_an_unreadable_python_gives_native_stacks_and_one_notice(version, notice):
    with started(build("python/impostor.c", flags=f"-O2 -rdynamic -DVERSION={version}")) as target:
        done = pmp("--max=30", target.pid)
        gil = pmp("--max=3", "--format=gil", target.pid)
    assert (done.stdout + done.stderr).count(notice) == 1
    assert re.search(r"^ +30 +100.00% +_PyEval_EvalFrameDefault:main", done.stdout, re.M)
    assert re.match("GIL load unknown|There is no GIL", gil.stdout)


def test_frozen_modules_have_names(each):
    """From 3.11 the code objects of os.py are built into the interpreter, and immortal."""
    with each.scene("frozen") as target:
        assert share(folded("--max=2", target.pid), r"walk \((os.py|<frozen os>)\);\S*<lambda>") == 100


def test_a_greenlet_has_its_own_frames():
    system = interpreter("system")
    if execute(system.path, "-c", "import greenlet").returncode:
        pytest.skip("greenlet is not installed")
    with system.scene("green") as target:
        stacks = folded("--max=2", target.pid)
    assert share(stacks, r"green.<locals>.<lambda> \S+;bridge_call;relay;settle \S+;bridge_block;") == 100


def test_work_inside_the_interpreter_stays():
    if "float_repr" not in execute(need("nm"), interpreter("3.11").library()).stdout:
        pytest.skip("this Python is stripped")
    with interpreter("3.11").scene("floats") as target:
        stacks = folded("--freq=500", "--max=100", target.pid)
    assert share(stacks, r"^<module> \S+;floats \S+;.*float_repr;.*_Py_dg_dtoa") > 50
    assert count(stacks, "EvalFrame|[Vv]ectorcall|MakeTpCall|type_call") == 0


def test_c_extension_shares():
    system = interpreter("system")
    module = system.compile("cext.c", "-shared -fPIC", "cext.so")
    with started(system.path, SCRIPTS / "run_cext.py", env={**os.environ, "PYTHONPATH": str(module.parent)}) as target:
        stacks = folded("--freq=500", "--max=500", target.pid)
    caller = r"^<module> \S+;compute \(run_cext.py\);cext_burn;"
    assert_shares(stacks, {caller + "heavy_part$": 75, caller + "light_part$": 25}, 15)


@pytest.mark.parametrize("version", STRIPPED)
def test_a_stripped_interpreter(version, tmp_path):
    stripped, env = strip(interpreter(version), tmp_path)
    with stripped.scene("mixed", env=env) as target:
        assert str(tmp_path) in Path(f"/proc/{target.pid}/maps").read_text()
        check_mixed_scene(stripped, by_thread("--max=2", target.pid), ["bridge_block", "doze", "poll"])


def test_the_eval_loop_never_shows_in_place_of_python_frames(family):
    """A thread can be caught as that loop starts, when its chain of frames is broken."""
    script = "import os\nos.write(1, b'\\n')\nwhile True: sorted(range(1000), key=lambda number: number)"
    with started(family.path, "-c", script) as target:
        stacks = folded("--stop=running", "--freq=5000", "--max=4000", target.pid)
    assert share(stacks, r"<module>|\[unknown|\[truncated") == 100 and count(stacks, "<lambda>")
