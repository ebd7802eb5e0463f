"""builds.py FOLDER [NAME...]: builds pmp on other systems, kept in FOLDER, and has each result do the main job."""
import shutil
import subprocess
import sys
from pathlib import Path

from machine import HERE, RELEASE_ONLY, made, run

ROOT = HERE.parents[1]
JOB = ["--text", "--", "sleep", "0.5"]


def packages(*groups):
    lines = (line.split() for line in (ROOT / ".make/packages.txt").read_text().splitlines())
    return [word for line in lines if line and line[0][:-1] in groups for word in line[1:] if word[0] != "@"]


def debian(folder, suite):
    wanted = ["make", *packages("build", "static")]
    return made(folder / suite, wanted, "a Debian system", lambda root: run(
        "mmdebstrap", "--variant=essential", RELEASE_ONLY, f"--include={','.join(wanted)}", suite, root))


def inside(root, *argv):
    return ["unshare", "--pid", "--fork", f"--root={root}", "--mount-proc", *argv]


def check_job(*pmp):
    report = run(*pmp, *JOB, stdout=subprocess.PIPE, text=True).stdout
    assert "nanosleep" in report and "[truncated]" not in report, report


def build_on_debian(folder, suite):
    """The static file also runs on the oldest."""
    root = debian(folder, suite)
    for name in "Makefile", ".make", "pmp", "tui":
        shutil.rmtree(root / "root" / name, ignore_errors=True)
        run("cp", "--archive", "--parents", name, root / "root", cwd=ROOT)
    run(*inside(root, "make", "--silent", "-C", "/root", "-j2", "all", "build/pmp-static"))
    check_job(*inside(root, "/root/build/pmp"))
    oldest = debian(folder, "bullseye")
    shutil.copy(root / "root/build/pmp-static", oldest / "tmp")
    check_job(*inside(oldest, "/tmp/pmp-static"))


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
    check_job(libraries / "ld-2.28.so", "--library-path", libraries, folder / "rhel8-build/pmp")


def compile_for_musl(folder):
    """Debian has none of the libraries for musl, so the objects are only checked for what musl lacks."""
    headers, built = folder / "musl-headers", folder / "musl-build"
    shutil.rmtree(headers, ignore_errors=True)
    listed = run("dpkg", "--listfiles", "linux-libc-dev", *(name for name in packages("build") if name != "libc6-dev"),
                 stdout=subprocess.PIPE, text=True).stdout.splitlines()
    for header in (Path(path) for path in listed if path.startswith("/usr/include/") and path.endswith(".h")):
        copy = headers / str(header.relative_to("/usr/include")).replace("x86_64-linux-gnu/", "")
        copy.parent.mkdir(parents=True, exist_ok=True)
        shutil.copy2(header, copy)
    shutil.copy("/usr/lib/x86_64-linux-gnu/libiberty.a", headers)
    run("make", "--silent", "-j2", f"BUILD={built}", "CC=musl-gcc", "LIBRARY_CFLAGS=", "CFLAGS=-O0 -Werror",
        f"CPPFLAGS=-idirafter {headers}", f"LDFLAGS=-L{headers}", f"{built}/libpmp.a", cwd=ROOT)

    def symbols(option, *files):
        listing = run("nm", option, "--format=just-symbols", *files, stdout=subprocess.PIPE,
                      stderr=subprocess.DEVNULL, text=True).stdout
        return set(listing.split())

    archives = [path for name in packages("build") if name != "libc6-dev"
                for path in run("dpkg", "--listfiles", name, stdout=subprocess.PIPE, text=True).stdout.splitlines()
                if path.endswith(".a")]
    runtime = run("gcc", "-print-libgcc-file-name", stdout=subprocess.PIPE, text=True).stdout.strip()
    defined = symbols("--defined-only", built / "libpmp.a", "/usr/lib/x86_64-linux-musl/libc.a", *archives, runtime)
    missing = symbols("--undefined-only", built / "libpmp.a") - defined - {"_GLOBAL_OFFSET_TABLE_"}
    assert not missing, f"musl lacks {missing}"


BUILDS = {"debian11": lambda folder: build_on_debian(folder, "bullseye"),
          "debian13": lambda folder: build_on_debian(folder, "trixie"),
          "rhel8": build_for_rhel8, "musl": compile_for_musl}

if __name__ == "__main__":
    for chosen in sys.argv[2:] or BUILDS:
        BUILDS[chosen](Path(sys.argv[1]).resolve())
        print(f"{chosen}: passed", flush=True)
