"""pmp's benchmarks, as Markdown. `make bench` runs this; README.md gives the method."""
import argparse
import os
import platform
import re
import sys
from pathlib import Path

import costs
import dead
import hard_cases
import launching
import limits
import loading
import servers
import tasks
import timelines
from harness import PMP, run
from measure import FAILURES, Missing, adopt_orphans


def unwind(brief):
    """Unwinding a warm stack"""
    return run(PMP.parent / "bench/unwind_speed", *["--brief"] * brief, timeout=300)


def view(brief):
    """The live view"""
    return run(sys.executable, Path(__file__).with_name("view.py"), *["--brief"] * brief, timeout=300)


SECTIONS = {section.__name__: section for section in [
    costs.native, costs.mixed, hard_cases.deep, hard_cases.blame, hard_cases.gaps, limits.rate, limits.scaling,
    limits.memory, unwind, servers.redis, servers.mariadb, loading.load, timelines.timeline, tasks.tasks,
    dead.cores, view, launching.launch, launching.calls, launching.system]}


def machine():
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    return (f"{run(PMP, '--version').splitlines()[0]} on {os.cpu_count()} CPUs "
            f"({model[1] if model else platform.machine()}), Linux {platform.release()}, "
            f"load average {os.getloadavg()[0]:.1f} at the start.")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--brief", action="store_true", help="only show that it works; the figures mean little")
    parser.add_argument("sections", nargs="*", metavar="SECTION", help=", ".join(SECTIONS))
    arguments = parser.parse_args()
    if unknown := set(arguments.sections) - set(SECTIONS):
        parser.error(f"no section {', '.join(sorted(unknown))}; there are {', '.join(SECTIONS)}")

    adopt_orphans()
    print(machine())
    failed = []
    for name in arguments.sections or SECTIONS:
        print(f"\n### {SECTIONS[name].__doc__} (`{name}`)\n", flush=True)
        try:
            print(SECTIONS[name](arguments.brief).rstrip())
        except Missing as why:
            print(f"Missing: {why}.")
        except FAILURES as why:
            print(f"**Failed:** {why}")
            failed.append(name)
    return f"\nbench: failed: {', '.join(failed)}" if failed else 0


if __name__ == "__main__":
    sys.exit(main())
