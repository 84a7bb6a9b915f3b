"""The benchmark's verdicts are only as good as its rules."""
from collections import Counter

import pytest

from bench import report, stacks
from bench.trial import Trial


@pytest.mark.parametrize("stack, whole", [
    ("java/lang/Thread.run;Shop.search;malloc", True),
    ("Javac.main;Meter.repeat", True),
    ("clone3;start_thread;thread_native_entry;Thread::call_run;VMThread::run", True),
    ("Shop.search;malloc", False),
    ("Shop$Task.run;Shop.search", False),
    ("libc.so.6+0x1a40;malloc", False),
    ("[break_compiled];Shop.search", False),
    ("java/lang/Thread.run;[break_deopt];Shop.search", False),
    ("[broken: too deep];Shop.search", False),
    ("Shop.main;[native frames not unwound];malloc", False),
])
def test_a_whole_stack_starts_at_a_threads_root_and_admits_no_gap(stack, whole):
    assert stacks.is_whole(stack.split(";")) == whole


def test_agreement_ignores_scale_native_frames_and_lambda_numbers():
    one = Counter({("A.main", "A$$Lambda$7/0x0000000800c01.run", "libc.so.6+0x10"): 30,
                   ("A.main", "A.work"): 10})
    other = Counter({("A.main", "A$$Lambda$9.0x00007f0011.run", "/usr/lib/libc.so.6"): 5,
                     ("A.main", "A.work"): 5})
    assert stacks.overlap(one, other, stacks.innermost_method) == pytest.approx(0.75)
    assert stacks.overlap(one, other, stacks.every_method) == pytest.approx(0.875)


def test_the_table_gives_medians_ranges_and_the_ratio():
    def rounds(*times):
        return [Trial({"handler_us": time, "broken": None}, None) for time in times]

    table = report.table({"flamecar": rounds(2, 9, 3), "async-profiler": rounds(12, 11, 40)})
    [row] = table.splitlines()[2:]
    assert [cell.strip() for cell in row.split("|")[2:5]] == [
        "3.00 (2.00 to 9.00)", "12.0 (11.0 to 40.0)", "0.25"]
