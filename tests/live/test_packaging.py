"""Every way of getting pmp gives one that profiles a real process from outside the checkout."""
import os
import re
import shutil

import pytest

from harness import PATIENCE, ROOT, build, execute, need, parse_folded, run, share, started

pytestmark = pytest.mark.unsanitized

INSTALLED = {"bin/pmp", "share/man/man1/pmp.1", "share/man/man5/pmp-profile.5",
             "share/bash-completion/completions/pmp", "share/zsh/site-functions/_pmp"}

# Free of the make that runs these tests.
ENVIRONMENT = {name: value for name, value in os.environ.items() if not name.startswith(("MAKE", "MFLAGS"))}
ENVIRONMENT["CFLAGS"] = "-O0"  # to build quickly


def make(folder, *arguments, runner=run):
    return runner("make", "-C", folder, f"-j{os.cpu_count()}", *arguments, env=ENVIRONMENT, timeout=15 * PATIENCE)


def files_under(folder):
    return {str(path.relative_to(folder)) for path in folder.rglob("*") if not path.is_dir()}


def assert_profiles(program):
    with started(build("chain.c"), "spin") as target:
        stacks = parse_folded(run(program, "--max=20", "--format=folded", target.pid, cwd="/"))
    assert share(stacks, "main;outer;middle;inner") == 100


def need_packages(*names):
    """Skips, since make would install them."""
    if execute(need("dpkg"), "--status", *names).returncode != 0:
        pytest.skip(f"needs {', '.join(names)}")


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    """The unpacked archive of `make dist`, by way of a git clone, and built."""
    folder = tmp_path_factory.mktemp("packaging")
    make(ROOT, "dist", f"BUILD={folder}")
    (archive,) = folder.glob("*.tar.gz")
    run("tar", "--extract", f"--file={archive}", cwd=folder)
    unpacked = folder / archive.name.removesuffix(".tar.gz")
    git = [need("git"), "-C", unpacked, "-c", "user.name=test", "-c", "user.email=test@example.org"]
    run(*git, "init")
    run(*git, "add", ".")
    run(*git, "commit", "--no-gpg-sign", "--message=Import")
    run(*git, "clone", unpacked.as_uri(), folder / "clone")
    make(folder / "clone")
    return folder / "clone"


def test_install_and_uninstall(source, tmp_path):
    places = [f"DESTDIR={tmp_path}/staging area", "PREFIX=/opt/pmp"]
    prefix = tmp_path / "staging area/opt/pmp"
    make(source, "install", *places)
    assert files_under(prefix) == INSTALLED
    assert run("git", "-C", source, "status", "--porcelain") == ""

    away = source.rename(source.with_name("away"))
    try:
        assert_profiles(prefix / "bin/pmp")
    finally:
        away.rename(source)
    make(source, "uninstall", *places)
    assert not files_under(tmp_path)


def test_the_program_is_hardened(source, tmp_path):
    described = run(need("readelf"), "--wide", "--program-headers", "--dynamic", "--dyn-syms", source / "build/pmp")
    for mark in "PIE", "GNU_RELRO", "BIND_NOW", "__stack_chk_fail":
        assert mark in described
    assert " RWE " not in described
    optimized = tmp_path / "objects/pmp/base/error.o"  # only such code can be fortified
    make(source, f"BUILD={tmp_path}", "CFLAGS=-O2", optimized)
    assert "printf_chk" in run("readelf", "--wide", "--syms", optimized)


def test_the_static_file_needs_no_library(source, tmp_path):
    need_packages("libbz2-dev")
    linked = make(source, "static", runner=execute)
    assert (linked.returncode, linked.stderr) == (0, "")
    program = shutil.copy(source / "build/pmp-static", tmp_path / "pmp")
    assert "INTERP" not in run(need("readelf"), "--program-headers", program)
    assert_profiles(program)


def test_the_debian_package(source, tmp_path):
    need_packages("dpkg-dev")
    make(source, "deb")
    [package] = source.glob("build/*.deb")
    depends = run("dpkg-deb", "--field", package, "Depends")
    assert all(library in depends for library in ["libc6", "libdw1", "libelf1", "libncursesw6", "libunwind8"])
    run("dpkg-deb", "--extract", package, tmp_path)
    assert_profiles(tmp_path / "usr/bin/pmp")

    checked = execute(need("lintian"), "--fail-on=error,warning", package, timeout=5 * PATIENCE)
    assert checked.returncode == 0, checked.stdout


def test_the_compiler_and_flags_are_honoured(tmp_path):
    commands = make(ROOT, "--dry-run", "V=1", f"BUILD={tmp_path}", "CC=gcc -pipe", "CPPFLAGS=-DMINE", "CFLAGS=-Os",
                    "LDFLAGS=-Wl,-O1").splitlines()
    compiles = [line for line in commands if " -c " in line]
    [link] = [line for line in commands if f"-o {tmp_path}/pmp " in line]
    assert compiles and all(line.startswith("gcc -pipe") and "-DMINE" in line and "-Os" in line for line in compiles)
    assert link.startswith("gcc -pipe") and "-Wl,-O1" in link


def test_make_names_a_missing_library(tmp_path):
    done = make(ROOT, f"BUILD={tmp_path}", f"PKG_CONFIG=env PKG_CONFIG_LIBDIR={tmp_path} PKG_CONFIG_PATH= pkg-config",
                runner=execute)
    assert done.returncode != 0
    assert "pmp needs the library libdw" in done.stderr and "libdw-dev" in done.stderr
    assert not list(tmp_path.rglob("*.o"))


@pytest.mark.alone
def test_the_demo_reports_when_there_is_no_terminal(source):
    report = make(source, "demo")
    assert "5 threads" in report and "flush_journal:commit:worker" in report
    assert re.search(r"wait for journal_lock, in commit\. Its holder is in flush_journal", report), report


def test_make_prints_a_short_line_a_file_unless_asked(tmp_path):
    goal = f"BUILD={tmp_path}", f"{tmp_path}/objects/pmp/base/error.o", "--no-print-directory"
    assert make(ROOT, *goal).splitlines()[-1] == "  CC  pmp/base/error.c"
    assert " -Wall " in make(ROOT, *goal, "V=1", "--always-make")
