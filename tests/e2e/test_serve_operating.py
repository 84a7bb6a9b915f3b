"""Keeping `flamecar serve` up: its options, its supervisor, its logs and its socket."""
import json
import os
import signal
import socket
import urllib.request
from pathlib import Path

import pytest

from support.box import as_user
from support.cli import await_true, flamecar

pytest_plugins = ["support.box", "support.service"]

IN_POD = {"POD_NAME": "shop-0"}
NO_JVM = "no.such.MainClass"


@pytest.mark.parametrize("options, words", [
    (["--every", "often"], "--every: 'often' is not a time"),
    (["--every", "1m", "-d", "2m"], "longer than the period"),
    (["--every", "1m events=cycles"], "--every: this version cannot record 'cycles'"),
    (["--when", "cpu"], "in quotes"),
    (["--when", "memory>90"], "with its unit"),
    (["--when", "cpu>80% for=1m"], "'for' is not a setting"),
    (["--keep", "lots"], "--keep: 'lots' is not a time"),
    (["--upload", "s4://x"], "--upload"),
    (["-o", "gif"], "--output"),
    (["--log-format", "xml"], "--log-format"),
    (["--listen", "shop:http"], "--listen: 'shop:http'"),
    (["--listen", ":9010"], "beyond loopback needs a token"),
    (["--folder", "."], "add --listen"),
])
def test_check_names_the_wrong_option_even_in_a_pod(options, words):
    assert words in flamecar("serve", *options, "--check", NO_JVM, env=IN_POD, status=2).stderr


def test_check_accepts_good_options_and_creates_nothing(tmp_path):
    env = {"FLAMECAR_WHEN": "CPU > 80%\r\nmemory>2Gi  hold=0\n", "FLAMECAR_EVERY": " 10m "}
    result = flamecar("serve", "--check", "--data-dir", tmp_path / "a", "--control-dir",
                      tmp_path / "b", NO_JVM, env=env)
    assert "good" in result.stderr and not list(tmp_path.iterdir())


def test_outside_a_pod_a_mistake_ends_it(serve):
    assert serve("--every", "often", NO_JVM, attached=False).process.wait(30) == 2
    with socket.create_server(("127.0.0.1", 0)) as taken:
        service = serve("--listen", taken.getsockname()[1], NO_JVM, attached=False)
        assert service.process.wait(30) == 1 and "choose another port" in service.log()


@pytest.mark.parametrize("options, env, name", [
    (["--when", "cpu>lots"], {}, "--when"),
    (["--colour"], {}, "--colour"),
    ([], {"FLAMECAR_KEEP": "lots"}, "FLAMECAR_KEEP"),
])
def test_in_a_pod_a_mistake_leaves_it_idle_and_loud(start_jvm, serve, options, env, name):
    jvm = start_jvm("Idler")
    service = serve(*options, "--listen", 0, "--log-format=json", jvm.pid, env={**IN_POD, **env},
                    attached=False)
    service.await_log("flamecar is idle")
    lines = [json.loads(line) for line in service.log().splitlines()]
    assert name in lines[-1]["message"] and lines[-1]["level"] == "error" and lines[-1]["fix"]
    assert name in service.status()["problem"]["cause"] and not service.status()["jvms"]

    url = service.await_log(r"(http://[\d.:]+)/")[1]
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    assert f'config_error{{option="{name}"}} 1' in direct.open(f"{url}/metrics").read().decode()
    assert direct.open(f"{url}/healthz").read() == b"misconfigured\n"
    with pytest.raises(urllib.error.HTTPError, match="404"):
        direct.open(f"{url}/api/captures")
    service.flamecar("record", "-d", "50ms", jvm.pid)
    assert service.stop() == 0


@pytest.mark.parametrize("harm, words", [(signal.SIGKILL, "died of signal 9"),
                                         (signal.SIGSTOP, "the worker is hung")])
def test_a_worker_that_dies_or_hangs_is_replaced(start_jvm, serve, harm, words):
    jvm = start_jvm("Idler")
    service = serve("--hang-timeout", 3, jvm.pid)
    worker = service.status()["pid"]
    os.kill(worker, harm)
    service.await_log(f"(?s){words}.*attached to")
    assert not Path(f"/proc/{worker}").exists()
    assert service.status()["counters"]["restarts"] == 1
    service.flamecar("record", "--last", "1s", jvm.pid)


def test_in_a_pod_only_sigterm_ends_it(serve):
    service = serve(NO_JVM, env=IN_POD, attached=False)
    worker = service.status()["pid"]
    for each in signal.SIGINT, signal.SIGHUP, signal.SIGQUIT, signal.SIGUSR1, signal.SIGALRM:
        service.process.send_signal(each)
        os.kill(worker, each)
    assert service.status()["pid"] == worker and service.process.poll() is None
    assert service.stop() == 0


def test_the_worker_ends_with_its_supervisor_and_the_dead_socket_is_cleared(serve):
    service = serve(NO_JVM, attached=False)
    service.status()
    service.process.kill()
    await_true(lambda: "nothing is running" in service.flamecar("status").stdout and
               not os.listdir(service.env["FLAMECAR_CONTROL_DIR"]))


def test_neither_end_of_the_socket_talks_to_another_user(box):
    box.sh("mkdir -m 777 control")
    options = ["--control-dir", "/tmp/control"]
    service = box.start(*as_user(1234), "/mnt/flamecar", "serve", *options)
    await_true(lambda: "waiting for JVMs" in service.output())
    assert "flamecar serve" in box.flamecar("status", *options, prefix=as_user(1234)).stdout
    assert "Permission denied" in box.flamecar("status", *options, prefix=as_user(4321)).stderr
    assert "uid 0 does not talk to uid 1234" in box.flamecar("status", *options).stderr
    box.sh("chmod 666 control/*")
    assert "nothing is running" in box.flamecar("status", *options, prefix=as_user(4321)).stdout
    await_true(lambda: "uid 1234 does not talk to uid 4321" in service.output())


def test_a_default_folder_that_someone_else_made_is_not_used(box):
    box.sh("mkdir -m 777 flamecar-service-1234")
    service = box.start(*as_user(1234), "/mnt/flamecar", "serve")
    await_true(lambda: "waiting for JVMs" in service.output())
    assert "is not a folder that only this user can enter" in service.output()
    assert not box.sh("ls flamecar-service-1234")
