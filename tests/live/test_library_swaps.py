"""Libraries that take turns at one address, from before pmp has seen any swap."""
from collections import Counter

import pytest
from harness import build, count, folded, started, status_field


@pytest.mark.parametrize("flags", ["", "-Wl,--build-id=none"])
def test_the_first_ticks_name_no_wrong_library(flags):
    plugins = [build("plugin_swap.c", flags=f"-O2 -shared -fPIC -DWORK={name} {flags}", name=f"{name}.so")
               for name in ("work_first", "work_other")]
    slow, quick = Counter(), Counter()
    with started(build("plugin_swap.c"), *plugins, 200) as target:
        while int(status_field(target.pid, "voluntary_ctxt_switches")) < 100:  # until then its swaps are slow
            slow += folded("--freq=1000", "--max=100", target.pid)
        for _ in range(40):
            quick += folded("--freq=1000", "--max=8", target.pid)
    right = "run_first;run;work_first|run_other;run;work_other"
    assert not count(slow + quick, "run_first;run;work_other|run_other;run;work_first"), slow + quick
    assert count(slow, right), slow
    assert count(quick, right + r"|\[unknown code\]"), quick  # on a slow machine every tick sees an unload
