"""Our pprof files as Go's own tool reads them, and Go's profiles as we do."""
import os
import re
import subprocess

import pytest

from support.cli import flamecar, stacks
from support.jvm import TOOLS
from support.profiles import pprof

GO_PROGRAM = """package main

import ("os"; "runtime/pprof"; "time")

//go:noinline
func burn() { for end := time.Now().Add(time.Second / 2); time.Now().Before(end); {} }

func main() {
    file, _ := os.Create("cpu.pprof")
    pprof.StartCPUProfile(file)
    burn()
    pprof.StopCPUProfile()
}
"""


@pytest.fixture
def go(tmp_path):
    def run(*words):
        env = {"PATH": os.environ["PATH"], "HOME": str(tmp_path), "CGO_ENABLED": "0",
               "GOCACHE": str(TOOLS / "go-cache"), "GOPROXY": "off", "GOTOOLCHAIN": "local"}
        result = subprocess.run([TOOLS / "go/bin/go", *words], cwd=tmp_path, env=env, text=True,
                                capture_output=True, check=True)
        assert result.stderr == ""
        return re.sub(" +", " ", result.stdout)
    return run


def test_go_reads_each_event_with_its_unit(go, tmp_path):
    types = [("cpu", "nanoseconds"), ("alloc_objects", "count"), ("alloc_space", "bytes")]
    (tmp_path / "in").write_bytes(pprof({"a/A.main;a/A.big": [3 * 10**9, 5, 4096],
                                         "a/A.main": [10**9, 0, 0]}, types))
    flamecar("convert", tmp_path / "in", "-f", tmp_path / "out.pb.gz")
    top = go("tool", "pprof", "-top", "out.pb.gz")
    assert " 3s 75.00% 75.00% 3s 75.00% a/A.big\n 1s 25.00% 100% 4s 100% a/A.main\n" in top
    for index, total in [("samples", "400"), ("alloc_objects", "5"), ("alloc_space", "4kB")]:
        assert f"of {total} total" in go("tool", "pprof", "-top", "-sample_index", index,
                                         "out.pb.gz")


def test_go_reads_threads_as_labels(go, tmp_path):
    flamecar("convert", "-", "-f", tmp_path / "out.pb.gz", input="[a tid=1];f 3\n[b tid=2];f 1\n")
    assert re.search(r"thread: .*\n.*75.00%\): a\n", go("tool", "pprof", "-tags", "out.pb.gz"))


def test_a_go_profile_reads_as_go_reads_it(go, tmp_path):
    (tmp_path / "main.go").write_text(GO_PROGRAM)
    go("run", "main.go")
    top = go("tool", "pprof", "-top", "-sample_index", "samples", "cpu.pprof")
    found = stacks(flamecar("convert", tmp_path / "cpu.pprof", "-o", "collapsed").stdout)
    assert f"of {found.total()} total" in top
    in_burn = sum(count for stack, count in found.items() if "main.burn" in stack)
    assert re.search(rf" {in_burn} \S+% main.burn\n", top)
