"""Native code that is generated, moved, very deep, hand-written or without any table."""
import json
import os
import re
import shutil
from pathlib import Path

import pytest

from harness import ON_ARM64, PMP, build, count, folded, need, pmp, run, share, started, total, wait_asleep

on_x86 = pytest.mark.skipif(ON_ARM64, reason="its machine code is for x86-64")


def sample(*argv, ticks=20, **options):
    with started(*argv, **options) as target:
        stacks = folded(f"--max={ticks}", target.pid)
    Path(f"/tmp/perf-{target.pid}.map").unlink(missing_ok=True)
    return stacks


@on_x86
@pytest.mark.parametrize("flags", ["-O0", "-O2", "-O2 -fno-omit-frame-pointer"])
@pytest.mark.parametrize("mode", ["frameless", "framed"])
def test_generated_code_has_just_its_true_callers(mode, flags):
    assert share(sample(build("generated.c", flags=flags), mode), "^main;outer;run;jitted$") == 100


def with_object(**more):
    return {**os.environ, "OBJECT": str(build("compiled_at_run_time.c", flags="-O1 -c -fno-toplevel-reorder")), **more}


@on_x86
def test_a_jit_that_tells_debuggers_is_named():
    stacks = sample(build("generated.c"), "registered", env=with_object())
    assert share(stacks, "^main;outer;run;entered;inner_loop$") == 100


@on_x86
@pytest.mark.parametrize("seed", range(4))
def test_a_damaged_registry_ends_quickly(seed):
    assert total(sample(build("generated.c"), "scrambled", ticks=3, env=with_object(SEED=str(seed)))) == 3


@on_x86
@pytest.mark.parametrize("flags", ["-O0", "-O2"])
def test_assembly_that_moves_its_stack_pointer(flags):
    assert share(sample(build("aligned_stack.c", flags=flags)), "^main;multiply;kernel$") == 100


@pytest.mark.parametrize("flags", ["-O1", "-O1 -no-pie", "-O1 -Wl,-z,noseparate-code"])
@pytest.mark.parametrize("part", [[], ["page"]])
def test_moved_code_is_named_from_its_file(flags, part):
    assert share(sample(build("moved_code.c", flags=flags), *part), "^main;outer;spin$") == 100


def test_a_function_without_symbol_or_table_has_one_name(tmp_path):
    program = build("split.c", flags="-O1 -fno-asynchronous-unwind-tables -no-pie")
    starts = {int(line.split()[0], 16) for line in run(need("nm"), program).splitlines() if re.search(" [tT] ", line)}
    run(need("strip"), program, "-o", tmp_path / "bare")
    stacks = sample(tmp_path / "bare", ticks=100)
    shown = {int(frame[len("bare+"):], 16) for frames in stacks for frame in frames if frame.startswith("bare+")}
    assert len(shown) >= 3 and shown <= starts


@pytest.mark.parametrize("folder", ["a\\012b", "a\nb"])
def test_a_library_under_a_path_that_looks_escaped(tmp_path, folder):
    (tmp_path / folder).mkdir()
    library = shutil.copy(build("chain.c", flags="-O2 -shared -fPIC", name="libchain.so"), tmp_path / folder)
    program = build("empty.c", flags=f"-Dmain=unused -Wl,--no-as-needed -L'{Path(library).parent}' -lchain")
    with started(program, "spin", env={**os.environ, "LD_LIBRARY_PATH": str(tmp_path / folder)}) as target:
        without_map_files = [need("setpriv"), "--bounding-set=-sys_admin,-checkpoint_restore"] * (os.geteuid() == 0)
        text = run(*without_map_files, PMP, "--format=json", "--max=5", target.pid)
    inner, = (frame for frame in json.loads(text)["frames"] if frame["name"] == "inner")
    assert inner["total"] == 5 and inner["module"].endswith(folder.replace("\n", "\\x0a") + "/libchain.so")


@pytest.mark.parametrize("mode", ["spin", "sleep"])
def test_the_first_sample_of_a_deep_stack_is_whole(mode):
    with started(build("recursion.c", flags="-O0"), 7000, mode) as target:
        if mode == "sleep":
            wait_asleep(target.pid)
        frames, = folded("--max=1", target.pid)
    assert frames[:2] == ("main", "begin") and frames.count("dive") == 7000


@pytest.mark.alone  # of a thread that must queue for a CPU before it stops, only 1 MiB is copied
@pytest.mark.parametrize("mode", ["spin", "sleep"])
def test_past_the_limit_both_ends_are_kept(mode):
    with started(build("recursion.c", flags="-O0"), 100000, mode) as target:
        stacks = folded("--max=3", target.pid)
    assert count(stacks, r"^main;begin;(dive;)+\[frames left out\];(dive;)+end") == 3


@pytest.mark.parametrize("runtime, script, note", [
    ("pypy3", "print('ready', flush=True)\nwhile True: pass", "PyPy's Python frames are missing"),
    ("perl", "$| = 1; print qq(ready\n); 1 while 1", "Perl's own frames are missing")])
def test_a_runtime_that_pmp_cannot_read_is_named(runtime, script, note):
    with started(need(runtime), "-e" if runtime == "perl" else "-c", script) as target:
        assert note in pmp("--max=10", target.pid).stdout


def test_the_jvm_is_named_with_what_would_help(tmp_path):
    (tmp_path / "Nap.java").write_text('class Nap { public static void main(String[] a) throws Exception {'
                                       'System.out.println("ready"); Thread.sleep(99999); } }')
    need("javac")
    with started(need("java"), tmp_path / "Nap.java") as target:
        assert re.search("Java's .* are missing.*PreserveFramePointer", pmp("--max=2", target.pid).stdout)
