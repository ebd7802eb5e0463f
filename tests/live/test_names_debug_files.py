"""Inlined frames and lines, wherever the debug information is kept; and what is shown without any."""
import contextlib
import http.server
import os
import re
import resource
import shutil
import threading

import pytest
from harness import PMP, SYSTEM_PYTHON, build, execute, folded, need, need_root, pmp, run, started, wait_asleep
from naming import NAMES, place, stack_of

SOURCE = NAMES / "inlines.c"
PLAIN = "main;outer;middle;inner;sleep"
WITH_LINES = ";".join(f"{name} {place('inlines.c', name)}" for name in ("main", "outer", "middle", "inner")) + ";sleep"
UNNAMED = r"app\+0x\w+;app\+0x\w+;sleep"


def with_lines(program, *options, **run_options):
    return stack_of(program, options=["--lines", *options], **run_options)


def split(folder, flags="-O2 -g", link=False):
    """A stripped program, and its debug file beside it."""
    program, debug = folder / "app", folder / "app.debug"
    shutil.copy(build(SOURCE, flags=flags), program)
    run("objcopy", "--only-keep-debug", program, debug)
    run("objcopy", "--strip-all", *[f"--add-gnu-debuglink={debug}"] * link, program)
    return program, debug


def build_id(program):
    return re.search(r"Build ID: (\w+)", run("readelf", "-n", program))[1]


def file_by_build_id(debug, folder):
    identity = build_id(debug)
    path = folder / ".build-id" / identity[:2] / f"{identity[2:]}.debug"
    path.parent.mkdir(parents=True)
    debug.rename(path)


@pytest.mark.parametrize("compiler, flags", [
    ("gcc", "-O0 -g"), ("gcc", "-O2 -g"), ("gcc", "-O2 -gdwarf-4"), ("gcc", "-O2 -g -flto"), ("gcc", "-O2 -g -gz"),
    ("gcc", "-O2 -g -gz=zlib-gnu"), ("gcc", "-O2 -g -static"), ("clang", "-O2 -g"), ("clang", "-O2 -gdwarf-4"),
    ("clang", "-O2 -g -flto -fuse-ld=lld -ffunction-sections -Wl,--gc-sections"),
])
def test_inlined_frames_and_lines(compiler, flags):
    if "lld" in flags:
        need("ld.lld")
    program = build(SOURCE, flags=flags, compiler=compiler)
    assert stack_of(program) == PLAIN
    assert with_lines(program) == WITH_LINES


def test_zstd_sections(tmp_path):
    if execute("objcopy", "--compress-debug-sections=zstd", build(SOURCE), tmp_path / "app").returncode:
        pytest.skip("objcopy does not know zstd")
    assert with_lines(tmp_path / "app") == WITH_LINES


def test_relative_source_path_can_be_opened(tmp_path):
    (tmp_path / "src").mkdir()
    shutil.copy(SOURCE, tmp_path / "src")
    run("gcc", "-O2", "-g", "src/inlines.c", "-o", "app", cwd=tmp_path)
    with started(tmp_path / "app") as target:
        wait_asleep(target.pid)
        assert "IN inner" in pmp("--max=1", "--format=lines", target.pid).stdout


@pytest.mark.parametrize("flags", ["-O2 -g", "-O2 -g -Wl,--build-id=none"])
def test_debuglink_and_stale_one(tmp_path, flags):
    program, debug = split(tmp_path, flags, link=True)
    assert with_lines(program) == WITH_LINES
    run("objcopy", "--only-keep-debug", build(SOURCE, flags=flags.replace("-O2", "-O0")), debug)
    assert re.fullmatch(UNNAMED, with_lines(program))


def test_debug_dir_by_build_id(tmp_path):
    program, debug = split(tmp_path)
    file_by_build_id(debug, tmp_path / "symbols")
    assert with_lines(program, f"--debug-dir={tmp_path}/symbols") == WITH_LINES


def test_debug_dir_with_unstripped_copy(tmp_path):
    program, _ = split(tmp_path)
    (tmp_path / "build").mkdir()
    shutil.copy(build(SOURCE), tmp_path / "build/app")
    assert with_lines(program, f"--debug-dir={tmp_path}/build") == WITH_LINES


def test_debug_file_inside_targets_root(tmp_path):
    need_root()
    _, debug = split(tmp_path, "-O2 -g -static")
    file_by_build_id(debug, tmp_path / "usr/lib/debug")
    assert stack_of(need("chroot"), tmp_path, "/app") == PLAIN


def test_a_kernel_without_openat2_follows_no_link_in_the_targets_root_and_says_so(tmp_path):
    need_root()
    _, debug = split(tmp_path, "-O2 -g -static")
    file_by_build_id(debug, tmp_path / "usr/lib/debug")
    with started(need("chroot"), tmp_path, "/app") as target:
        wait_asleep(target.pid)
        on_old_kernel = [build("forbid.c"), "openat2", PMP, "--max=2", target.pid]
        assert ":outer:main" in run(*on_old_kernel)
        (tmp_path / "usr/lib/debug").rename(tmp_path / "moved")
        (tmp_path / "usr/lib/debug").symlink_to("/moved")
        assert ":outer:main" in pmp("--max=2", target.pid).stdout
        report = run(*on_old_kernel)
    assert "outer" not in report and "need openat2, from Linux 5.6" in report


@pytest.mark.parametrize("style", [[], ["--relative"]])
def test_dwz(tmp_path, style):
    for name in "app", "twin":
        shutil.copy(build(SOURCE), tmp_path / name)
    run(need("dwz"), *style, "-m", tmp_path / "shared", tmp_path / "app", tmp_path / "twin")
    assert with_lines(tmp_path / "app") == WITH_LINES
    (tmp_path / "shared").unlink()
    os.mkfifo(tmp_path / "shared")
    assert stack_of(tmp_path / "app") == "main;outer;sleep"


def test_mini_debug_info(tmp_path):
    program, debug = split(tmp_path)
    run("objcopy", "--strip-debug", debug)
    run(need("xz"), debug)
    run("objcopy", f"--add-section=.gnu_debugdata={debug}.xz", program)
    assert stack_of(program) == "main;outer;sleep"


@pytest.mark.parametrize("plant", [os.mkfifo, lambda path: path.symlink_to("/dev/zero"), lambda path: path.mkdir()])
def test_debuglink_to_no_file(tmp_path, plant):
    program, debug = split(tmp_path, link=True)
    debug.unlink()
    plant(debug)
    assert re.fullmatch(UNNAMED, stack_of(program))


@contextlib.contextmanager
def debuginfod_server(folder):
    """Serves a folder on loopback; yields its URL and the list of paths asked for."""
    requests = []

    class Handler(http.server.SimpleHTTPRequestHandler):
        def log_message(self, *_):
            requests.append(self.path)

    with http.server.HTTPServer(("127.0.0.1", 0), lambda *words: Handler(*words, directory=folder)) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}", requests
        finally:
            server.shutdown()


def test_debuginfod_only_when_asked(tmp_path):
    if "libdebuginfod.so.1" not in run(need("ldconfig"), "-p"):
        pytest.skip("libdebuginfod is not installed")
    program, debug = split(tmp_path)
    served = tmp_path / "buildid" / build_id(program)
    served.mkdir(parents=True)
    debug.rename(served / "debuginfo")
    with debuginfod_server(tmp_path) as (url, requests):
        env = {**os.environ, "DEBUGINFOD_URLS": url, "DEBUGINFOD_CACHE_PATH": f"{tmp_path}/cache", "no_proxy": "*"}
        assert re.fullmatch(UNNAMED, with_lines(program, env=env))
        assert not requests
        assert with_lines(program, "--debuginfod", env=env) == WITH_LINES


def report(program, *options):
    with started(program) as target:
        wait_asleep(target.pid)
        return pmp("--max=2", *options, target.pid).stdout


def test_debuginfod_without_server_says_so():
    assert "set DEBUGINFOD_URLS" in report(build(SOURCE), "--debuginfod")


def test_stripped_function_is_named_by_its_start(tmp_path):
    program, debug = split(tmp_path)
    starts = {name: int(start, 16) for start, name in re.findall(r"(\w+) [tT] (\w+)", run("nm", debug))}
    assert stack_of(program) == f"app+{starts['main']:#x};app+{starts['outer']:#x};sleep"


def test_never_a_neighbours_name(tmp_path):
    run("objcopy", "--strip-debug", "--strip-symbol=outer", build(SOURCE), tmp_path / "app")
    assert re.fullmatch(r"main;app\+0x\w+;sleep", stack_of(tmp_path / "app"))


def test_no_note_where_python_frames_say_what_a_stripped_interpreter_does():
    script = "print('ready', flush=True)\nwhile True: sorted(map(str, range(9999)))"
    with started(SYSTEM_PYTHON, "-c", script) as target:
        assert not re.search(r"python\S* that have no symbol", pmp("--freq=500", "--max=100", target.pid).stdout)


def test_more_libraries_than_descriptors(tmp_path):
    library = build(NAMES / "tail_calls.c", flags="-O2 -shared -fPIC", name="libtail.so")
    copies = [shutil.copy(library, tmp_path / f"lib{number}.so") for number in range(200)]
    with started(build(SOURCE), env={"LD_PRELOAD": " ".join(map(str, copies))}) as target:
        wait_asleep(target.pid)
        stacks = folded("--max=1", target.pid,
                        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (64, 64)))
    assert [";".join(stack) for stack in stacks] == [PLAIN]
