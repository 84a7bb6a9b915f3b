"""tests/setup/install, against stand-ins for the package tools."""
import shutil
import subprocess

import pytest

from support.cli import ROOT

STAND_INS = {
    "dpkg-query": r"printf 'installed gcc, \ninstalled nodejs, npm (= 10)\nconfig-files jq, \n'",
    "apt-get": 'echo "$*" >>"$(dirname "$0")/calls"',
    "sudo": 'exec "$@"',
}


@pytest.fixture
def install(tmp_path):
    """Installs a list with the given text, and returns the result and the calls to apt-get."""
    shutil.copy(ROOT / "tests/setup/install", tmp_path)
    for name, script in STAND_INS.items():
        (tmp_path / name).write_text(f"#!/bin/sh\n{script}\n")
        (tmp_path / name).chmod(0o755)
    (tmp_path / "calls").touch()

    def run(text, name="list"):
        (tmp_path / "list.txt").write_text(text)
        result = subprocess.run([tmp_path / "install", name], capture_output=True, text=True,
                                env={"PATH": f"{tmp_path}:/usr/bin:/bin"})
        return result, (tmp_path / "calls").read_text().splitlines()

    return run


def test_only_missing_packages_are_installed(install):
    result, calls = install("# Tools.\r\ngcc\r\n\r\njq # removed once\r\nnpm\r\nwrk")
    assert result.returncode == 0
    assert calls[-1].endswith("--no-install-recommends jq wrk")


def test_apt_is_not_run_when_nothing_is_missing(install):
    result, calls = install("gcc\nnpm\n")
    assert (result.returncode, result.stderr, calls) == (0, "", [])


def test_an_unknown_list_is_refused(install):
    result, calls = install("wrk\n", name="lisp")
    assert (result.returncode, calls) == (1, [])
    assert "there is no package list" in result.stderr
