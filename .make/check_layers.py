"""Checks the structure of pmp/ and tui/. Run it from the top of the tree.

check_layers.py FILE...     these files include only what their layer may, and one file calls ptrace
check_layers.py --circles   no files, and no folders, include each other in a circle
"""
import os
import re
import sys
from collections import defaultdict
from pathlib import Path

# Each folder may include these, and whatever they may include.
BELOW = {
    "cli": ["tui"],
    "tui": ["record", "formats"],
    "record": ["count", "naming", "stall", "core", "crash"],
    "core": ["sample"],
    "crash": ["sample"],
    "stall": ["query"],
    "count": ["sample"],
    "sample": ["journal", "wait"],
    "wait": ["runtime"],
    "naming": ["journal"],
    "journal": ["runtime", "profile"],
    "runtime": ["unwind"],
    "unwind": ["space"],
    "space": ["symbols", "target"],
    "symbols": ["arch"],
    "target": ["arch"],
    "formats": ["query", "symbols"],
    "query": ["profile"],
    "arch": ["base"],
    "profile": ["base"],
    "base": [],
}
# System headers that only some folders may include.
CONFINED = {
    r"(ncursesw?/)?(n?curses|term|panel)\.h": ["tui"],
    r"(sys|linux)/ptrace\.h": ["target", "arch"],
    r"(libelf|gelf)\.h|elfutils/.*|libunwind.*": ["arch", "symbols", "space", "unwind", "runtime", "wait", "core"],
}


def reachable(folder):
    return {folder}.union(*map(reachable, BELOW[folder]))


def code(path):
    return re.sub(r'/\*.*?\*/|//[^\n]*|"(\\.|[^"\\\n])*"', "", path.read_text(), flags=re.S)


def sources():
    return sorted([*Path("pmp").rglob("*.[ch]"), *Path("tui").rglob("*.[ch]")])


def includes(path):
    return re.findall(r'^\s*#\s*include\s*["<](.*?)[">]', path.read_text(), re.M)


def include_faults(path):
    folder = path.parts[1] if path.parts[0] == "pmp" else path.parts[0]
    for header in includes(path):
        home = header.removeprefix("pmp/").split("/")[0]
        allowed = home not in BELOW or home in reachable(folder)
        confined = any(re.fullmatch(pattern, header) and folder not in homes for pattern, homes in CONFINED.items())
        if home == ".." or confined or not allowed:
            yield f"{path}: {folder} may not include {header}"


def ptrace_faults():
    callers = [str(path) for path in sources() if re.search(r"\bptrace\s*\(|\bSYS_ptrace\b", code(path))]
    if len(callers) > 1:
        yield f"only one file may call ptrace: {', '.join(callers)}"


def include_graph(unit_of):
    """{unit: {unit that it includes: an include that shows it}}, where `unit_of` groups the files."""
    graph = defaultdict(dict)
    for path in sources():
        for header in includes(path):
            places = (Path(os.path.normpath(Path(root, header))) for root in (path.parent, "pmp", "."))
            found = next((place for place in places if place.is_file()), None)
            if found and unit_of(found) != unit_of(path):
                graph[unit_of(path)].setdefault(unit_of(found), f"{path} includes {header}")
    return graph


def shortest_circle(graph, start):
    """[start, ..., start], or None."""
    walks, seen = [[start]], set()
    for walk in walks:
        for unit in graph.get(walk[-1], ()):
            if unit == start:
                return walk + [unit]
            if unit not in seen:
                seen.add(unit)
                walks.append(walk + [unit])
    return None


def circle_faults():
    """Names a circle through every module (x.c with x.h) and every folder that is on one."""
    for kind, unit_of in ("files", lambda path: path.with_suffix("")), ("folders", lambda path: path.parent):
        graph, named = include_graph(unit_of), set()
        for start in graph:
            if start not in named and (circle := shortest_circle(graph, start)):
                named.update(circle)
                steps = "".join(f"\n    {graph[unit][next_unit]}" for unit, next_unit in zip(circle, circle[1:]))
                yield f"include circle of {kind}: {' -> '.join(map(str, circle))}{steps}"


if __name__ == "__main__":
    if sys.argv[1:] == ["--circles"]:
        faults = list(circle_faults())
    else:
        faults = [fault for name in sys.argv[1:] for fault in include_faults(Path(name))] + list(ptrace_faults())
    sys.exit("\n".join(faults) or 0)
