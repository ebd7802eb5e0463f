"""Opening large saved profiles."""
import random
import tempfile
from pathlib import Path

from harness import PMP, need
from measure import cost, report_figure, table

FRAMES, FUNCTIONS = 40, 5000


def write_folded(path, stacks):
    """Stacks of random frames share almost nothing, which is the hardest case."""
    chance = random.Random(1)
    names = [f"function_{number}" for number in range(FUNCTIONS)]
    with open(path, "w") as output:
        output.writelines(f"{';'.join(chance.choices(names, k=FRAMES))} 1\n" for _ in range(stacks))


def load(brief):
    """Loading and reporting distinct stacks of 40 frames"""
    rows = []
    with tempfile.TemporaryDirectory() as folder:
        folded, saved, peak = (Path(folder, name) for name in ("p.folded", "p.pprof", "peak"))
        for stacks in [2000] if brief else [100000, 1000000]:
            write_folded(folded, stacks)
            for name, arguments in [("folded, saved as pprof", [folded, "-o", saved]),
                                    ("folded, `stacks` report", [folded]),
                                    ("pprof, `stacks` report", [saved]),
                                    ("pprof, `functions` report", [saved, "--format=functions"])]:
                spent = cost(need("time"), "-f", "%M", "-o", peak, PMP, "--load", *arguments)
                assert "-o" in arguments or report_figure(spent.output, "samples") == stacks, spent.output
                rows.append([f"{stacks:,}", name, f"{spent.seconds:.2f}", f"{int(peak.read_text()) / 1024:.0f}"])
    return table(["Stacks", "Task", "Seconds", "Peak, MB"], rows)
