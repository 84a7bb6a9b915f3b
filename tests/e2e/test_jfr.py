"""flamecar jfr, checked with each JDK's own reader and by searching for planted secrets."""
import json
import os
import signal
import subprocess
from pathlib import Path

import pytest

from support.cli import flamecar, start_flamecar
from support.jvm import SYSTEM_JDK

SECRETS = [b"env-hunter2", b"property-hunter2", b"argument-hunter2", b"flag-hunter2"]
OWN_TMP = ["unshare", "--user", "--map-root-user", "--mount", "sh", "-c",
           'mount -t tmpfs none /tmp && cd / && exec "$@"', "sh"]


@pytest.fixture
def start(start_jvm):
    """A busy JVM with secrets, and a /tmp of its own."""
    def start(jdk=SYSTEM_JDK, flags=()):
        return start_jvm("Crowd", 0, 1, "argument-hunter2", jdk=jdk, prefix=OWN_TMP,
                         flags=["-Dkey=property-hunter2", "-XX:OnError=true flag-hunter2", *flags],
                         env={"PATH": os.environ["PATH"], "KEY": "env-hunter2"})
    return start


def secrets_in(path):
    return [secret for secret in SECRETS if secret in path.read_bytes()]


def events(jdk, path, kind):
    return subprocess.check_output([jdk.tool("jfr"), "print", "--events", kind, path], text=True,
                                   errors="replace")


def assert_clean(jvm):
    assert not list(Path(f"/proc/{jvm.pid}/root/tmp").glob("*flamecar*"))
    assert "name=flamecar" not in start_flamecar("jcmd", jvm.pid, "JFR.check").communicate()[0]


def test_timed_recording_has_samples_and_no_secrets(start, jdk, tmp_path):
    jvm, store = start(jdk), tmp_path / "store"
    result = flamecar("jfr", "-d", "1", "-f", tmp_path / "a.jfr", "-f", tmp_path / "a.collapsed",
                      "--upload", f"file://{store}/", "--label", "ticket=7",
                      "--summary", tmp_path / "a.json", jvm.pid)
    assert secrets_in(tmp_path / "a.jfr") == [] and "blanked" not in result.stderr
    assert "Crowd.spin" in events(jdk, tmp_path / "a.jfr", "jdk.ExecutionSample")
    assert "Crowd.spin" in (tmp_path / "a.collapsed").read_text()
    assert json.loads((tmp_path / "a.json").read_text())["labels"] == {"ticket": "7"}
    stored = {path.suffix: path for path in store.rglob("*-jfr-*")}
    assert stored[".jfr"].read_bytes() == (tmp_path / "a.jfr").read_bytes() and ".html" in stored
    assert_clean(jvm)


def test_secrets_that_a_recording_holds_are_blanked(start, jdk, tmp_path):
    jvm = start(jdk)
    flamecar("jfr", "start", "--keep-secrets", jvm.pid)
    assert "already has a recording" in flamecar("jfr", "start", jvm.pid, status=1).stderr
    flamecar("jfr", "dump", "--keep-secrets", "-f", tmp_path / "all.jfr", jvm.pid)
    assert secrets_in(tmp_path / "all.jfr") == SECRETS
    result = flamecar("jfr", "stop", "-o", "jfr", jvm.pid, text=False)
    (tmp_path / "clean.jfr").write_bytes(result.stdout)
    assert secrets_in(tmp_path / "clean.jfr") == [] and b"blanked" in result.stderr
    assert "UseCompressedOops" in events(jdk, tmp_path / "clean.jfr", "jdk.BooleanFlag")
    assert "no recording called flamecar" in flamecar("jfr", "dump", jvm.pid, status=1).stderr
    assert_clean(jvm)


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGHUP], ids=["ctrl-c", "hang-up"])
def test_a_signal_keeps_what_there_is_and_cleans_up(start, tmp_path, stop):
    jvm = start()
    process = start_flamecar("jfr", "-d", "1h", "-f", tmp_path / "a.jfr", jvm.pid)
    assert "recording JVM" in process.stderr.readline()
    process.send_signal(stop)
    assert "partial: interrupted" in process.communicate(timeout=60)[1]
    assert process.returncode == 0 and events(SYSTEM_JDK, tmp_path / "a.jfr", "jdk.BooleanFlag")
    assert_clean(jvm)


def test_the_recording_survives_an_orderly_exit(start_jvm, jdk, tmp_path):
    jvm = start_jvm("Crowd", 0, 0, jdk=jdk)
    process = start_flamecar("jfr", "-d", "1h", "-f", tmp_path / "a.jfr", jvm.pid)
    assert "recording JVM" in process.stderr.readline()
    jvm.process.terminate()
    assert "partial: the JVM exited" in process.communicate(timeout=60)[1]
    assert process.returncode == 0 and events(jdk, tmp_path / "a.jfr", "jdk.BooleanFlag")


def test_a_killed_jvm_is_reported(start, tmp_path):
    jvm = start()
    process = start_flamecar("jfr", "-d", "1h", "-f", tmp_path / "a.jfr", jvm.pid)
    assert "recording JVM" in process.stderr.readline()
    jvm.process.kill()
    assert "ended without writing" in process.communicate(timeout=60)[1]
    assert process.returncode == 1 and not (tmp_path / "a.jfr").exists()


def test_a_jvm_without_flight_recorder_says_so(start, jdk):
    jvm = start(jdk, ["--limit-modules=java.base" if jdk.version == 11 else "-XX:-FlightRecorder"])
    assert "has no Flight Recorder" in flamecar("jfr", "-d", "1", jvm.pid, status=1).stderr
    assert_clean(jvm)


def test_mistakes_name_the_fix_and_lose_nothing(start, tmp_path):
    jvm = start()
    assert "--settings takes" in flamecar("jfr", "--settings", "nope", jvm.pid, status=1).stderr
    assert "not a name" in flamecar("jfr", "start", "--recording", 'a"b', jvm.pid, status=2).stderr
    assert "not start, dump or stop" in flamecar("jfr", "begin", jvm.pid, status=2).stderr
    flamecar("jfr", "start", "--settings", "default", jvm.pid)
    assert "cannot write" in flamecar("jfr", "stop", "-f", tmp_path / "no/a.jfr", jvm.pid,
                                      status=1).stderr
    assert "samples" in flamecar("jfr", "stop", jvm.pid).stdout
    assert_clean(jvm)


def test_variables_meant_for_serve_are_not_read(start, tmp_path):
    jvm, env = start(), {"FLAMECAR_DURATION": "2h", "FLAMECAR_OUTPUT": "pprof"}
    assert "-d has no effect" not in flamecar("jfr", "start", jvm.pid, env=env).stderr
    flamecar("jfr", "stop", "-f", tmp_path / "a.jfr", jvm.pid, env=env)
    assert (tmp_path / "a.jfr").read_bytes().startswith(b"FLR\0")
    assert "QUEUE%" in flamecar("threads", jvm.pid, env=env).stdout
