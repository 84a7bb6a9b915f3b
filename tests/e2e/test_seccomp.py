"""The shipped binary confines itself, and is denied nothing that it needs."""
import re
from pathlib import Path

import pytest

from support.cli import await_true, start_flamecar

pytest_plugins = ["support.box", "support.stores"]


def filters(pid):
    return int(re.search(r"Seccomp_filters:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[1])


@pytest.mark.parametrize("args, env, added", [
    ([], {}, 1), (["--no-seccomp"], {}, 0), ([], {"FLAMECAR_NO_SECCOMP": "1"}, 0)])
def test_the_filter_is_in_force_unless_turned_off(box, args, env, added):
    jvm = box.java()
    with start_flamecar("record", "-d", "60", *args, jvm.pid, env=env) as record:
        try:
            await_true((box.tmp / f".java_pid{jvm.own_pid}").exists)
            assert filters(record.pid) == filters("self") + added
        finally:
            record.kill()


def denied_calls(box, *args, **options):
    box.flamecar(*args, prefix=["strace", "-f", "-o", "trace"], **options)
    return set(re.findall(r"^\d+ +(?:<... )?(\w+).*ENOSYS", (box.tmp / "trace").read_text(), re.M))


def test_only_clone3_is_denied_in_ordinary_work_and_libc_copes(box, start_server):
    """Resolving a name takes a thread."""
    port = start_server().server_port
    box.sh("mkdir store; echo 127.0.0.1 pinned >hosts; mount --bind hosts /etc/hosts")
    jvm = box.java()
    uploads = ["--upload", "file:///tmp/store", "--upload", f"http://pinned:{port}/"]
    denied = denied_calls(box, "record", "-d", "100ms", "-o", "html", *uploads, jvm.own_pid)
    denied |= denied_calls(box, "ps")
    denied |= denied_calls(box, "convert", "file:///tmp/store", "-f", "page.html")
    assert denied == {"clone3"}


def test_a_filter_that_cannot_be_loaded_stops_the_command(box):
    broken = ["strace", "-o", "trace", "-e", "inject=seccomp,prctl:error=EINVAL"]
    assert "pass --no-seccomp" in box.flamecar("ps", prefix=broken, status=1).stderr
    box.flamecar("ps", "--no-seccomp", prefix=broken)
