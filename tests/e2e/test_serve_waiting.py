"""Wall-clock and lock time in the captures of `flamecar serve`."""
import time

import pytest

from support.cli import await_true, flamecar, stacks

pytest_plugins = ["support.service"]


def seconds_blocked(path, event):
    """Of a thread that waits for one monitor all its life."""
    collapsed = flamecar("convert", path, "-e", event, "--only-threads", "entrant", "--total",
                         "-o", "collapsed").stdout
    return sum(stacks(collapsed).values()) / 1e9


def test_a_look_back_has_its_share_of_a_wait_that_began_earlier(start_jvm, serve, tmp_path):
    """With this many threads, a wait is recorded in pieces of four seconds."""
    jvm = start_jvm("Waiting", 1000)
    service = serve("-e", "cpu,wall,lock", jvm.pid)
    await_true(lambda: service.jvm()["history"]["covers_ns"] > 2e9)
    for seconds in 0.5, 1.25:
        time.sleep(0.2)
        path = tmp_path / "past.jfr"
        service.flamecar("record", "--last", seconds, "-e", "wall,lock", "-f", path, jvm.pid)
        for event in "wall", "lock":
            assert seconds_blocked(path, event) == pytest.approx(seconds, rel=0.02)


def test_a_threshold_that_the_history_lacks_is_refused(start_jvm, serve):
    jvm = start_jvm("Idler")
    service = serve("-e", "lock", "--lock-threshold", "5ms", jvm.pid)
    look_back = ["record", "--last", 1, "-e", "lock", jvm.pid, "--lock-threshold"]
    service.flamecar(*look_back, "5ms")
    assert "cannot be applied to the past" in service.flamecar(*look_back, "1s", status=1).stderr
