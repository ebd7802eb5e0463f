"""A pytest plugin for the guest: has the host compile test programs, and tells it how the tests went."""
import base64
import ctypes
import functools
import json
import platform
import struct
from pathlib import Path


@functools.cache
def port():
    path = next(Path("/dev").glob("vport*"))
    return open(path, "r+b", buffering=0)


def ask_host(**request):
    port().write(json.dumps(request).encode() + b"\n")
    answer = bytearray()
    while not answer.endswith(b"\n"):
        answer += port().read(1 << 16)
    return base64.b64decode(answer)


def hold_perf_events():
    """Linux rewrites its scheduler's code for the first event of a kind and after the last, which can crash it in
    qemu 7."""
    software, size, context_switches, dummy, perf_event_open = 1, 64, 3, 9, 298
    for kind in (context_switches, dummy) if platform.machine() == "x86_64" else ():
        attributes = struct.pack("IIQ48x", software, size, kind)
        assert ctypes.CDLL(None).syscall(perf_event_open, attributes, 0, -1, -1, 0) >= 0


def pytest_sessionstart():
    import harness  # only now on the path

    hold_perf_events()
    compile_here = harness.compile_program

    def compile_on_host(argv, program):
        if contents := ask_host(argv=harness.words(argv), program=str(program)):
            program.write_bytes(contents)
            program.chmod(0o755)
        else:
            compile_here(argv, program)

    harness.compile_program = compile_on_host


def pytest_runtest_logreport(report):
    """A run is long, so a failure is shown at once. It stands even if the guest crashes later."""
    if report.failed:
        print(f"\n{report.longreprtext}", flush=True)
        ask_host(status=1)


def pytest_sessionfinish(exitstatus):
    ask_host(status=int(exitstatus))
