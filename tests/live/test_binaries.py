"""Whole and true stacks, running and asleep, however a program was built and shipped."""
import os
import shutil
import signal
from pathlib import Path

import pytest
from harness import (EMULATED, ON_ARM64, PMP, build, build_or_skip, count, execute, folded, need, need_root,
                     parse_folded, python, run, share, spawned, started, status_field, total, wait_asleep, wait_until)

CHAIN = r"(^|;)main;outer;middle;inner(;|$)"
NO_TABLES = "-fno-asynchronous-unwind-tables -fno-unwind-tables"
FRAME_POINTERS = "-fno-omit-frame-pointer"


def sample(target, mode, *options):
    if mode == "epoll":
        wait_asleep(target.pid)
    stacks = folded("--freq=500", "--max=10", *options, target.pid)
    assert target.poll() is None, "the target's epoll_wait was interrupted"
    return stacks


def assert_whole(stacks, pattern):
    assert share(stacks, pattern) == 100 and not count(stacks, "truncated"), stacks


def check_chain(program, *options):
    for mode in "spin", "epoll":
        with started(program, mode) as target:
            assert_whole(sample(target, mode, *options), CHAIN)


@pytest.mark.parametrize("compiler, flags", [
    ("gcc", "-O0"), ("gcc", "-O1"), ("gcc", "-O2"), ("gcc", "-O3"), ("gcc", "-Os"), ("gcc", "-O2 -g -flto"),
    ("gcc", f"-O2 {FRAME_POINTERS}"), ("gcc", "-O2 -no-pie"), ("gcc", "-O2 -fno-plt"),
    ("gcc", "-O2 -static"), ("gcc", "-O0 -static"), ("gcc", "-O2 -static-pie"),
    ("gcc", "-O2 -fuse-ld=gold"), ("gcc", "-O2 -fuse-ld=lld"), ("gcc", "-O2 -Wl,--build-id=none"),
    ("gcc", f"-O2 -g {NO_TABLES}"), ("gcc", f"-O0 -g -gz {NO_TABLES}"),
    ("gcc", f"-O2 {NO_TABLES}"), ("gcc", f"-O0 {NO_TABLES}"),
    ("gcc", "-O2 -m32"), ("gcc", "-O0 -m32"), ("gcc", "-O2 -m32 -static"), ("gcc", f"-O2 -g -m32 {NO_TABLES}"),
    ("clang", "-O0"), ("clang", "-O2 -g"), ("clang", "-O2 -flto -fuse-ld=lld"), ("clang", f"-O2 -g {NO_TABLES}"),
    ("musl-gcc", "-O2"), ("musl-gcc", "-O0 -static"),
])
def test_chain(compiler, flags):
    check_chain(build_or_skip("chain.c", compiler, flags))


@pytest.mark.parametrize("option, flags", [
    ("--libunwind", "-O2"), ("--libunwind", "-O0"), ("--libunwind", "-O2 -static"),
    ("--libunwind", "-O2 -fuse-ld=lld"), ("--libunwind", "-O2 -m32"), ("--framepointer", "-O0"),
])
def test_forced_unwinder(option, flags):
    check_chain(build_or_skip("chain.c", "gcc", flags), option)


def test_debug_frame_in_a_separate_file(tmp_path):
    program = shutil.copy(build("chain.c", flags=f"-O2 -g {NO_TABLES}"), tmp_path)
    run(need("objcopy"), "--only-keep-debug", program, f"{program}.debug")
    run("objcopy", "--strip-all", f"--add-gnu-debuglink={program}.debug", program)
    check_chain(program)


@pytest.mark.parametrize("mode", ["spin", "epoll"])
def test_neither_tables_nor_symbols(mode):
    with started(build("chain.c", flags=f"-O2 -s {NO_TABLES}"), mode) as target:
        assert_whole(sample(target, mode), r"^chain\+0x\w+(;chain\+0x\w+){3}(;epoll_wait)?$")


@pytest.mark.parametrize("name", ["my chain", "line\nbreak", "chain (deleted)", "caf\udce9"])
def test_odd_path(name, tmp_path):
    check_chain(shutil.copy(build("chain.c"), tmp_path / name))


def without_map_files():
    """What a plain user lacks: root starts pmp without the capabilities that /proc/PID/map_files needs."""
    return [need("setpriv"), "--bounding-set=-sys_admin,-checkpoint_restore"] if os.geteuid() == 0 else []


@pytest.mark.parametrize("privileged", [True, False])
@pytest.mark.parametrize("replaced", [False, True])
def test_program_and_library_gone_from_disk(privileged, replaced, tmp_path):
    def plugin(name):
        return build("plugin_swap.c", flags=f"-O2 -shared -fPIC -DWORK={name}")

    program = shutil.copy(build("plugin_swap.c"), tmp_path)
    library = shutil.copy(plugin("work_first"), tmp_path / "first.so")
    with spawned(program, library, library, 100_000_000) as target:
        maps = Path(f"/proc/{target.pid}/maps")
        wait_until(lambda: maps.read_text().count("first.so") > 3, "the library to load")
        for path in program, library:
            os.unlink(path)
            if replaced:
                shutil.copy(plugin("work_other"), path)
        prefix = [] if privileged else without_map_files()
        stacks = parse_folded(run(*prefix, PMP, "--format=folded", "--max=20", target.pid))
    assert share(stacks, "main;run_first;run;work_first") > 50 and not count(stacks, "truncated|work_other"), stacks


@pytest.mark.parametrize("privileged", [True, False])
def test_other_mount_namespace(privileged, tmp_path):
    """Outside, the program's path names a different program."""
    need_root()
    if execute(need("unshare"), "--mount", "true").returncode:
        pytest.skip("cannot make a mount namespace")
    path = shutil.copy(build("split.c"), tmp_path / "program")
    script = 'mount -t tmpfs none "$1" && cp "$2" "$3" && exec "$3" spin'
    with started("unshare", "--mount", "sh", "-c", script, "sh", tmp_path, build("chain.c"), path) as target:
        prefix = [] if privileged else without_map_files()
        assert_whole(parse_folded(run(*prefix, PMP, "--format=folded", "--max=5", target.pid)), CHAIN)


@pytest.mark.parametrize("flags", ["", "-Wl,--build-id=none"])
@pytest.mark.parametrize("microseconds", [200, 2000])
@pytest.mark.parametrize("stop", ["auto", "running"])
def test_library_swapped_at_one_address(flags, microseconds, stop, tmp_path):
    plugins = [build("plugin_swap.c", flags=f"-O2 -shared -fPIC -DWORK={name} {flags}", name=f"{name}.so")
               for name in ("work_first", "work_other")]
    saved = tmp_path / "p.folded"

    def so_far():
        return parse_folded(saved.read_text() if saved.exists() else "")
    with started(build("plugin_swap.c"), *plugins, microseconds) as target, spawned(
            PMP, f"--stop={stop}", "--freq=1000", "--interval=20ms", "-o", saved, target.pid):
        for work in "work_first", "work_other":
            wait_until(lambda: count(so_far(), work), f"a sample in {work}")
            target.send_signal(signal.SIGUSR1)
        enough = total(so_far()) + 500
        wait_until(lambda: total(so_far()) >= enough, "samples among the swaps")
        stacks = so_far()
    assert not count(stacks, "run_first;run;work_other|run_other;run;work_first"), stacks
    assert count(stacks, "run_first;run;work_first") and count(stacks, "run_other;run;work_other"), stacks


SHAPES = {
    "large": "main;large",
    "aligned": "main;aligned",
    "stale": "main;stale;variable",
    "table": "main;table;many_arguments;rest",
    "interrupted": r"main;interrupted;raise;\[signal\];handler;rest",
    "altstack": r"main;altstack;raise;\[signal\];detailed_handler;rest",
    "context": "^([^;]+;)?coroutine;rest",
    "thread": "(^|;)worker|main;thread;",
}
ODD_BUILDS = [("gcc", "-O2"), ("gcc", "-O0 -fstack-clash-protection"), ("gcc", "-O2 -m32"), ("musl-gcc", "-O2"),
              ("clang", f"-O2 {FRAME_POINTERS} -fstack-clash-protection"), ("gcc", f"-O2 {NO_TABLES}")]


@pytest.mark.parametrize("compiler, flags", ODD_BUILDS)
@pytest.mark.parametrize("mode", ["spin", "epoll"])
def test_odd_frames(compiler, flags, mode):
    program = build_or_skip("odd_frames.c", compiler, flags)
    for shape, pattern in SHAPES.items():
        if (compiler, shape) != ("musl-gcc", "context"):
            with started(program, shape, mode) as target:
                # The kernel copies 63 KiB of one stack, so these are whole only in a pause.
                pauses = ["--stop=running"] * (mode == "spin" and shape in ("altstack", "large"))
                assert_whole(sample(target, mode, *pauses), pattern)


@pytest.mark.parametrize("shape, cut", [("altstack", r"([^;]+;)?\[signal\];detailed_handler"),
                                        ("large", "(.*;)?large")])
def test_a_stack_that_the_kernel_cannot_copy_earns_a_pause(shape, cut):
    rate = 20 if EMULATED else 500  # there a copy is seldom fresh enough to retake, and pauses take a second to earn
    with started(build("odd_frames.c"), shape, "spin") as target:
        stacks = folded(f"--freq={rate}", "--max=150", target.pid)
    whole = f"^{SHAPES[shape]}"
    assert count(stacks, whole) > 75, stacks
    # Where pmp cannot pause the thread soon after the kernel's copy, that copy stands, marked as cut.
    assert share(stacks, rf"{whole}|^\[truncated\];{cut}") == 100, stacks


@pytest.mark.parametrize("compiler, flags", ODD_BUILDS)
def test_a_stale_frame_in_an_alignment_gap_is_no_caller(compiler, flags):
    program = build_or_skip("odd_frames.c", compiler, flags)
    for _ in range(8):  # the size of the gap is drawn anew at each start
        with started(program, "gap", "epoll") as target:
            assert_whole(sample(target, "epoll"), "main;gap;aligned")
        with started(program, "gap_by_pointer", "epoll") as target:
            stacks = sample(target, "epoll")
            assert share(stacks, r"(main;gap_by_pointer|^\[truncated\]);aligned") == 100, stacks


def test_the_loaders_stale_frames_under_alloca_are_no_callers():
    program = build("odd_frames.c", flags=f"-O2 {NO_TABLES}")
    for _ in range(30):  # which of them survive is drawn anew at each start
        with started(program, "stale", "epoll") as target:
            wait_asleep(target.pid)
            assert_whole(folded("--max=1", target.pid), SHAPES["stale"])


def test_raw_name_of_the_signal_return():
    with started(build("odd_frames.c", flags="-O2 -static"), "interrupted", "epoll") as target:
        assert_whole(sample(target, "epoll", "--raw"), r";(__restore_rt|__kernel_rt_sigreturn);handler;")


@pytest.mark.parametrize("compiler, flags", ODD_BUILDS)
@pytest.mark.parametrize("shape", ["cloning", "vforking"])
def test_parent_waiting_in_clone(compiler, flags, shape):
    with started(build_or_skip("odd_frames.c", compiler, flags), shape) as target:
        wait_until(lambda: status_field(target.pid, "State")[0] in "DZ", "the parent to wait")
        if target.poll() is not None:
            pytest.skip("this C library's vfork is a fork")
        stacks = sample(target, "spin")
    if compiler == "musl-gcc" and (shape == "vforking" or ON_ARM64):
        # The return address is in a register, which only a stop would show, and no stop ends this wait.
        assert share(stacks, r"^\[truncated\];[^;]+$") == 100, stacks
    else:
        assert_whole(stacks, f"main;{shape};")


@pytest.mark.parametrize("flags", ["-O2", "-O2 -fuse-ld=lld", "-O2 -m32"])
def test_vdso_and_linker_stubs(flags):
    with started(build_or_skip("odd_frames.c", "gcc", f"{flags} -Wl,-z,now"), "timing") as target:
        assert_whole(folded("--freq=2000", "--max=400", target.pid), "main;timing")


@pytest.mark.unsanitized
def test_rust():
    for mode in "spin", "epoll":
        with started(build("chain.rs", flags="-O"), mode) as target:
            assert_whole(sample(target, mode), "chain::outer;chain::middle;chain::inner")


@pytest.mark.unsanitized
@pytest.mark.parametrize("link_flags", ["", "-s -w"])
@pytest.mark.parametrize("stop", ["auto", "running"])
def test_go(link_flags, stop):
    for mode in "spin", "epoll", "allocate":
        with started(build("chain.go", flags=f"-ldflags='{link_flags}'"), mode) as target:
            stacks = folded("--freq=500", "--max=100", f"--stop={stop}", target.pid)
        assert count(stacks, r"runtime\.main;main\.main;main\.outer;main\.middle;main\.inner"), stacks
        assert not count(stacks, r";runtime\.mcall;"), "the scheduler's stack ran on into a goroutine's"
        if ON_ARM64:  # see pmp/arch/aarch64/README.md
            assert share(stacks, r"truncated\];(?!runtime\.systemstack)") < 10, stacks
        elif stop == "running":
            # The collector can move the stack of a goroutine that waits on the system stack for it.
            assert not count(stacks, r"truncated\];(?!runtime\.systemstack;runtime\.gcMark)"), stacks
        else:
            # The kernel copies one stack only, so a sample that no pause replaces ends where Go switched.
            # A thread that waits to change its mappings shows no frame pointer, and a pause cannot reach it.
            assert not count(stacks, rf"truncated\];(?!{GO_SWITCH}|runtime\.(madvise|sysMmap)$)"), stacks


GO_SWITCH = r"runtime\.(systemstack|asmcgocall|nanotime1)|time\.now|([^;]+;)?\[signal\]|runtime\.sigreturn"
FOREIGN = r"main\._Cfunc_in_c;runtime\.cgocall;runtime\.asmcgocall;\w+_Cfunc_in_c;in_c"
# By mode: a frame on the system stack, and the calls that lead to it.
GO_SWITCHES = {
    "system": (r"runtime\.Stack\.func1", r"runtime\.Stack;runtime\.systemstack;runtime\.Stack\.func1"),
    "clock": (r"time\.now;", r"time\.Now;(time\.runtimeNow;)?time\.now;"),
    "foreign": (";burn", f"{FOREIGN};burn"),
    "asleep": (";pause", f"{FOREIGN};pause"),
}


@pytest.mark.unsanitized
@pytest.mark.skipif(ON_ARM64, reason="on ARM64 a stack ends at Go's system stack")
@pytest.mark.parametrize("stop", ["auto", "running"])
@pytest.mark.parametrize("mode", GO_SWITCHES)
def test_go_goes_on_from_its_system_stack_into_the_goroutine(mode, stop):
    need("gcc")
    inner, calls = GO_SWITCHES[mode]
    with started(build("switches.go", flags=""), mode) as target:
        stacks = folded("--freq=500", "--max=200", f"--stop={stop}", target.pid)
    whole = count(stacks, rf"^runtime\.goexit;.*main\.outer;main\.middle;main\.{mode};{calls}")
    cut = count(stacks, rf"^\[truncated\];(?={GO_SWITCH}).*{inner}") if stop == "auto" else 0
    assert whole > 50 and whole + cut == count(stacks, inner), stacks


@pytest.mark.unsanitized
def test_jit_code_of_node():
    script = "const f = n => n < 2 ? n : f(n - 1) + f(n - 2); console.log('ready'); for (;;) JSON.stringify([f(20)])"
    with started(need("node"), "-e", script) as target:
        stacks = folded("--freq=500", "--max=200", f"--thread={target.pid}", target.pid)
    assert share(stacks, "truncated") < 5, stacks


@pytest.mark.parametrize("version", ["3.12", "3.14"])
def test_python_perf_trampolines(version):
    script = "def f(n): return n and f(n - 1)\nprint('ready', flush=True)\nwhile True: f(5)"
    with started(python(version), "-X", "perf", "-c", script) as target:
        try:
            stacks = folded("--freq=500", "--max=100", "--frames=native", target.pid)
        finally:
            Path(f"/tmp/perf-{target.pid}.map").unlink(missing_ok=True)
    assert share(stacks, "truncated") < 5, stacks
