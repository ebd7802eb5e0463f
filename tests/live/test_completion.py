"""Completion, by typing Tab into real shells."""
import re
import shutil

import pytest

from harness import PMP, ROOT, Terminal, need, pmp

pytestmark = pytest.mark.unsanitized

SCRIPTS = ROOT / "pmp/cli/completion"
LONG_OPTION = r"(?<![\w-])--[a-z][a-z-]*"


@pytest.fixture(params=["bash", "zsh"])
def shell(request, tmp_path):
    (tmp_path / "saved.pprof").touch()
    if request.param == "bash":
        (tmp_path / ".bashrc").write_text(f"bind 'set show-all-if-ambiguous on'; . '{SCRIPTS}/pmp.bash'; PS1='ready> '")
        command = f"{need('bash')} --rcfile .bashrc"
    else:
        shutil.copy(SCRIPTS / "pmp.zsh", tmp_path / "_pmp")
        (tmp_path / ".zshrc").write_text("fpath=($PWD $fpath); autoload compinit; compinit -u -D; PS1='ready> '")
        command = f"{need('zsh')} --no-globalrcs"
    with Terminal(f"cd '{tmp_path}' && PATH='{PMP.parent}':$PATH {command}", rows=100,
                  env={"HOME": str(tmp_path), "ZDOTDIR": str(tmp_path)}) as terminal:
        terminal.wait_for("ready>")
        yield terminal


def test_the_options_are_those_of_help(shell):
    listed = set(re.findall(LONG_OPTION, pmp("--help").stdout))
    assert "--freq" in listed
    shell.send("pmp --", "Tab")
    shell.wait_for(lambda screen: set(re.findall(LONG_OPTION, screen)) == listed)


def test_values_files_and_commands(shell):
    for typed, completed in [("--format=flame", "--format=flamegraph"), ("-f speed", "-f speedscope"),
                             ("--by=ob", "--by=object"), ("--state=qu", "--state=queued"), ("-f wh", "-f why"),
                             ("--stop ne", "--stop never"), ("--durat", "--duration="),
                             ("--load sav", "--load saved.pprof"), ("--diff=sav", "--diff=saved.pprof"),
                             ("-- whoam", "-- whoami"), ("-- cat sav", "-- cat saved.pprof")]:
        shell.send("C-u", f"pmp {typed}", "Tab")
        shell.wait_for(f"ready> pmp {re.escape(completed)}$")
