"""Profiles for the tests of loading and exporting."""
import pytest

from harness import ROOT, need, pmp, run

# Written by the first version of the format. Never replace it: every later pmp must still read it.
FIRST_VERSION = ROOT / "tests/live/version1/app.pprof"

# Each name as a program might have it, and as pmp shows it.
HOSTILE = {
    b"semi;colon": "semi;colon",
    b'say "hi" \\': 'say "hi" \\',
    b"</title></text><script>window.hacked=1</script>x": "</title></text><script>window.hacked=1</script>x",
    b"]]>&amp;\\N{a|b}": "]]>&amp;\\N{a|b}",
    b"new\nfn=line": "new\\x0afn=line",
    b"bad\xff\0\x1b[0m": "bad\\xff\\x00\\x1b[0m",
    b"(1) caf\xc3\xa9": "(1) caf\xe9",
}


def varint(number):
    number %= 1 << 64
    return bytes([number]) if number < 0x80 else bytes([number & 0x7F | 0x80]) + varint(number >> 7)


def field(number, value):
    """A protobuf field: an integer, bytes, or a message as a dict by field number."""
    if isinstance(value, int):
        return varint(number << 3) + varint(value)
    if isinstance(value, dict):
        value = b"".join(field(*item) for item in value.items())
    return varint(number << 3 | 2) + varint(len(value)) + value


def foreign_pprof(names, value=1):
    """A pprof file as another tool would write it: a sample for each name, in a file and thread of that name."""
    data = field(1, {1: 1, 2: 2})
    for number, _ in enumerate(names, 1):
        text = number + 3
        data += field(2, {1: number, 2: value, 3: {1: 3, 2: text}})
        data += field(4, {1: number, 4: {1: number, 2: 7}}) + field(5, {1: number, 2: text, 4: text})
    return data + b"".join(field(6, text) for text in [b"", b"samples", b"count", b"thread", *names])


def write(path, data):
    path.write_bytes(data.encode() if isinstance(data, str) else data)
    return path


def export(source, path, *options):
    pmp("--load", source, "-o", path, *options)
    return path


def go_pprof(*arguments):
    if "pprof" not in run(need("go"), "tool").split():
        pytest.skip("this Go has no pprof tool")
    return run("go", "tool", "pprof", *arguments)
