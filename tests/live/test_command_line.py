"""Options, their errors, and where reports go."""
import os
import re
import signal
import socket
import subprocess

import pytest

from harness import PATIENCE, PMP, ROOT, Terminal, build, parse_folded, pmp, read_line, spawned, started, total


@pytest.fixture(scope="module")
def target():
    with started(build("chain.c"), "epoll") as process:
        yield process.pid


@pytest.mark.parametrize("arguments, message", [
    ("", "nothing to sample"),
    ("--freq=0 1", "--freq=0: the rate must be from 0.01 to 10000 ticks a second"),
    ("--freq=10001 1", "--freq=10001: the rate must be from 0.01 to 10000"),
    ("--freq=10x 1", "--freq=10x: not a number of ticks a second"),
    ("--freq=nan 1", "--freq=nan: not a number"),
    ("-F -5 1", "--freq=-5: not a number"),
    ("--freq= 1", "--freq needs a value: --freq=HZ"),
    ("1 --freq", "--freq needs a value: --freq=HZ"),
    ("--max=1.5 1", "--max=1.5: not a whole number"),
    ("--max=99999999999999999999 1", "--max=99999999999999999999: the number is too large"),
    ("--duration=3x 1", "--duration=3x: not a time such as 10, 1.5s, 500ms, 2m or 1h"),
    ("--duration=0 1", "--duration=0: the time must be from 1 ms to 10 years"),
    ("--state=busy 1", "--state=busy: not one of all|running|waiting|disk"),
    ("--format=pdf 1", "--format=pdf: not one of stacks|dump|"),
    ("--raw=yes 1", "--raw takes no value"),
    ("--frq=5 1", "unknown option --frq\nDid you mean --freq?"),
    ("--de=5 1", "ambiguous option --de"),
    ("-x 1", "unknown option -x"),
    ("--module=a --module=b 1", "--module=b: this option can be given only once"),
    ("--libunwind --framepointer 1", "--framepointer: choose one of"),
    ("--text --tui 1", "--tui: choose one of"),
    ("--debug-dir=/no/such 1", "--debug-dir=/no/such: No such file or directory"),
    ("12x", "not a process id: '12x'"),
    ("0", "not a process id: '0'"),
    ("4294967297", "not a process id: '4294967297'"),
    ("python3 -m x", "not a process id: 'python3'\nTo run a command: pmp -- python3 ..."),
    ("1 -- true", "too much to sample"),
    ("--since=2 --until=1 1", "the range is reversed"),
    ("--since=-1 --until=-1 1", "the range is empty"),
    ("--until=0 1", "--until=0: the range is empty"),
    ("--since=5 --duration=2 1", "the range is empty"),
    ("--since=noon 1", "--since=noon: not a time"),
    ("--trigger=slow 1", "--trigger=slow: unknown trigger; there are stall:TIME, deadlock,"),
    ("--trigger=stall 1", "--trigger=stall: this trigger needs a value: stall:TIME"),
    ("--trigger=exit:1 1", "--trigger=exit:1: this trigger takes no value"),
    ("--trigger=blocked:0 1", "--trigger=blocked:0: the number of threads must be at least 1"),
    ("--trigger=cpu:lots 1", "--trigger=cpu:lots: not a percentage"),
    ("--trigger=frame:( 1", "--trigger=frame:(: bad regular expression"),
    ("--trigger=stall:20ms 1", "--trigger=stall:20ms: so brief a stall cannot be seen at 100 Hz; it needs --freq=300"),
    ("--trigger=signal --paused 1", "--trigger=signal and --paused both need SIGUSR1"),
    ("--trigger=exit --rotate=1 1", "choose one of --trigger"),
    ("--keep=5 1", "--keep is the history before an incident, and needs a --trigger"),
    ("--rotate=1ms 1", "--rotate=1ms: the time must be at least 100 ms"),
    ("--rotate=1 --since=1 1", "--rotate chooses the times to save"),
    ("--load x --rotate=5", "--rotate is for sampling"),
    ("--load x --freq=5", "--freq is for sampling, and cannot be used with --load"),
    ("--diff=x --format=folded 1", "--diff: the folded format cannot show a comparison"),
    ("--interval=1 --format=json 1", "--interval cannot repeat json on standard output"),
])
def test_a_wrong_command_line_is_refused(arguments, message):
    # No process has this id, so a line that slipped through would still sample nothing.
    done = pmp(*["4194305" if word == "1" else word for word in arguments.split()], status=2)
    assert done.stderr.startswith(f"pmp: {message}")
    assert done.stdout == ""


def test_every_abbreviation_that_the_first_release_took_still_means_the_same():
    released = """freq max duration stop all children no-children paused kernel count libunwind framepointer debug-dir
        debuginfod state gil thread module focus ignore frames depth by lines raw source-dir diff format output top
        interval text tui load help version""".split()
    for name in released:
        start = next(name[:end] for end in range(1, len(name) + 1)
                     if end == len(name) or sum(other.startswith(name[:end]) for other in released) == 1)
        for short in {start, name[:len(start) + 1], name[:len(start) + 2]}:
            assert re.match(f"pmp: --{name} (takes no|needs a) value", pmp(f"--{short}=", status=2).stderr)


def test_errors_keep_control_characters_off_the_terminal():
    assert "\x1b" not in pmp("--state=\x1b[2J", status=2).stderr


def test_version():
    assert re.fullmatch(r"pmp \d+\.\d+\.\d+\n", pmp("--version").stdout)


def test_help_fits_a_terminal_and_the_manual_has_every_option_and_format():
    text = pmp("--help").stdout
    assert max(map(len, text.splitlines())) <= 80
    manual = (ROOT / "man/pmp.1").read_text().replace("\\-", "-")
    options = set(re.findall(r"--[a-z][a-z-]*", text))
    formats = re.findall(r"^  ([a-z]+) ", text.split("Formats:")[1], re.M)
    assert len(options) > 30 and len(formats) > 10
    entries = " ".join(re.findall(r"^\.T[PQ].*\n(.*)", manual, re.M))
    assert [name for name in [*options, *formats] if not re.search(rf"(?<![a-z-]){name}(?![a-z-])", entries)] == []


@pytest.mark.parametrize("spelling", [["-F", "200", "-n3", "{}"], ["{}", "--freq", "200Hz", "--max", "3"]])
def test_options_are_gnu_style(target, spelling):
    assert "3 ticks at 200 Hz" in pmp(*(word.format(target) for word in spelling)).stdout


def test_an_unwritable_output_is_refused_before_sampling(target, tmp_path):
    done = pmp("-o", tmp_path / "missing/out.txt", target, status=1)
    assert re.match(r"pmp: .*missing/out.txt: No such file or directory", done.stderr)


def test_a_full_disk_is_an_error_that_spoils_no_other_output(target, tmp_path):
    done = pmp("--max=3", "-o", "/dev/full", "-o", tmp_path / "kept.folded", target, status=1)
    assert "No space left on device" in done.stderr
    assert total(parse_folded((tmp_path / "kept.folded").read_text())) == 3


def test_a_closed_pipe_ends_it_quietly(target):
    with spawned(PMP, "--interval=50ms", target, stderr=subprocess.PIPE) as profiler:
        assert read_line(profiler).startswith("#")
        profiler.stdout.close()
        assert profiler.wait(PATIENCE) == 0
        assert profiler.stderr.read() == ""


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_a_signal_still_gives_the_report(target, number):
    with spawned(PMP, "--interval=1s", target) as profiler:
        read_line(profiler)
        profiler.send_signal(number)
        assert profiler.wait(PATIENCE) == 0
        assert profiler.stdout.read().count("epoll_wait:inner:middle:outer:main") >= 2


def test_output_names_take_the_pid_and_host_and_choose_the_format(target, tmp_path):
    assert pmp("--max=2", "-o", tmp_path / "%h.%p.100%%.folded", "-o", tmp_path / "r.txt", target).stdout == ""
    assert total(parse_folded((tmp_path / f"{socket.gethostname()}.{target}.100%.folded").read_text())) == 2
    assert (tmp_path / "r.txt").read_text().startswith(f"# chain ({target})")


def test_a_report_goes_to_stdout_when_the_file_is_for_programs(target, tmp_path):
    assert "epoll_wait" in pmp("--max=2", "--format=functions", "-o", tmp_path / "p.pprof", target).stdout
    assert (tmp_path / "p.pprof").read_bytes().startswith(b"\x1f\x8b")


def test_a_format_for_programs_overrules_the_name_of_the_only_file(target, tmp_path):
    assert pmp("--max=2", "--format=speedscope", "-o", tmp_path / "p.json", target).stdout == ""
    assert "speedscope" in (tmp_path / "p.json").read_text()


def test_closed_standard_streams_are_not_mistaken_for_files(target):
    assert "standard output" in pmp("--max=2", target, preexec_fn=lambda: os.close(1), status=1).stderr


def test_text_on_a_terminal_shows_progress_then_clears_it(target):
    with Terminal([PMP, "--text", target]) as terminal:
        terminal.wait_for(r"pmp: \d+ ticks in")
        terminal.send("C-c")
        screen = terminal.wait_for("EXIT=0")
    assert "epoll_wait:inner" in screen and "gives the report" not in screen
