"""--load CORE gives what the live process gave."""
import json
import os
import re
import shutil
import subprocess

import pytest
from cores import allow_cores, core_by_gcore, core_by_kernel, core_of_crash, need_kernel_cores
from harness import (SYSTEM_PYTHON, build, build_or_skip, count, folded, need, pmp, run, started, total,
                     wait_asleep, wait_until)
from interpreters import FAMILIES, interpreter

MAKERS = pytest.mark.parametrize("make", [core_by_kernel, core_by_gcore])
CRASH = r"^worker;parse;store$"


def findings(*arguments):
    return json.loads(pmp("--format=json", *arguments).stdout)["findings"]


def running(folder, *argv):
    need_kernel_cores()
    return started(*argv, cwd=folder, preexec_fn=allow_cores)


@pytest.fixture
def crashed(tmp_path):
    """A core, beside a folder with the program that made it."""
    (tmp_path / "bin").mkdir()
    program = shutil.copy(build("crashing.c"), tmp_path / "bin")
    return core_of_crash(tmp_path, program, "segv"), tmp_path / "bin/crashing"


@MAKERS
@pytest.mark.parametrize("scene", ["ring 3 mutex", "ring 2 write", "join"])
def test_stacks_holders_and_deadlocks_are_the_live_ones(make, scene, tmp_path):
    def blamed(*source):
        """A lock without a symbol is named after the first waiter met, and a core orders its threads otherwise."""
        stacks = folded("--blame", "--by=object", "--lines", "--focus=blocked by", *source)
        return {(re.sub(r" \(\w+\)", "", lock), *frames): samples for (lock, *frames), samples in stacks.items()}

    with running(tmp_path, build("locks.c"), *scene.split()) as target:
        wait_asleep(target.pid)
        live = blamed("--max=1", target.pid)
        deadlock = findings("--max=1", target.pid)[0]
        core = make(target, tmp_path)
    assert live and blamed("--load", core) == live
    assert deadlock["kind"] == "deadlock"
    assert [found["tids"] for found in findings("--load", core) if found["kind"] == "deadlock"] == [deadlock["tids"]]


@pytest.mark.parametrize("version", FAMILIES + ["system"])
def test_python(version, tmp_path):
    script = ("import sys, threading, time\nguard = threading.RLock()\ndef queue():\n  with guard: pass\n"
              "def hold():\n  with guard:\n    threading.Thread(target=queue, name='clerk').start()\n"
              "    time.sleep(.1); print('ready'); sys.stdout.flush(); time.sleep(99)\nhold()")
    with running(tmp_path, interpreter(version).path, "-c", script) as target:
        wait_asleep(target.pid)
        live = folded("--max=1", "--blame", "--lines", target.pid)
        core = core_by_kernel(target, tmp_path)
    assert count(live, r"queue \(<string>:4\)") and folded("--load", core, "--blame", "--lines") == live
    assert '"clerk": waiting in futex' in pmp("--load", core).stdout


def test_tasks(tmp_path):
    script = ("import asyncio\nasync def fetch(): await asyncio.sleep(99)\nasync def main():\n"
              "  all = asyncio.gather(*[fetch() for _ in range(5)]); await asyncio.sleep(.01)\n"
              "  print('ready', flush=True); await all\nasyncio.run(main())")
    with running(tmp_path, SYSTEM_PYTHON, "-c", script) as target:
        wait_asleep(target.pid)
        core = core_by_kernel(target, tmp_path)
    assert count(folded("--load", core, "--tasks"), r"^fetch \S+;sleep ") == 5


def test_the_signal_and_its_thread_come_first_and_are_saved(crashed, tmp_path):
    core, _ = crashed
    dump = pmp("--load", core).stdout
    tid = re.search(r"^# Thread (\d+) got SIGSEGV at address 0x8$", dump, re.M)[1]
    assert re.findall(r"^Thread (\d+)", dump, re.M)[0] == tid
    assert f"1. Thread {tid} got SIGSEGV at address 0x8, in store" in dump
    assert re.search(rf"await_worker\n    main\n#   waits on .*blocked by thread {tid}", dump)
    pmp("--load", core, "-o", tmp_path / "saved.pprof")
    assert pmp("--load", tmp_path / "saved.pprof", "--format=dump").stdout == dump


@pytest.mark.parametrize("compiler, flags", [("gcc", "-O2 -static"), ("gcc", "-O2 -no-pie"), ("gcc", "-O2 -m32"),
                                             ("gcc", "-O2 -fuse-ld=lld"), ("musl-gcc", "-O2"),
                                             ("gcc", "-O2 -Wl,--build-id=none")])
def test_other_builds(compiler, flags, tmp_path):
    core = core_of_crash(tmp_path, build_or_skip("crashing.c", compiler, flags), "segv")
    stacks = folded("--load", core)
    assert count(stacks, r"worker;parse;store$") == count(stacks, r"main;await_worker;") == 1, stacks


@pytest.mark.parametrize("packer", ["zstd", "xz -0", "lz4", "gzip -1"])
def test_a_compressed_core(packer, crashed, tmp_path):
    core, _ = crashed
    packed = tmp_path / "packed"
    with open(packed, "wb") as out:
        run(need(packer.split()[0]), *packer.split()[1:], "-c", core, stdout=out)
    assert folded("--load", packed) == folded("--load", core)
    assert "cannot unpack it into /no/such" in pmp("--load", packed, env={**os.environ, "TMPDIR": "/no/such"},
                                                   status=1).stderr


def test_from_a_pipe(crashed):
    with subprocess.Popen(["cat", crashed[0]], stdout=subprocess.PIPE) as cat:
        assert count(folded("--load", "-", stdin=cat.stdout), CRASH) == 1


@pytest.mark.parametrize("fate, words", [("rebuilt", "is another build"), ("removed", "is missing")])
def test_a_changed_or_missing_file_lends_no_name_until_it_is_found(fate, words, crashed, tmp_path):
    core, program = crashed
    root = tmp_path / "root"
    (root / program.parent.relative_to("/")).mkdir(parents=True)
    shutil.move(program, root / program.relative_to("/"))
    if fate == "rebuilt":
        shutil.copy(build("crashing.c", flags="-O0 -g"), program)
    done = pmp("--load", core)
    assert f"{program} {words}" in done.stdout
    assert not re.search("worker|parse|store|main", done.stdout) and "crashing+0x" in done.stdout
    for folder in root, root / program.parent.relative_to("/"):
        done = pmp("--load", core, f"--sysroot={folder}")
        assert "store\n    parse\n    worker" in done.stdout and "Note" not in done.stdout


def test_a_file_without_a_build_id_that_is_newer_than_the_core_is_not_trusted(tmp_path):
    (tmp_path / "bin").mkdir()
    program = shutil.copy(build("crashing.c", flags="-O2 -Wl,--build-id=none"), tmp_path / "bin")
    core = core_of_crash(tmp_path, program, "segv")
    os.utime(program, (core.stat().st_mtime + 60,) * 2)
    dump = pmp("--load", core).stdout
    assert "cannot be shown to be the build that ran" in dump and "store" not in dump


def test_a_cut_core_gives_what_it_holds(crashed, tmp_path):
    core, _ = crashed
    whole, cut = core.read_bytes(), tmp_path / "cut"
    cut.write_bytes(whole[:len(whole) // 3])
    dump = pmp("--load", cut).stdout
    assert "The core is cut short" in dump and "got SIGSEGV" in dump and "store\n    [truncated]" in dump
    cut.write_bytes(whole[:1000])
    assert "cut short" in pmp("--load", cut, status=1).stderr


def test_the_core_of_another_cpu_is_refused(crashed):
    with open(crashed[0], "r+b") as core:
        core.seek(18)
        core.write(b"\x15\0")
    assert "another kind of CPU" in pmp("--load", crashed[0], status=1).stderr


def test_several_cores_add_up(crashed):
    assert count(folded("--load", crashed[0], crashed[0]), CRASH) == 2


def test_it_agrees_with_gdb_on_redis(tmp_path):
    socket = tmp_path / "socket"
    with started(need("redis-server"), "--port", 0, "--unixsocket", socket, "--save", "", cwd=tmp_path) as target:
        wait_until(socket.exists, "Redis to listen")
        wait_asleep(target.pid)
        core = core_by_gcore(target, tmp_path)
    printed = run(need("gdb"), "-nx", "-batch", "-ex", "thread apply all bt", need("redis-server"), core)

    def own_functions(stacks):
        return sorted([name for name in stack if re.fullmatch(r"(ae|bio)\w+|main", name)]
                      for stack in stacks.elements())
    ours = folded("--load", core)
    assert total(ours) > 1 and count(ours, "^main;aeMain") and not count(ours, "truncated")
    assert own_functions(ours) == own_functions(folded("--load", "-", input=printed))
