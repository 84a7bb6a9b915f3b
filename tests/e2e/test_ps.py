"""Listing JVMs and choosing one, each test in a pid namespace of its own."""
import json

from support.box import RECORD, as_user
from support.cli import flamecar

pytest_plugins = ["support.box"]


def listed(box, *args, **options):
    return json.loads(box.flamecar("ps", "--json", *args, **options).stdout)


def test_a_jvm_is_listed_without_its_arguments_or_any_hsperfdata(box, jdk):
    jvm = box.java("-XX:-UsePerfData", "-Dkey=hunter2", jdk=jdk, args=["hunter2"])
    table = box.flamecar("ps")
    heading, row = table.stdout.splitlines()
    assert heading.split() == "PID OWN PID CONTAINER USER VERSION MAIN CLASS".split()
    pid, own_pid, container, user, version, main_class = row.split()
    assert (int(pid), int(own_pid)) == (jvm.own_pid, jvm.own_pid)
    assert (container, user, main_class) == ("-", "root", "Idler")
    assert version.removeprefix("1.").startswith(str(jdk.version))
    assert row.index("Idler") == heading.index("MAIN") and not table.stderr
    assert "hunter2" not in json.dumps(listed(box))
    assert not list(box.tmp.iterdir())
    jvm.finish()


def test_the_host_sees_both_pids_and_the_container(box):
    log = "/tmp/pods/0f8fad5b-d9cb-469f-a165-70867728950e/containers/shop/1a2b"
    box.sh(f"mkdir -p {log} /tmp/log; mount --bind {log} /tmp/log")
    jvm = box.java()
    [entry] = json.loads(flamecar("ps", "--json", jvm.pid).stdout)
    assert (entry["pid"], entry["nspid"], entry["container"]) == (jvm.pid, jvm.own_pid, "shop")
    assert entry["reachable"] and len(listed(box, "shop")) == 1


def test_a_jvm_out_of_reach_is_listed_with_the_fix(box):
    box.java(prefix=as_user(4001))
    table = box.flamecar("ps", prefix=as_user(4002))
    assert table.stdout.splitlines()[1].split()[3:] == ["4001", "-", "Idler"]
    assert "runs as uid 4001" in table.stderr and "sudo -u '#4001'" in table.stderr
    [entry] = listed(box, prefix=as_user(4002))
    assert not entry["reachable"] and "sudo" in entry["fix"]


def test_names_stay_text(box):
    name = "\x1b[2J\nü.jar"
    (box.tmp / "manifest").write_text("Main-Class: Idler\n")
    box.sh("jar cfm a.jar manifest -C /mnt/workloads Idler.class")
    box.run("ln", "-s", "a.jar", name)
    box.java("-jar", name, env={"LC_ALL": "C.UTF-8"})
    assert box.flamecar("ps").stdout.splitlines()[1].endswith("\\x1b[2J\\x0aü.jar")
    assert listed(box)[0]["main_class"] == "\x1b[2J\nü.jar"
    assert "\x1b" not in box.flamecar(*RECORD, "other", status=1).stderr


def test_no_jvm_is_an_empty_list(box):
    box.start("sleep", "60")
    assert listed(box) == []
    table = box.flamecar("ps")
    assert not table.stdout and "no JVM is visible" in table.stderr
    assert "no JVM is visible" in box.flamecar(*RECORD, status=1).stderr


def test_ambiguous_targets_are_listed_and_left_alone(box):
    jvms = [box.java(), box.java()]
    for selector in [], ["jps"], ["idler"]:
        message = box.flamecar(*RECORD, *selector, status=1).stderr
        assert "2 JVMs could be meant" in message
        assert all(f"{jvm.own_pid}  Idler" in message for jvm in jvms)
    assert "no JVM matches 'Shop'" in box.flamecar(*RECORD, "Shop", status=1).stderr
    assert not list(box.tmp.glob(".*"))
    jvms[0].finish()
    box.flamecar(*RECORD, "Idler")
    assert (box.tmp / f".java_pid{jvms[1].own_pid}").is_socket()


def test_the_proc_of_another_namespace_is_refused(box):
    jvm = box.java()
    for args in ["ps"], [*RECORD, jvm.own_pid]:
        result = box.flamecar(*args, prefix=["unshare", "--pid", "--fork"], status=1)
        assert "/proc does not show flamecar's own pid namespace" in result.stderr
