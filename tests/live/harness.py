"""What the live tests share: building and starting targets, running pmp, reading its output."""
import contextlib
import ctypes
import fcntl
import hashlib
import os
import re
import select
import shlex
import shutil
import signal
import subprocess
import tempfile
import time
from collections import Counter
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
PROGRAMS = ROOT / "tests/programs"
PMP = Path(os.environ.get("PMP", ROOT / "build/pmp")).resolve()
CACHE = Path(os.environ.get("PMP_TEST_CACHE", ROOT / "build/test-programs")).resolve()
PYTHONS = Path(os.environ.get("PMP_TEST_PYTHONS", ROOT / "build/pythons"))
SYSTEM_PYTHON = "/usr/bin/python3"
ON_ARM64 = os.uname().machine == "aarch64"
EMULATED = bool(os.environ.get("PMP_TEST_OWN_MACHINE"))
SANITIZED = bool(os.environ.get("PMP_TEST_SANITIZED"))

# Seconds after which a wait counts as a hang. A passing test never waits this long.
PATIENCE = 60

_PR_SET_PTRACER, _PR_SET_PTRACER_ANY = 0x59616D61, ctypes.c_ulong(-1)
_prctl = ctypes.CDLL(None).prctl
_COMPILERS = {".c": "gcc", ".cc": "g++", ".cpp": "g++", ".f90": "gfortran", ".S": "gcc", ".go": "go", ".rs": "rustc"}

os.environ.update(PYTHONDONTWRITEBYTECODE="1", DEBUGINFOD_URLS="", GOCACHE=str(CACHE / "go"), GOFLAGS="")


def words(argv):
    return [word if isinstance(word, bytes) else str(word) for word in argv]


# Skipping

def need(tool):
    """The path of a program; skips the test if it is not installed."""
    path = shutil.which(tool) or shutil.which(tool, path="/usr/sbin:/sbin")
    if not path:
        pytest.skip(f"{tool} is not installed")
    return path


def need_root():
    if os.geteuid() != 0:
        pytest.skip("needs root")


def need_free_ptrace():
    """For attaching to a process that started() did not run itself, such as a target's child."""
    scope = Path("/proc/sys/kernel/yama/ptrace_scope")
    if os.geteuid() != 0 and scope.exists() and int(scope.read_text()) > 0:
        pytest.skip("Yama lets only root attach to a target's children")


def python(version):
    """The interpreter of a version such as "3.12" or "3.14t"; skips the test if there is none."""
    pyenv = Path(os.environ.get("PYENV_ROOT", Path.home() / ".pyenv"))
    free_threaded = version.endswith("t")
    candidates = [PYTHONS / f"python{version}/bin/python"]
    for folder in sorted(pyenv.glob(f"versions/{version.rstrip('t')}.*")):
        if folder.name.endswith("t") == free_threaded:
            candidates.append(folder / "bin/python")
    # A pyenv shim exists for every version, and runs only the selected one.
    candidates += [Path(folder, f"python{version}") for folder in os.get_exec_path() if "shims" not in folder]
    for candidate in candidates:
        if os.access(candidate, os.X_OK):
            return candidate
    pytest.skip(f"Python {version} is not installed")


# Running

def execute(*argv, timeout=PATIENCE, **options):
    """Runs a command to its end, whatever its status; returns the CompletedProcess."""
    if "input" not in options:
        options.setdefault("stdin", subprocess.DEVNULL)
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "errors": "replace", **options}
    return subprocess.run(words(argv), timeout=timeout, **options)


def run(*argv, **options):
    """The stdout of a command that must succeed."""
    done = execute(*argv, **options)
    assert done.returncode == 0, f"{done.args} exited {done.returncode}:\n{done.stderr}"
    return done.stdout


def pmp(*arguments, status=0, **options):
    """Runs pmp, which must exit with `status` (None for any); returns the CompletedProcess."""
    done = execute(PMP, *arguments, **options)
    assert status in (None, done.returncode), f"{done.args} exited {done.returncode}:\n{done.stderr}"
    return done


def wait_until(condition, what, timeout=PATIENCE):
    """Polls until condition() gives a true value, and returns that."""
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.01)
    return value


def compile_program(argv, program):
    """An emulated machine replaces this, to have its host do the work."""
    need(argv[0])
    run(*argv, cwd=program.parent, timeout=5 * PATIENCE)


def compile_command(compiler, paths, flags, program):
    if paths[0].suffix == ".go":
        return [*compiler, "build", *flags, "-o", program, *paths]
    if paths[0].suffix == ".rs":
        return [*compiler, *flags, *paths, "-o", program]
    return [*compiler, *["-D_GNU_SOURCE="] * (paths[0].suffix == ".c"), *paths, *flags, "-pthread", "-o", program]


def build(*sources, flags="-O2 -g", compiler=None, name=None):
    """Compiles files of tests/programs (or absolute paths) into one cached file, and returns its path.

    Skips the test if the compiler is missing. Copy the result before changing it.
    """
    if "-m32" in flags and ON_ARM64:
        pytest.skip("only x86-64 has -m32")
    paths = [PROGRAMS / source for source in sources]
    compiler = shlex.split(compiler or _COMPILERS[paths[0].suffix])
    headers = sorted({header for path in paths for header in path.parent.glob("*.h")})
    key = hashlib.sha1(repr((compiler, flags, paths, [path.read_bytes() for path in paths + headers])).encode())
    program = CACHE / key.hexdigest()[:12] / (name or paths[0].stem)
    program.parent.mkdir(parents=True, exist_ok=True)
    with open(program.parent / ".lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not program.exists():
            compile_program(compile_command(compiler, paths, shlex.split(flags), program), program)
    return program


def build_or_skip(source, compiler, flags, name=None):
    """A compiler may be installed without the linker or C library that the flags ask for."""
    try:
        build("empty.c", flags=flags, compiler=compiler)
    except AssertionError:
        pytest.skip(f"{compiler} cannot build with {flags}")
    return build(source, flags=flags, compiler=compiler, name=name)


def allow_tracing():
    """Lets any process of this user attach under Yama. It lasts through exec, but not through fork."""
    _prctl(_PR_SET_PTRACER, _PR_SET_PTRACER_ANY, 0, 0, 0)


def read_line(process):
    """The next line of a process's stdout, leaving the rest in the pipe; "" at its end."""
    line = b""
    while not line.endswith(b"\n"):
        assert select.select([process.stdout], [], [], PATIENCE)[0], f"{process.args} printed nothing"
        if not (byte := os.read(process.stdout.fileno(), 1)):
            break
        line += byte
    return line.decode(errors="replace")


@contextlib.contextmanager
def spawned(*argv, preexec_fn=None, **options):
    """Runs a command that pmp may attach to, in a session of its own; kills its group when the block ends."""
    def prepare():
        # Background jobs and nohup start with these ignored, and children inherit that.
        for number in signal.SIGINT, signal.SIGQUIT, signal.SIGHUP:
            signal.signal(number, signal.SIG_DFL)
        allow_tracing()
        if preexec_fn:
            preexec_fn()

    options = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "errors": "replace",
               "start_new_session": True, **options}
    with subprocess.Popen(words(argv), preexec_fn=prepare, **options) as process:
        try:
            yield process
        finally:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            process.kill()


@contextlib.contextmanager
def started(*argv, **options):
    """spawned(), once the target has printed its first line, which is kept as .ready."""
    with spawned(*argv, **options) as target:
        target.ready = read_line(target)
        assert target.ready, f"{argv[0]} ended before it was ready"
        yield target


def status_field(pid, field):
    """A value from /proc/PID/status, such as "State" or "TracerPid"."""
    return re.search(rf"^{field}:\s*(.*)", Path(f"/proc/{pid}/status").read_text(errors="replace"), re.M)[1]


def wait_asleep(pid):
    """Waits until every thread sleeps: a target prints "ready" just before it blocks."""
    wait_until(lambda: all(status_field(tid, "State")[0] == "S" for tid in os.listdir(f"/proc/{pid}/task")),
               f"process {pid} to sleep")


# Reading profiles

HIDDEN_KERNEL = ("[truncated]", "[kernel]_[k]")


class Stacks(Counter):
    """Samples by stack, each a tuple of frames, root first."""
    set_aside = 0


def parse_folded(text):
    """A plain user gets no stack for time in the kernel, of which even a busy loop has a little. A few such samples
    count only in total(), so that a test can ask for 100% whoever runs it."""
    stacks = Stacks()
    for line in text.splitlines():
        frames, _, samples = line.rpartition(" ")
        assert frames and samples.isdigit(), f"not a folded line: {line!r}"
        stacks[tuple(frames.split(";"))] += int(samples)
    if len(stacks) > 1 and stacks[HIDDEN_KERNEL] <= 2 + total(stacks) / 20:
        stacks.set_aside = stacks.pop(HIDDEN_KERNEL, 0)
    return stacks


def folded(*arguments, **options):
    return parse_folded(pmp("--format=folded", *arguments, **options).stdout)


def total(stacks):
    return sum(stacks.values()) + getattr(stacks, "set_aside", 0)


def count(stacks, pattern):
    """Samples whose stack, root first and joined by ";", matches a regular expression."""
    return sum(samples for frames, samples in stacks.items() if re.search(pattern, ";".join(frames)))


def share(stacks, pattern):
    """count() as a percentage of all samples."""
    assert stacks, "the profile is empty"
    return 100 * count(stacks, pattern) / sum(stacks.values())


def assert_shares(stacks, expected, tolerance):
    """`expected` maps patterns to percentages."""
    assert {pattern: share(stacks, pattern) for pattern in expected} == pytest.approx(expected, abs=tolerance)


# A real terminal

class Terminal:
    """A command in a tmux of its own, as a context manager. "EXIT=status" appears when the command ends.

    The command is a list of words or a shell line.
    """

    def __init__(self, command, columns=120, rows=40, env=None):
        self.line = command if isinstance(command, str) else shlex.join(words(command))
        self.size = ["-x", columns, "-y", rows]
        self.env = {**os.environ, "LC_ALL": "C.UTF-8", "SHELL": "/bin/sh", **(env or {})}

    def __enter__(self):
        need("tmux")
        self.folder = tempfile.mkdtemp(prefix="pmp-tmux-")
        script = f"trap : INT QUIT; {self.line}; echo EXIT=$?; exec sleep {10 * PATIENCE}"
        self.group = int(self.tmux("new-session", "-d", "-P", "-F", "#{pane_pid}", *self.size, "sh", "-c", script))
        return self

    def __exit__(self, *_):
        self.tmux("kill-server")
        with contextlib.suppress(ProcessLookupError):
            os.killpg(self.group, signal.SIGKILL)
        shutil.rmtree(self.folder)

    def tmux(self, *arguments):
        return run("tmux", "-u", "-f", os.devnull, "-S", f"{self.folder}/socket", *arguments, env=self.env)

    def send(self, *keys):
        """Types keys by tmux's names: "q", "Enter", "Down", "C-c"."""
        self.tmux("send-keys", *keys)

    def resize(self, columns, rows):
        self.tmux("resize-window", "-x", columns, "-y", rows)

    def screen(self, colours=False, scrollback=False):
        return self.tmux("capture-pane", "-p", *["-e"] * colours, *["-S", "-"] * scrollback)

    def wait_for(self, wanted, timeout=PATIENCE / 2):
        """The first screen that matches a regular expression, or that a function accepts."""
        accepts = wanted if callable(wanted) else re.compile(wanted, re.M).search
        deadline = time.monotonic() + timeout
        while not accepts(screen := self.screen()):
            assert time.monotonic() < deadline, f"the screen never showed {wanted!r}:\n{screen.rstrip()}"
            time.sleep(0.05)
        return screen
