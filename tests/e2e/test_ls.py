"""Listing and choosing stored captures."""
import base64
import json
import random
from datetime import datetime, timedelta, timezone

import pytest

from support.cli import stacks
from support.clouds import S3, Azure, Gcs
from support.web import Reply, Request

pytest_plugins = ["support.stores"]

EPOCH = datetime(2025, 12, 20, tzinfo=timezone.utc)


def seed(store, start, pod="shop-1", reason="schedule", **labels):
    """Puts a capture in a stand-in bucket, as an upload would have."""
    about = {"start_ms": int(start.timestamp() * 1000), "duration_ms": 30000, "pod": pod,
             "reason": reason, "labels": labels}
    headers = {"x-amz-meta-flamecar": base64.b64encode(json.dumps(about).encode()).decode()}
    stem = f"prod/{pod.split('-')[0]}/{start:%Y/%m/%d/%H%M%S}Z-{pod}-app-{len(store.objects)}"
    for extension in ("html", "jfr"):
        store.objects[f"{stem}.{extension}"] = Request("PUT", "", headers, b"")
    return about


@pytest.fixture
def ls(offline):
    return lambda *args, **kwargs: json.loads(offline("ls", "--json", *args, **kwargs).stdout)


@pytest.fixture(params=[S3, Gcs, Azure, None], ids=["s3", "gs", "az", "file"])
def store(request, start_server, tmp_path):
    """A URL, and the variables that it needs."""
    if not request.param:
        return (tmp_path / "store").as_uri() + "/", {}
    server = start_server(request.param)
    server.page_size = 3
    return f"{server.scheme}://profiles/a&b <c>/", server.static


def test_what_is_uploaded_is_listed(upload, offline, ls, store):
    url, env = store
    for version in ("41", "41", "42"):
        upload(url, "--label", f"version={version}", "--label", "team=pay ments", env=env)
    captures = ls(url, env=env)
    assert [capture["labels"]["version"] for capture in captures] == ["41", "41", "42"]
    for capture in captures:
        assert [file["url"].rsplit(".")[-1] for file in capture["files"]] == ["html", "jfr"]
        assert all(file["bytes"] > 100 for file in capture["files"])
    assert ls(url, "--label", "version=42", "--since", "1h", env=env) == captures[2:]
    assert ls(url + "#version=41,reason=on-", "--label", "version=42", env=env) == captures[:2]
    assert ls(captures[0]["files"][1]["url"], env=env)[0]["labels"] == captures[0]["labels"]

    heading, *rows = offline("ls", url, env=env).stdout.splitlines()
    assert heading.split() == ["TIME", "LENGTH", "POD", "REASON", "LABELS", "FORMATS", "URL"]
    assert len(rows) == 3 and rows[2].endswith(captures[2]["files"][0]["url"])
    assert "version=42,team=pay ments  html,jfr" in rows[2]
    assert "match pod=other" in offline("ls", url, "--pod", "other", env=env).stderr


def test_convert_and_diff_read_each_chosen_capture_once(upload, offline, saved, store):
    url, env = store
    for version, format in [(41, []), (41, ["-o", "pprof"]), (41, ["-o", "svg"]), (42, [])]:
        saved.write_text(f"main;v{version} {version}\n")
        upload(url, "--app-version", version, *format, env=env)
    merged = offline("convert", url, "-o", "collapsed", env=env)
    assert stacks(merged.stdout) == {("main", "v41"): 82, ("main", "v42"): 42}
    assert "left out 1 of 4 captures" in merged.stderr
    changes = offline("diff", url + "#version=41", url + "#version=42", env=env).stdout
    assert "v41" in changes and "v42" in changes
    assert "match version=43" in offline("convert", url + "#version=43", env=env, status=1).stderr


def test_convert_reads_one_file_from_a_web_server(upload, offline, start_server, saved):
    url = start_server().url + "/latest?key=SECRET"
    upload(url)
    assert stacks(offline("convert", url, "-o", "collapsed").stdout) == stacks(saved.read_text())


def test_any_selection_equals_filtering_everything(ls, start_server):
    s3, rng = start_server(S3), random.Random(7)
    s3.page_size = 5
    starts = [EPOCH + timedelta(hours=rng.randrange(24 * 20), milliseconds=i) for i in range(80)]
    everything = [seed(s3, start, rng.choice(["shop-1", "shop-2", "cart-1"]),
                       rng.choice(["schedule", "trigger: cpu>80%"]), version=rng.choice("123"))
                  for start in sorted(starts)]
    for _ in range(12):
        since, until = sorted(rng.sample(starts, 2))
        pod, reason, limit = rng.choice(["shop", "cart", ""]), rng.choice("st"), rng.randrange(6)
        expected = [about["start_ms"] for about, start in zip(everything, sorted(starts))
                    if since <= start < until and about["pod"].startswith(pod) and
                    about["reason"][0] == reason and about["labels"]["version"] != "3"]
        found = ls("s3://profiles", "--since", since.isoformat(), "--until", until.isoformat(),
                   "--pod", pod + "*", "--reason", reason, "--label", "version=[12]", "-n", limit,
                   env=s3.static)
        assert [capture["start_ms"] for capture in found] == expected[-limit:]


def test_only_the_days_asked_for_are_opened(ls, offline, start_server):
    s3 = start_server(S3)
    for hours in range(0, 24 * 400, 6):
        seed(s3, EPOCH + timedelta(hours=hours))
    found = ls("s3://profiles/prod/shop", "--since", "2026-03-03", "--until", "2026-03-03",
               env=s3.static)
    assert [capture["time"] for capture in found] == \
        [f"2026-03-03T{hour:02}:00:00Z" for hour in (0, 6, 12, 18)]
    assert len(s3.requests) <= 11

    s3.requests.clear()
    result = offline("ls", "s3://profiles/", env=s3.static)
    assert len(result.stdout.splitlines()) == 101 and "the newest 100" in result.stderr
    assert result.stdout.splitlines()[-1].startswith("2027-01-23T18:00:00Z  30s")
    assert len(s3.requests) < 200


@pytest.mark.parametrize("kind", [S3, Azure])
def test_other_files_are_listed_by_their_own_time_or_ignored(ls, start_server, kind):
    store = start_server(kind)
    for key in ("old/cpu.jfr", "old/notes.doc", "old/"):
        store.objects[key] = Request("PUT", "", {}, b"12345")
    assert ls(f"{kind.scheme}://profiles/old", env=store.static) == [{
        "time": "2030-01-02T03:04:05Z", "labels": {},
        "files": [{"url": f"{kind.scheme}://profiles/old/cpu.jfr", "bytes": 5}]}]


def test_stored_text_cannot_drive_the_terminal(offline, start_server):
    s3 = start_server(S3)
    seed(s3, EPOCH, reason="\x1b[2J", note="a\nb\x9b")
    for args in ([], ["--json"]):
        shown = offline("ls", "s3://profiles/", *args, env=s3.static).stdout
        assert "[2J" in shown and not any(raw in shown for raw in ("\x1b", "\x9b", "a\nb"))


@pytest.mark.parametrize("reply, message", [
    ("<html>a console</html>", "not a listing"),
    ('<!DOCTYPE a [<!ENTITY b "c">]><ListBucketResult/>', "not a listing"),
    ("<ListBucketResult>" + "<a>" * 99, "not a listing"),
    ("<ListBucketResult><NextContinuationToken>1</NextContinuationToken></ListBucketResult>",
     "does not end"),
])
def test_a_bad_listing_is_refused(offline, start_server, reply, message):
    s3 = start_server(S3)
    s3.script = [Reply(200, reply)] * 2
    assert message in offline("ls", "s3://profiles/", env=s3.static, status=1).stderr


def test_a_write_only_policy_names_the_fix(offline, start_server):
    s3 = start_server(S3)
    s3.write_only = True
    assert "also to list and get" in offline("ls", "s3://profiles", env=s3.static, status=1).stderr


@pytest.mark.parametrize("args, message", [
    (["http://me:SECRET@{address}/"], "plain HTTP has no way to list"),
    (["http://{address}/a.html"], "plain HTTP has no way to list"),
    (["pyroscope+http://{address}"], "query it in Grafana"),
    ([".", "--since", "2026-02-30"], "--since: '2026-02-30' is not a time"),
    ([".", "--since", "20260102"], "is not a time"),
    ([".", "--since", "1h", "--until", "2h"], "swap them"),
    (["s3://profiles/#41"], "version=42"),
])
def test_bad_selections_name_the_fix(offline, closed_port, tmp_path, args, message):
    args = [arg.format(address=closed_port) for arg in args]
    assert message in offline("ls", *args, status=2, cwd=tmp_path).stderr
