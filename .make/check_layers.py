"""Checks that includes point one way, that one file calls ptrace, and that only tui/ includes curses."""
import re
import sys
from pathlib import Path

# Each folder may include these, and whatever they may include.
BELOW = {
    "cli": ["tui"],
    "tui": ["record", "formats"],
    "record": ["count", "naming"],
    "count": ["sample"],
    "sample": ["journal"],
    "naming": ["journal"],
    "journal": ["runtime", "profile"],
    "runtime": ["unwind"],
    "unwind": ["space"],
    "space": ["symbols", "target"],
    "symbols": ["arch"],
    "target": ["arch"],
    "formats": ["query"],
    "query": ["profile"],
    "arch": ["base"],
    "profile": ["base"],
    "base": [],
}
# System headers that only some folders may include.
CONFINED = {
    r"(ncursesw?/)?(n?curses|term|panel)\.h": ["tui"],
    r"(sys|linux)/ptrace\.h": ["target", "arch"],
    r"(libelf|gelf)\.h|elfutils/.*|libunwind.*": ["arch", "symbols", "space", "unwind", "runtime"],
}


def reachable(folder):
    return {folder}.union(*map(reachable, BELOW[folder]))


def code(path):
    return re.sub(r'/\*.*?\*/|//[^\n]*|"(\\.|[^"\\\n])*"', "", path.read_text(), flags=re.S)


def include_faults(path):
    folder = path.parts[1] if path.parts[0] == "pmp" else path.parts[0]
    for header in re.findall(r'^\s*#\s*include\s*["<](.*?)[">]', path.read_text(), re.M):
        home = header.removeprefix("pmp/").split("/")[0]
        allowed = home not in BELOW or home in reachable(folder)
        confined = any(re.fullmatch(pattern, header) and folder not in homes for pattern, homes in CONFINED.items())
        if home == ".." or confined or not allowed:
            yield f"{path}: {folder} may not include {header}"


def ptrace_faults():
    sources = [*Path("pmp").rglob("*.[ch]"), *Path("tui").rglob("*.[ch]")]
    callers = [str(path) for path in sources if re.search(r"\bptrace\s*\(|\bSYS_ptrace\b", code(path))]
    if len(callers) > 1:
        yield f"only one file may call ptrace: {', '.join(callers)}"


if __name__ == "__main__":
    faults = [fault for name in sys.argv[1:] for fault in include_faults(Path(name))] + list(ptrace_faults())
    sys.exit("\n".join(faults) or 0)
