"""convert and diff on collapsed stacks, and where reports go."""
import gzip
import json
import os
import pty
import random
import re
import subprocess
import threading

import pytest

from support.cli import FLAMECAR, flamecar, stacks

CLEAN = "main;a b;leaf 10\nmain;a b 5\nmain;other 1\n"
EXPECTED = stacks(CLEAN)
FLAMEGRAPH_PL = "/usr/share/perl5/Devel/NYTProf/flamegraph.pl"


def convert(data, *args, status=0):
    """Returns (stdout, stderr) as text."""
    data = data.encode() if isinstance(data, str) else data
    result = flamecar("convert", "-", *(args or ["-o", "collapsed"]), input=data, text=False,
                      status=status)
    return result.stdout.decode(), result.stderr.decode()


@pytest.fixture
def clean(tmp_path):
    (tmp_path / "clean.collapsed").write_text(CLEAN)
    return tmp_path / "clean.collapsed"


SAVED_AS = {
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "byte order mark": "\ufeff" + CLEAN,
    "utf-16": CLEAN.replace("\n", "\r\n").encode("utf-16"),
    "blank lines": "\n \n" + CLEAN.replace("\n", "\n\n"),
    "comments": "# taken on day 12\n" + CLEAN + "# end\n",
    "title": "CPU profile of the shop\nstack count\n" + CLEAN,
    "tabs": re.sub(r" (\d+)\n", r"\t\1 \n", CLEAN),
    "no last line end": CLEAN.rstrip(),
    "fractions": "main;a b;leaf 9.75\nmain;a b 5e0\nmain;other 1.0\nmain;a b;leaf .25\n",
    "kind suffixes": CLEAN.replace("leaf", "leaf_[i]").replace("main", "main_[j]"),
    "gzip": gzip.compress(CLEAN.encode()),
}


@pytest.mark.parametrize("form", SAVED_AS)
def test_files_as_people_save_them_give_the_same_totals(form):
    out, messages = convert(SAVED_AS[form])
    assert (stacks(out), messages) == (EXPECTED, "")


def test_a_damaged_line_is_reported_by_number_and_the_rest_is_kept():
    out, messages = convert("main;a 1\r\n\r\nmain;b 1,5\r\nmain;c -2\r\nmain;d 3\r\n")
    assert out == "main;a 1\nmain;d 3\n"
    assert "line 3 is left out: it ends in '1,5'" in messages and "line 4" in messages


def test_a_title_that_ends_in_a_number_is_pointed_out():
    assert "line 1 counts as a stack" in convert("Profile of version 42\n" + CLEAN)[1]


def test_a_truncated_file_gives_what_is_whole_and_says_so():
    out, messages = convert(CLEAN + "main;oth")
    assert stacks(out) == EXPECTED and "truncated in line 4" in messages

    lines = [f"main;f{random.Random(i).random()} 1000\n" for i in range(5000)]
    out, messages = convert(gzip.compress("".join(lines).encode())[:-5000])
    assert set(stacks(out).values()) == {1000} and 3000 < len(stacks(out)) < 5000
    assert "the file is truncated" in messages


@pytest.mark.parametrize("data, message", [
    (b"", "it is empty"),
    (b"Dear all,\nhere is the profile.\n", "it holds no stacks"),
    (b"a;b\nc;d\ne;f 1\n", "line 1 is not a stack and a count"),
    (bytes(range(1, 32)) * 9, "not a profile in a known format"),
    (b"f;" * 65001 + b"g 1\n", "line 1: a stack is deeper than the limit of 65000 frames"),
    (b"a 1e30\n", "more than can be counted"),
    (gzip.compress(b"#" * 999_999 + b"\n") * 200, "expands past the limit of 500 to 1"),
], ids=lambda value: value if isinstance(value, str) else "")
def test_bad_input_is_refused_with_its_cause(data, message):
    assert message in convert(data, status=1)[1]


def test_random_stacks_survive_every_format_that_reads_back():
    rng = random.Random(1)
    names = ["main", "a/B.c", "x y", "é", "</script>", 'q"uote', "ns::f", "[note]", "a/B.cc"]
    text = "".join(f"{';'.join(rng.choices(names, k=rng.randint(2, 9)))} {rng.randint(1, 99)}\n"
                   for _ in range(500))
    for name in ["collapsed", "jfr", "pprof", "html"]:
        saved = flamecar("convert", "-", "-o", name, input=text.encode(), text=False).stdout
        assert stacks(convert(saved)[0]) == stacks(text), name


def test_flamegraph_pl_reads_our_collapsed_stacks():
    svg = subprocess.run(["perl", FLAMEGRAPH_PL], input=convert(SAVED_AS["crlf"])[0], text=True,
                         capture_output=True, check=True)
    assert "all (16 samples" in svg.stdout and "a b (15 samples" in svg.stdout
    assert svg.stderr == ""


@pytest.mark.parametrize("options, expected", [
    (["-I", "leaf"], "main;a b;leaf 10\n"),
    (["-X", "le*", "-X", "other"], "main;a b 5\n"),
    (["-I", "a b", "-X", "leaf", "--reverse"], "a b;main 5\n"),
])
def test_filters_choose_stacks_in_every_format(options, expected):
    assert convert(CLEAN, "-o", "collapsed", *options)[0] == expected
    saved = flamecar("convert", "-", "-o", "jfr", *options, input=CLEAN.encode(), text=False)
    assert stacks(convert(saved.stdout)[0]).total() == stacks(expected).total()


def test_text_reports_combine_and_count_recursion_once():
    out = convert("main;f;f;g 6\nmain;f 3\nmain 1\n", "-o", "flat,graph,tree,traces")[0]
    words = re.sub(r" +", " ", out)
    assert "total self children samples method\n 60.00% 60.00% 0.00% 6 g\n" \
           " 90.00% 30.00% 60.00% 3 f\n100.00% 10.00% 90.00% 1 main\n" in words
    assert " 90.00% 9 from main\n 60.00% 6 from f\n 90.00% 30.00% 9 f\n" \
           " 60.00% 6 to f\n 60.00% 6 to g\n" in words
    assert re.findall(r"\d  ( *\w+)\n", out.split("Call tree")[1]) == ["main", " f", "  f", "   g"]
    assert "--- 6 samples (60.00%)\n [ 0] g\n [ 1] f\n [ 2] f\n [ 3] main\n" in words


def test_rows_that_are_left_out_are_counted():
    for options in [["flat", "--top", "1"], ["traces", "--top", "1"]]:
        assert "(6 samples, 37.50%, end in frames" in convert(CLEAN, "-o", *options)[0]
    assert "(1 samples, 6.25%, end in frames" in convert(CLEAN, "-o", "tree", "--minwidth", "10")[0]


def test_several_inputs_merge_and_a_folder_counts_twins_once(clean, tmp_path):
    folder = tmp_path / "captures"
    (folder / "deep").mkdir(parents=True)
    flamecar("convert", clean, "-f", folder / "a.html", "-f", folder / "a.jfr",
             "-f", folder / "deep/b.collapsed.gz")
    (folder / "bad.jfr").write_bytes(b"FLR\0 cut short")
    result = flamecar("convert", folder, clean, "-o", "collapsed", "--summary", tmp_path / "s")
    assert stacks(result.stdout) == EXPECTED + EXPECTED + EXPECTED
    assert re.search(r"left out \S*bad.jfr", result.stderr)
    summary = json.loads((tmp_path / "s").read_text())
    assert (summary["samples"], summary["partial"]) == (48, True)


def test_diff_shows_changes_and_code_that_vanished(clean, tmp_path):
    (tmp_path / "after").write_text("main;a b 5\nmain;other 11\nmain;fresh 4\n")
    out = re.sub(r" +", " ", flamecar("diff", clean, tmp_path / "after").stdout)
    assert "itself:\n 62.5% 0.0% -62.5 10 0 -10 leaf\n 6.2% 55.0% +48.8 1 11 +10 other\n" in out
    assert re.search(r"vanished.*\n.* leaf\n\nNew code.*\n.* fresh\n$", out)
    assert flamecar("diff", clean, tmp_path / "after", "-o", "collapsed").stdout == (
        "main;a b 5 5\nmain;a b;leaf 10 0\nmain;fresh 0 4\nmain;other 1 11\n")


@pytest.mark.parametrize("words, status, message", [
    (["convert", "x", "-o", "png"], 2, "choose one with -o: text, flat"),
    (["convert", "x", "-f", "out.png"], 2, "the extension of out.png names no format"),
    (["convert", "x", "-o", "flat,html"], 2, "only text reports combine"),
    (["convert", "x", "-f", "a.txt", "--summary", "a.txt"], 2, "a.txt is named twice"),
    (["convert", "x", "-f", "/missing/out.html"], 1, "cannot write /missing/out.html: No such"),
    (["convert", "x", "-e", "gpu"], 2, "'gpu' is not an event"),
    (["convert", "x"], 1, "cannot read x: No such file"),
    (["diff", "x", "y", "-o", "jfr"], 2, "jfr cannot show a comparison"),
])
def test_mistakes_are_named_before_any_work(words, status, message, tmp_path):
    assert message in flamecar(*words, status=status, cwd=tmp_path).stderr
    assert not list(tmp_path.iterdir())


def test_a_binary_format_is_refused_on_a_terminal(clean):
    ours, theirs = pty.openpty()
    result = subprocess.run([FLAMECAR, "convert", clean, "-o", "pprof"], stdout=theirs,
                            stderr=subprocess.PIPE, text=True)
    os.close(ours)
    os.close(theirs)
    assert result.returncode == 2 and "with kubectl exec, leave out -t" in result.stderr


def test_a_file_is_replaced_whole_and_through_its_symlink(clean, tmp_path):
    real, link = tmp_path / "real", tmp_path / "link.collapsed"
    real.write_text("old")
    real.chmod(0o600)
    link.symlink_to("real")
    with real.open() as reader:
        flamecar("convert", clean, "-f", link)
        assert reader.read() == "old"
    assert link.is_symlink() and stacks(real.read_text()) == EXPECTED
    assert real.stat().st_mode & 0o777 == 0o600


def test_a_fifo_and_standard_output_are_written_in_place(clean, tmp_path):
    fifo, received = tmp_path / "fifo", []
    os.mkfifo(fifo)
    reader = threading.Thread(target=lambda: received.append(fifo.read_text()), daemon=True)
    reader.start()
    result = flamecar("convert", clean, "-o", "collapsed", "-f", fifo, "-f", "/dev/stdout")
    reader.join(30)
    assert fifo.is_fifo() and received == [result.stdout] and stacks(result.stdout) == EXPECTED


def test_a_failed_file_is_saved_elsewhere_and_the_others_are_written(clean, tmp_path):
    result = flamecar("convert", clean, "-o", "collapsed", "-f", "/dev/full", "-f", tmp_path / "b",
                      status=1, env={"TMPDIR": str(tmp_path)})
    assert "cannot write /dev/full: No space left" in result.stderr
    saved = re.search(r"saved as (\S+) instead", result.stderr)[1]
    assert stacks(open(saved).read()) == stacks((tmp_path / "b").read_text()) == EXPECTED


def test_in_a_pod_the_message_says_how_to_get_the_file_out(clean, tmp_path):
    result = flamecar("convert", clean, "-f", tmp_path / "a.html",
                      env={"KUBERNETES_SERVICE_HOST": "127.0.0.1"})
    assert "inside the container" in result.stderr
    assert f"flamecar convert {tmp_path}/a.html -o html > profile.html" in result.stderr


@pytest.mark.parametrize("report", ["graph", "tree", "traces", "collapsed"])
def test_a_long_report_streams_whole_and_is_saved_whole_if_that_fails(report, tmp_path):
    source, saved = tmp_path / "in", tmp_path / "saved"
    source.write_text("".join(f"main;{'f' * 300}{i};g{i % 7} {i + 1}\n" for i in range(8000)))
    flamecar("convert", source, "-o", report, "-f", saved)
    assert saved.stat().st_size > 2 << 20
    assert flamecar("convert", source, "-o", report).stdout == saved.read_text()
    with open("/dev/full", "w") as full:
        result = subprocess.run([FLAMECAR, "convert", source, "-o", report], stdout=full,
                                stderr=subprocess.PIPE, env={"TMPDIR": str(tmp_path)}, timeout=60)
    [rescued] = tmp_path.glob("flamecar-*")
    assert result.returncode == 1 and rescued.read_text() == saved.read_text()


def test_an_empty_report_says_why():
    result = flamecar("convert", "-", "-o", "collapsed", "-I", "absent", input="main 1\n")
    assert not result.stdout and "no samples that pass the filters" in result.stderr
