"""run.py FOLDER BOOTS [PYTEST ARGUMENT...]: builds pmp in FOLDER, and runs its tests in virtual machines.

FOLDER's name is the CPU's. BOOTS has the names of the boots to make, or is empty for all.
"""
import base64
import io
import json
import os
import re
import shlex
import socket
import subprocess
import sys
import tarfile
from pathlib import Path

from arm64 import Arm64
from machine import HERE, run
from x86_64 import X86

ROOT = HERE.parents[1]
CUT_SHORT = "The guest ended before its tests did."


def selection(name):
    lines = [line for line in (HERE / name).read_text().splitlines() if line and line[0] != "#"]
    return tuple(f"--deselect={line[1:]}" if line[0] == "-" else f"tests/{line}" for line in lines)


def cross_build(machine, folder):
    libraries = [f"{machine.root}/usr/{path}/pkgconfig" for path in (f"lib/{machine.triplet}", "share")]
    os.environ.update(PKG_CONFIG_LIBDIR=":".join(libraries), PKG_CONFIG_SYSROOT_DIR=str(machine.root))
    run("make", "--silent", f"-j{os.cpu_count()}", f"BUILD={folder}", f"CC={' '.join(machine.compiler('gcc'))}",
        f"AR={machine.triplet}-ar", "PKG_CONFIG=pkg-config", "test-programs",
        *(folder / name for name in machine.programs), cwd=ROOT)


def pack_job(job, machine, arguments):
    """The guest sees the checkout at the path that it has here, so that both mean the same by a file's name."""
    built, pythons = machine.folder / "cross", machine.pythons
    script = f"""
        export PATH=/usr/bin:/bin:/usr/sbin:/sbin HOME=/root COLUMNS=110 PMP_TEST_OWN_MACHINE=1
        export PMP={shlex.quote(f"{built}/pmp")} PMP_TEST_PYTHONS={shlex.quote(str(pythons))}
        export PMP_TEST_CACHE={shlex.quote(f"{built}/test-programs")} PYTHONPATH={shlex.quote(str(HERE))}
        ldconfig
        uname -sr
        cat /proc/cmdline
        cd {shlex.quote(str(ROOT))}
        python3 -B -m pytest -p guest {shlex.join(arguments)} </dev/null 2>&1 | cat
        /bin/busybox poweroff -fn
    """.encode()
    with tarfile.open(job, "w") as archive:
        sources = (ROOT / name for name in ("tests", "man", "pmp", ".make", "README.md"))
        for path in *sources, *(built / name for name in machine.programs), built / "unit":
            if path.exists():
                archive.add(path)
        entry = tarfile.TarInfo("job.sh")
        entry.size = len(script)
        archive.addfile(entry, io.BytesIO(script))


def compile_for_guest(machine, argv, program):
    """The program's bytes; none if the guest must compile it, as when a source exists only there."""
    compiler = machine.compiler(Path(argv[0]).name)
    program.parent.mkdir(parents=True, exist_ok=True)
    arguments = [re.sub(r"^(-[IL])(?=/usr/)", rf"\g<1>{machine.root}", word) for word in argv[1:]]
    if not compiler or subprocess.run(compiler + arguments, cwd=program.parent, stderr=subprocess.DEVNULL).returncode:
        return b""
    return program.read_bytes()


def serve(machine, channel):
    """Answers the guest until it powers off, and returns the status of its tests."""
    status = CUT_SHORT
    for line in channel:
        request = json.loads(line)
        status = request.get("status", status)
        program = b""
        if "argv" in request:
            program = compile_for_guest(machine, request["argv"], Path(request["program"]))
        channel.write(base64.b64encode(program) + b"\n")
        channel.flush()
    return status


def emulate(machine, boot, job, console):
    ours, theirs = socket.socketpair()
    with subprocess.Popen(["tee", console], stdin=subprocess.PIPE) as tee, \
            subprocess.Popen(machine.command(boot, job, theirs.fileno()), pass_fds=[theirs.fileno()],
                             stdin=subprocess.DEVNULL, stdout=tee.stdin) as emulator:
        theirs.close()
        try:
            return serve(machine, ours.makefile("rwb"))
        finally:
            emulator.kill()


def run_boot(machine, boot, arguments):
    if not any(argument.startswith("tests") for argument in arguments):
        arguments += selection(boot.selection)
    job = machine.folder / "job.tar"
    pack_job(job, machine, arguments)
    console = machine.folder / "console.log"
    status = emulate(machine, boot, job, console)
    if status == CUT_SHORT and b"int3: 0000 [#1]" in console.read_bytes():
        print("qemu ran stale code as the kernel patched itself. Booting once more.", flush=True)
        return emulate(machine, boot, job, console)
    return status


def main(folder, names, *arguments):
    folder = Path(folder).resolve()
    machine = {"arm64": Arm64, "x86_64": X86}[folder.name](folder)
    if unknown := set(names.split()) - {boot.name for boot in machine.boots}:
        return f"no boot {', '.join(unknown)}; there are {', '.join(boot.name for boot in machine.boots)}"
    cross_build(machine, folder / "cross")
    statuses = {boot.name: run_boot(machine, boot, arguments)
                for boot in machine.boots if not names or boot.name in names.split()}
    return "\n".join(f"{name} failed: {status}" for name, status in statuses.items() if status) or 0


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
