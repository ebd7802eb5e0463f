"""What the tests of names share."""
import re

from harness import PROGRAMS, folded, started, wait_asleep

NAMES = PROGRAMS / "names"


def stacks_of(*argv, options=(), **run_options):
    """Each thread's stack, joined by ";", once the program has fallen asleep."""
    with started(*argv) as target:
        wait_asleep(target.pid)
        return sorted(";".join(stack) for stack in folded("--max=1", *options, target.pid, **run_options))


def stack_of(*argv, **options):
    (stack,) = stacks_of(*argv, **options)
    return stack


def hottest(*argv, options=()):
    """The most frequent stack of a busy program, joined by ";"."""
    with started(*argv) as target:
        return ";".join(folded("--max=30", *options, target.pid).most_common(1)[0][0])


def place(source, mark):
    """As --lines shows the line of a program that has the comment "IN mark"."""
    lines = (NAMES / source).read_text().splitlines()
    (number,) = [number for number, line in enumerate(lines, 1) if re.search(rf" IN {mark}\b", line)]
    return f"({source}:{number})"
