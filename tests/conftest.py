"""Fixtures and rules for every suite."""
import pytest

from support.jvm import JDKS, Jvm


def pytest_sessionfinish(session):
    """A skipped test fails the run."""
    if session.config.pluginmanager.get_plugin("terminalreporter").stats.get("skipped"):
        session.exitstatus = pytest.ExitCode.TESTS_FAILED


@pytest.fixture(params=JDKS, ids=str)
def jdk(request):
    """Each JDK that JDKS names. A test that any JDK will serve leaves this out."""
    return request.param


@pytest.fixture
def start_jvm():
    """Starts workloads, as Jvm does, and kills them after the test."""
    started = []

    def start(*args, **kwargs):
        started.append(Jvm(*args, **kwargs))
        return started[-1]

    yield start
    for jvm in started:
        jvm.kill()
