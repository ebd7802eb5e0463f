"""builds.py FOLDER [NAME...]: builds pmp on other systems, kept in FOLDER, and has each result do the main job."""
import os
import shutil
import subprocess
import sys
from pathlib import Path

from machine import HERE, RELEASE_ONLY, made, run

ROOT = HERE.parents[1]
# What a C library can change: threads and their stacks, signals, files, regular expressions and wide characters.
ON_MUSL = [f"tests/live/test_{name}.py" for name in """sampling harm_by_failure launch command_line reports load
           names_debug_files names_languages python_threads tui_views""".split()]
STAND_INS = """unwind-ptrace unwind-x86_64 unwind dw elf ncursesw tinfo z lzma zstd lz4 bz2 protobuf-c jansson
               iberty""".split()


def packages(*groups):
    lines = (line.split() for line in (ROOT / ".make/packages.txt").read_text().splitlines())
    return [word for line in lines if line and line[0][:-1] in groups for word in line[1:] if word[0] != "@"]


def debian(folder, suite):
    wanted = ["make", *packages("build", "static")]
    return made(folder / suite, wanted, "a Debian system", lambda root: run(
        "mmdebstrap", "--variant=essential", RELEASE_ONLY, f"--include={','.join(wanted)}", suite, root))


def inside(root, *argv):
    enter = 'mount --rbind /dev "$0/dev" && mount --rbind /sys "$0/sys" && exec unshare "$@"'
    return ["unshare", "--mount", "sh", "-c", enter, root, "--pid", "--fork", f"--root={root}", "--mount-proc", *argv]


def check_job(pmp, within=(), unstripped=None):
    """The second command is pmp itself, or an `unstripped` copy, as a program with DWARF."""
    def report(*command):
        return run(*within, *pmp, "--text", "--lines", "--", *command, stdout=subprocess.PIPE, text=True).stdout
    assert "nanosleep" in (said := report("sleep", "0.5")) and "[truncated]" not in said, said
    said = report("sh", "-c", 'sleep 0.5 | "$@" --load - 2>&-; :', "sh", *([unstripped] if unstripped else pmp))
    assert "main (main.c:" in said, said


def build_on_debian(folder, suite):
    """The static file also runs on the oldest."""
    root = debian(folder, suite)
    for name in "Makefile", ".make", "pmp", "tui":
        shutil.rmtree(root / "root" / name, ignore_errors=True)
        run("cp", "--archive", "--parents", name, root / "root", cwd=ROOT)
    run(*inside(root, "make", "--silent", "-C", "/root", "-j2", "all", "build/pmp-static"))
    check_job(["/root/build/pmp"], inside(root))
    oldest = debian(folder, "bullseye")
    shutil.copy(root / "root/build/pmp-static", oldest / "tmp")
    check_job(["/tmp/pmp-static"], inside(oldest))


def build_for_rhel8(folder):
    """conda-forge builds against RHEL 8's C library and kernel headers. It has no libiberty, so that is Debian
    11's, laid out as Red Hat has it."""
    wanted = """sysroot_linux-64=2.28 gcc_linux-64 pkg-config elfutils libunwind ncurses zlib xz zstd lz4-c protobuf-c
                jansson""".split()
    prefix = made(folder / "rhel8", wanted, "compilers and libraries", lambda prefix: run(
        "micromamba", "create", "--quiet", "--yes", "--channel=conda-forge", f"--prefix={prefix}", *wanted))
    oldest = debian(folder, "bullseye")
    for name in "ansidecl.h", "demangle.h", "libiberty.h":
        shutil.copy(oldest / "usr/include/libiberty" / name, prefix / "include")
    shutil.copy(oldest / "usr/lib/x86_64-linux-gnu/libiberty.a", prefix / "lib")
    run("make", "--silent", "-j2", f"BUILD={folder}/rhel8-build", f"CC={prefix}/bin/x86_64-conda-linux-gnu-gcc",
        f"PKG_CONFIG={prefix}/bin/pkg-config", f"CPPFLAGS=-isystem {prefix}/include",
        f"LDFLAGS=-L{prefix}/lib -Wl,-rpath,{prefix}/lib", cwd=ROOT)
    libraries = prefix / "x86_64-conda-linux-gnu/sysroot/lib64"
    check_job([libraries / "ld-2.28.so", "--library-path", libraries, folder / "rhel8-build/pmp"])


def build_for_musl(folder):
    """Debian has none of the libraries for musl, so its static ones for glibc stand in."""
    headers, built = folder / "musl-headers", folder / "musl-build"
    shutil.rmtree(headers, ignore_errors=True)
    listed = run("dpkg", "--listfiles", "linux-libc-dev", *(name for name in packages("build") if name != "libc6-dev"),
                 stdout=subprocess.PIPE, text=True).stdout.splitlines()
    for header in (Path(path) for path in listed if path.startswith("/usr/include/") and path.endswith(".h")):
        copy = headers / str(header.relative_to("/usr/include")).replace("x86_64-linux-gnu/", "")
        copy.parent.mkdir(parents=True, exist_ok=True)
        shutil.copy2(header, copy)
    for name in STAND_INS:
        shutil.copy(f"/usr/lib/x86_64-linux-gnu/lib{name}.a", headers)
    run("musl-gcc", "-O2", "-c", HERE / "glibc_extras.c", "-o", headers / "extras.o")
    run("make", "--silent", "-j2", f"BUILD={built}", "CC=musl-gcc", "LIBRARY_CFLAGS=", "CFLAGS=-O2 -g -Werror",
        f"CPPFLAGS=-idirafter {headers}", f"LDFLAGS=-L{headers}", f"LDLIBS={headers}/extras.o", "LINK_MODE=-no-pie",
        f"LIBRARY_LIBS={' '.join(f'-l{name}' for name in STAND_INS)}", cwd=ROOT)
    check_job([built / "pmp"])
    # debuginfod's library is loaded as pmp runs, and has no stand-in.
    run(sys.executable, "-B", "-m", "pytest", "-q", "--numprocesses=2", "-k", "not debuginfod", *ON_MUSL, cwd=ROOT,
        env={**os.environ, "PMP": str(built / "pmp")})


def follow_the_readme(folder):
    """As a plain user who may use sudo, with a clone of the last commit, on a Debian 13 that has nothing else."""
    root = folder / "fresh"
    shutil.rmtree(root, ignore_errors=True)
    run("mmdebstrap", "--variant=minbase", RELEASE_ONLY, "--include=make,git,sudo", "trixie", root)
    run(*inside(root, "useradd", "--create-home", "--uid=1000", "user"))
    (root / "etc/sudoers.d/user").write_text("user ALL=NOPASSWD: ALL\n")
    run("git", "clone", "--quiet", "--no-hardlinks", ROOT, root / "home/user/pmp")
    run("chown", "--recursive", "1000:1000", root / "home/user")
    as_user = [*inside(root), "setpriv", "--reuid=1000", "--regid=1000", "--clear-groups", "--reset-env"]
    run(*as_user, "sh", "-exc", """cd ~/pmp; export LANG=C.UTF-8; make demo >/tmp/demo; cat /tmp/demo; make test
        make deb; sudo dpkg --install build/*.deb; sudo make install; rm -rf ~/pmp""")
    check_job(["/usr/bin/pmp"], as_user, "/usr/local/bin/pmp")
    check_job(["/usr/local/bin/pmp"], as_user)


BUILDS = {"debian11": lambda folder: build_on_debian(folder, "bullseye"),
          "debian13": lambda folder: build_on_debian(folder, "trixie"),
          "rhel8": build_for_rhel8, "musl": build_for_musl, "fresh": follow_the_readme}

if __name__ == "__main__":
    for chosen in sys.argv[2:] or BUILDS:
        BUILDS[chosen](Path(sys.argv[1]).resolve())
        print(f"{chosen}: passed", flush=True)
