"""`record --upload`, on a real JVM."""
import json
import re
from pathlib import Path

import pytest

from support.clouds import S3, Pyroscope
from support.web import Reply

pytest_plugins = ["support.stores"]


@pytest.fixture
def record(offline, start_jvm):
    jvm = start_jvm("Spin")
    return lambda *args, **kwargs: offline("record", jvm.pid, "-d", "700ms", *args, **kwargs)


def test_the_same_page_reaches_the_user_and_every_sink(record, offline, start_server):
    web, s3, pyroscope = start_server(), start_server(S3), start_server(Pyroscope)
    page = record("-o", "html", "--label", "team=pay", "--upload", web.url + "/cpu.html",
                  "--upload", "s3://profiles/", "--upload", "pyroscope+" + pyroscope.url,
                  env=s3.static).stdout.encode()
    (key, stored), = s3.objects.items()
    assert page == web.objects["/cpu.html"].body == stored.body
    assert re.fullmatch(r"local/Spin/20\d\d/\d\d/\d\d/\d{6}Z-.+-on-demand-\w{12}\.html", key)
    assert [(name, labels["team"]) for name, labels, _ in pyroscope.ingested] == [("Spin", "pay")]
    capture, = json.loads(offline("ls", "--json", "s3://profiles", env=s3.static).stdout)
    assert capture["labels"] == {"team": "pay"} and capture["duration_ms"] >= 600


def test_a_failed_upload_loses_nothing(record, offline, start_server):
    server = start_server()
    server.script = [Reply(403)] * 2
    result = record("-o", "collapsed", "--upload", server.url, status=1)
    assert "HTTP 403" in result.stderr and "Spin.main" in result.stdout

    said = record("--upload", server.url, status=1).stderr
    rescued = Path(re.search(r"saved as (\S+)", said)[1])
    offline("upload", rescued, server.url + "/again.collapsed")
    assert b"Spin.main" in server.objects["/again.collapsed"].body


@pytest.mark.parametrize("url, status, message", [
    ("s3://profiles/", 1, "found no AWS credentials"),
    ("/dev/null/profiles", 1, "cannot write there"),
    ("s4://profiles/", 2, "no scheme that flamecar knows"),
])
def test_a_sink_that_cannot_work_is_refused_before_profiling(record, url, status, message):
    said = record("--upload", url, status=status).stderr
    assert message in said and "profiling" not in said
