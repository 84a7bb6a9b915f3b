"""Captures as windows on the one recording that `flamecar serve` keeps."""
import json
import os
import signal
import time

import pytest

from support.capture import await_cpu, timers
from support.cli import await_true, flamecar, start_flamecar
from support.service import check_continuous, end_ns, read_capture

pytest_plugins = ["support.box", "support.service", "support.stores"]


def seconds(amount, tolerance=0.1):
    return pytest.approx(amount * 1e9, rel=tolerance)


def test_the_past_is_there_at_once_and_a_shortfall_is_said(jdk, start_jvm, serve):
    jvm = start_jvm("Script", "sampled", "early=0.6", "line", "late=0.6", jdk=jdk)
    service = serve(jvm.pid)
    jvm.await_output("done early")
    time.sleep(1)
    began = time.monotonic()
    jvm.tell("")
    jvm.await_output("done late")

    whole = service.collect("record", "--last", "2m", jvm.pid)
    assert whole.weight("Script.early") == seconds(0.6) == whole.weight("Script.late")
    assert "of the last 2m" in whole.stderr and whole.summary["partial"]
    recent = service.collect("record", "--last", f"{time.monotonic() - began + 0.5:.3f}", jvm.pid)
    assert recent.weight("Script.late") and not recent.weight("Script.early")
    assert not recent.summary["partial"]


def test_the_past_and_the_future_join_with_nothing_counted_twice(start_jvm, serve):
    jvm = start_jvm("Spin")
    service = serve(jvm.pid)
    await_cpu(jvm.pid, 1)
    both = service.collect("record", "--last", "0.8", "-d", "0.8", jvm.pid)
    assert both.summary["duration_ns"] == both.summary["covered_ns"] >= 1.59e9
    assert both.summary["cpu_ns_sampled"] == pytest.approx(both.summary["cpu_ns_kernel"], abs=1e8)


def test_looking_back_does_not_wait_for_the_schedules_duration(start_jvm, serve):
    jvm = start_jvm("Idler")
    env = {**serve(jvm.pid).env, "FLAMECAR_DURATION": "1h"}
    assert "profiling" not in flamecar("record", "--last", 1, jvm.pid, env=env, timeout=30).stderr


def test_looking_back_needs_a_service_that_keeps_that_event(start_jvm, serve, tmp_path):
    jvm = start_jvm("Idler")
    alone = flamecar("record", "--last", "1", "--control-dir", tmp_path, jvm.pid, status=1)
    assert "no service follows" in alone.stderr and "flamecar serve" in alone.stderr
    result = serve(jvm.pid).flamecar("record", "--last", "1", "-e", "wall", jvm.pid, status=1)
    assert "the history holds only cpu" in result.stderr


def test_with_keep_0_the_agent_runs_only_the_finest_that_is_asked_for(start_jvm, serve):
    jvm = start_jvm("Spin")
    service = serve("--keep", 0, jvm.pid)
    assert service.jvm()["state"] == "idle" and timers(jvm.pid) == 0
    assert "--keep" in service.flamecar("record", "--last", 1, jvm.pid, status=1).stderr

    service.flamecar("start", "--name", "coarse", "-i", "20ms", jvm.pid)
    service.flamecar("start", "--name", "fine", "-i", "5ms", "-e", "cpu,wall", jvm.pid)
    assert service.jvm()["intervals"] == {"cpu": 5e6, "wall": 5e6}
    await_cpu(jvm.pid, 0.4)
    fine = service.collect("stop", "--name", "fine")
    await_true(lambda: service.jvm()["intervals"] == {"cpu": 20e6})
    await_cpu(jvm.pid, 0.4)
    coarse = service.collect("stop", "--name", "coarse")
    assert coarse.summary["intervals"] == {"cpu": 20e6} and "wall" in fine.summary["intervals"]
    assert coarse.weight("Spin.main") == pytest.approx(coarse.summary["cpu_ns_kernel"], rel=0.15)
    await_true(lambda: timers(jvm.pid) == 0)


@pytest.mark.parametrize("served", [True, False], ids=["through serve", "alone"])
def test_start_dump_and_stop_bracket_something(start_jvm, serve, tmp_path, served):
    jvm = start_jvm("Script", "early=0.3", "line", "late=1")
    env = serve(jvm.pid).env if served else {"FLAMECAR_CONTROL_DIR": str(tmp_path / "control")}

    def collect(command):
        return read_capture(flamecar(command, "-o", "jfr", env=env, text=False).stdout)

    jvm.await_output("done early")
    assert "until `flamecar stop`" in flamecar("start", jvm.pid, env=env).stderr
    assert "has been started already" in flamecar("start", jvm.pid, env=env, status=1).stderr
    assert "named 'default'" in flamecar("status", env=env).stdout
    jvm.tell("")
    jvm.await_output("done late")
    assert collect("dump").weight("Script.late") == seconds(1)

    # A path that cannot be written is refused while the capture is still safe.
    flamecar("stop", "-f", tmp_path / "no/such/folder.html", env=env, status=1)
    jvm.process.kill()
    await_true(lambda: "waiting for `stop`" in flamecar("status", env=env).stdout)
    last = collect("stop")
    assert last.weight("Script.late") == seconds(1) and not last.weight("Script.early")
    assert "the JVM" in last.summary["partial_reason"]
    assert "no capture named 'default'" in flamecar("stop", env=env, status=1).stderr
    if not served:
        await_true(lambda: not list((tmp_path / "control").iterdir()), what="the holder to go")


def test_ctrl_c_keeps_what_there_is_and_a_client_that_vanishes_cancels(start_jvm, serve):
    jvm = start_jvm("Spin")
    service = serve("--keep", 0, jvm.pid)
    kept, killed = (start_flamecar("record", "-d", "1h", "-o", "collapsed", jvm.pid,
                                   env=service.env)
                    for _ in range(2))
    assert "profiling Spin" in kept.stderr.readline() and killed.stderr.readline()
    await_cpu(jvm.pid, 0.2)
    killed.kill()
    killed.communicate()
    service.await_log(rf"\(pid {killed.pid}, uid \d+\) went away")
    assert len(service.jvm()["captures"]) == 1
    kept.send_signal(signal.SIGINT)
    out, said = kept.communicate()
    assert kept.returncode == 0 and "Spin.burn" in out and "partial: interrupted" in said
    assert f"(pid {kept.pid}, uid {os.geteuid()}) started a capture of cpu, for 1h" in service.log()
    await_true(lambda: timers(jvm.pid) == 0)


def test_continuous_windows_meet_and_add_up_whatever_overlaps_them(start_jvm, serve):
    jvm = start_jvm("Script", "sampled", "sleep=0.2", "early=4", "exit=0")
    service = serve("--every", "1s", "--keep", 0, jvm.pid)
    jvm.await_output("done sleep")
    service.flamecar("record", "-d", "0.7", jvm.pid)
    service.await_log("the JVM exited")
    service.stop()
    check_continuous([read_capture(file) for file in service.files()], "Script.early", 4)


def test_each_schedule_has_its_own_events_and_uploads_carry_labels(start_jvm, serve, start_server):
    jvm, server = start_jvm("Idler"), start_server()
    service = serve("--every", "1s events=wall", "--every", "1s duration=100ms", "-d", "300ms",
                    "--upload", f"{server.url}/", "--label", "team=shop", "--final", 0, jvm.pid)
    await_true(lambda: len(service.files()) >= 4)
    assert service.stop() == 0
    uploads = [read_capture(put.body) for path, put in server.objects.items() if ".jfr" in path]
    assert len(uploads) == len(service.files()) == len(server.objects) / 2
    assert all(each.summary["labels"] == {"team": "shop"} for each in uploads)
    whole = [each.summary for each in uploads if not each.summary["partial"]]
    assert {tuple(each["intervals"]) for each in whole} == {("wall",), ("cpu",)}
    assert all(each["duration_ns"] > 0.25e9 for each in whole if "wall" in each["intervals"])


def test_a_store_that_hangs_holds_up_no_sampling(start_jvm, serve, start_server):
    jvm, server = start_jvm("Spin"), start_server()
    server.script = [server.hang]
    service = serve("--every", "1s", "--upload", f"{server.url}/", "--grace", 1, jvm.pid)
    await_true(lambda: len(service.files()) >= 3)
    status = service.status()
    assert status["sinks"][0]["waiting"] >= 5 and status["counters"]["dropped"] == 0
    assert service.stop() == 0 and "they wait in the spool" in service.log()


def test_a_trigger_includes_the_time_before_it_and_then_rests(start_jvm, serve):
    jvm = start_jvm("Script", "sampled", "early=0.3")
    service = serve("--when", "memory>1k hold=1s", "-d", "200ms", jvm.pid)
    capture = service.await_capture("trigger-memory")
    assert capture.weight("Script.early") > 0 and capture.summary["duration_ns"] > 1e9
    time.sleep(1.5)
    assert service.log().count("asks for a capture") == 1


@pytest.mark.parametrize("step, stop, reason, how", [
    ("exit=3", None, "exit", "status 3"),
    ("crash", None, "crash", "SIGABRT"),
    ("line", signal.SIGKILL, "killed", "SIGKILL"),
    ("line", signal.SIGTERM, "terminated", "status 143"),
])
def test_the_end_of_a_jvm_is_captured_once_with_its_reason(start_jvm, serve, step, stop, reason,
                                                           how):
    jvm = start_jvm("Script", "line", "late=0.3", step, prefix=["prlimit", "--core=0"])
    service = serve(jvm.pid)
    jvm.tell("")
    if stop:
        jvm.await_output("done late")
        os.kill(jvm.pid, stop)
    capture = service.await_capture(reason)
    assert capture.weight("Script.late") == seconds(0.3, 0.2)
    assert capture.summary["target"]["exit"] == how
    assert service.files()[0].name in service.flamecar("status").stdout
    assert service.stop() == 0 and len(service.files()) == 1


def test_stopping_the_service_captures_the_end_and_releases_the_jvm(start_jvm, serve):
    jvm = start_jvm("Spin")
    service = serve(jvm.pid)
    service.flamecar("start", jvm.pid)
    waiting = start_flamecar("record", "-d", "1h", "-o", "collapsed", jvm.pid, env=service.env)
    waiting.stderr.readline()
    await_cpu(jvm.pid, 0.2)
    assert service.stop() == 0
    out, said = waiting.communicate()
    assert "Spin.burn" in out and "flamecar was shut down" in said
    for reason in "shutdown", "on-demand":
        assert service.await_capture(reason).weight("Spin.burn") > 0
    assert timers(jvm.pid) == 0 and "nothing is running" in service.flamecar("status").stdout


def test_every_jvm_is_followed_from_its_start_and_a_stopped_one_holds_up_no_other(box, request):
    def status():
        return json.loads(box.flamecar("status", "--json").stdout)

    def sampling():
        return {jvm["pid"] for each in status() for jvm in each["jvms"] if "history" in jvm}

    stopped = box.java()
    request.addfinalizer(lambda: stopped.process.send_signal(signal.SIGCONT))
    os.kill(stopped.pid, signal.SIGSTOP)
    service = box.start("/mnt/flamecar", "serve", "--startup", "1h", "--final", 0)
    for _ in range(2):
        jvm = box.java()
        await_true(lambda: sampling() == {jvm.own_pid})
        jvm.finish()
    await_true(lambda: service.output().count("captured startup") == 2)
    stopped.process.send_signal(signal.SIGCONT)  # nsenter stops with its child, and passes this on
    await_true(lambda: sampling() == {stopped.own_pid})

    [state] = status()
    store = box.root / state["store"]["directory"].lstrip("/")
    assert store.parent.stat().st_mode & 0o777 == 0o700
    assert all(read_capture(file).summary["partial"] for file in store.glob("*-startup-*.jfr"))


def test_startup_ends_on_time_and_passes_over_an_old_jvm(start_jvm, serve):
    born = time.time_ns()
    jvm = start_jvm("Idler")
    age = (time.time_ns() - born) / 1e9
    service = serve("--startup", f"{age + 3:.3f}", jvm.pid)
    capture = service.await_capture("startup")
    assert not capture.summary["partial"] and end_ns(capture) > born + (age + 2.9) * 1e9
    service.stop()
    assert serve("--startup", "1s", jvm.pid).jvm()["captures"] == []


def test_a_jvm_that_refuses_attach_is_reported_once_with_the_fix(start_jvm, serve):
    jvm = start_jvm("Idler", flags=["-XX:+DisableAttachMechanism"])
    service = serve(jvm.pid, attached=False)
    service.await_log("DisableAttachMechanism")
    assert "DisableAttachMechanism" in service.flamecar("record", jvm.pid, status=1).stderr
    assert service.jvm()["state"] == "failed" and service.log().count("error:") == 1


def test_the_store_is_bounded_and_schedules_do_not_push_out_the_rest(start_jvm, serve, tmp_path):
    jvm = start_jvm("Idler")
    first = serve(jvm.pid, folder=tmp_path / "data")
    first.stop()
    limit = 5 * first.files("shutdown")[0].stat().st_size
    (first.store / "mine.collapsed").write_text("a;b 1\n")
    service = serve("--store-size", limit, *["--every", "1s duration=10ms"] * 8, "--final", 0,
                    jvm.pid, folder=tmp_path / "data")
    await_true(lambda: service.log().count("captured schedule") >= 8)
    service.stop()
    assert service.files("shutdown") and service.files("schedule")
    assert sum(file.stat().st_size for file in service.files()) <= limit
    assert len(list(service.store.iterdir())) == 2 * len(service.files()) + 1
    assert "shutdown" in flamecar("ls", service.store).stdout
