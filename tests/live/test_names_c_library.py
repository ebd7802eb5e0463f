"""Frames of the C library read as the public function that was called."""
import os
import re
import shutil
from pathlib import Path

import pytest
from harness import ON_ARM64, build, execute, need, run
from naming import NAMES, hottest, stack_of, stacks_of

SOURCE = NAMES / "libc_calls.c"
WAYS = {
    "plt": ("-O2", None),
    "no-plt": ("-O2 -fno-plt", None),
    "ibt": ("-O2 -Wl,-z,now" if ON_ARM64 else "-O2 -Wl,-z,now -Wl,-z,ibtplt", None),
    "fortified": ("-O2 -g -D_FORTIFY_SOURCE=2", None),
    "lld": ("-O2 -fuse-ld=lld", None),
    "static": ("-O2 -static", None),
    "static-pie": ("-O2 -static-pie", None),
    "static-lld": ("-O2 -static -fuse-ld=lld", None),
    "32-bit": ("-O2 -m32", None),
    "musl": ("-O2", "musl-gcc"),
    "static-musl": ("-O2 -static", "musl-gcc"),
}


def built(way):
    flags, compiler = WAYS[way]
    if "lld" in flags:
        need("ld.lld")
    if "-m32" in flags and execute("gcc", "-m32", SOURCE, "-o", os.devnull).returncode:
        pytest.skip("gcc cannot build 32-bit programs")
    return build(SOURCE, flags=flags, compiler=compiler)


@pytest.fixture(name="command", params=["with debug file", "without"])
def command_fixture(request, tmp_path):
    """The program on the system's libc, or on a copy that no debug package matches."""
    program = built("plt")
    if request.param == "with debug file":
        return [program]
    libc = Path(re.search(r"=> (\S*libc\.so\S*)", run(need("ldd"), program))[1])
    build_id = bytes.fromhex(re.search(r"Build ID: (\w+)", run("readelf", "-n", libc))[1])
    (tmp_path / libc.name).write_bytes(libc.read_bytes().replace(build_id, build_id[::-1]))
    return ["env", f"LD_LIBRARY_PATH={tmp_path}", program]


@pytest.mark.parametrize("mode, expected", [
    ("waits", ["main;waits;sem_wait"]),
    ("sorts", ["main;sorts;qsort;compare;waits;sem_wait"]),
    ("is_signalled", ["main;is_signalled;raise;[signal];handles;waits;sem_wait"]),
    ("joins", ["main;joins;pthread_join", "works;waits;sem_wait"]),
    ("exits", ["exit;waits;sem_wait"]),
])
def test_same_with_and_without_debug_file(command, mode, expected):
    assert stacks_of(*command, mode) == expected


@pytest.mark.parametrize("mode, function", [("copies", "memmove"), ("reads_clock", "clock_gettime")])
def test_ifunc_and_vdso(command, mode, function):
    # That clock takes a system call, where a plain user's copy has no stack.
    assert hottest(*command, mode, options=["--stop=running"]) == f"main;{mode};{function}"


@pytest.mark.unsanitized
@pytest.mark.parametrize("way", WAYS)
def test_every_way_of_linking(way):
    program = built(way)
    assert stack_of(program, "waits") == "main;waits;sem_wait"
    assert stack_of(program, "polls") == "main;polls;poll"
    # On ARM64 the slot is then loaded before the loop, too long before the call for pmp to connect the two.
    copier = r"(memmove|\w*memcpy\w*|libc[^;]*\+0x\w+)" if way == "no-plt" and ON_ARM64 else "memmove"
    assert re.fullmatch(f"main;copies;{copier}", hottest(program, "copies"))


def test_static_program_reads_from_main():
    assert stacks_of(built("static"), "joins") == ["main;joins;pthread_join", "works;waits;sem_wait"]


def test_tail_call_from_another_library_lends_no_name(tmp_path):
    library = shutil.copy(build(NAMES / "tail_calls.c", flags="-O2 -shared -fPIC", name="libtail.so"), tmp_path)
    stack = stack_of("env", f"LD_PRELOAD={library}", build(SOURCE, flags="-O2 -fPIC"), "delegates")
    assert re.fullmatch(r"main;delegates;(\w*sem_wait\w*|libc[^;]*\+0x\w+)", stack)


def test_raw_shows_every_frame():
    stack = stack_of(built("plt"), "waits", options=["--raw"])
    assert re.fullmatch(r"_start;__libc_start_main[^;]*;(.*;)?main;waits;.+", stack)
