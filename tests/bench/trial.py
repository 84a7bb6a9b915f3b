"""One run: a fresh JVM is warmed up, profiled by one tool, and measured from outside."""
import time
from dataclasses import dataclass

from bench import probe, stacks

# Measuring stops this long before the profile does, while the tool is still at work.
MARGIN_S = 0.25


@dataclass
class Trial:
    figures: dict  # by the keys of report.ROWS; None where it cannot be measured
    profile: dict  # collapsed stacks, or None


def ratio(part, whole, scale=1):
    return None if part is None or not whole else scale * part / whole


def watch(running, seconds):
    """Operations a second, and the cores that the JVM used for them."""
    def reading():
        return running.operations(), time.monotonic(), probe.cpu_ns(running.jvm.pid) / 1e9

    before = reading()
    time.sleep(seconds)
    operations, wall_s, cpu_s = (end - start for start, end in zip(before, reading()))
    return operations / wall_s, cpu_s / wall_s


def measure(running, tool, settings):
    pid = running.jvm.pid
    resident_before = probe.resident_bytes(pid)
    threads_before = probe.profiler_threads_ns(pid)
    tool.start()
    left_s = settings.duration - (tool.start_s or 0)
    rate, cores = watch(running, max(MARGIN_S, left_s - MARGIN_S))
    resident = probe.resident_bytes(pid)
    threads = probe.profiler_threads_ns(pid)
    tool.finish()
    threads.update(probe.profiler_threads_ns(pid))
    threads_ns = sum(ns - threads_before.get(thread, 0) for thread, ns in threads.items())

    outcome = tool.outcome()
    profile = outcome.profile and stacks.sampled(outcome.profile)
    counted = profile.total() if profile else outcome.samples
    handlers_ns = (outcome.handler_ns or 0) * (outcome.samples or 0)
    all_ns = tool.command_cpu_ns + threads_ns + handlers_ns
    intervals = cores * settings.duration * 1000 / settings.interval
    return Trial({
        "handler_us": ratio(outcome.handler_ns, 1e3) if tool.event.cpu_timers else None,
        "depth": stacks.mean_depth(profile) if profile else None,
        "broken": (ratio(stacks.broken(profile).total(), counted, 100)
                   if profile and tool.event.cpu_timers else None),
        "own_broken": ratio(outcome.own_broken, outcome.samples, 100),
        "coverage": ratio(counted, intervals, 100) if tool.event.cpu_timers else None,
        "rate": rate,
        "rate_per_cpu": rate / cores,
        "cpu_ms": all_ns / 1e6 if tool.process else None,
        "whole_percent": 100 * (cores + tool.command_cpu_ns / 1e9 / settings.duration),
        "handlers_ms": handlers_ns / 1e6 or None,
        "threads_ms": threads_ns / 1e6 if tool.process else None,
        "command_ms": tool.command_cpu_ns / 1e6 or None,
        "start_ms": ratio(tool.start_s, 1e-3),
        "beyond_ms": ratio(tool.beyond_s, 1e-3),
        "jvm_mb": (resident - resident_before) / 2**20,
        "command_mb": ratio(tool.command_peak_bytes, 2**20),
    }, profile)


def run(workload, jdk, profiler, settings, folder):
    """Leaves the tool's output in `folder`."""
    folder.mkdir(parents=True)
    with workload.start(jdk, profiler.jvm_flags) as running:
        time.sleep(settings.warm_up * workload.warm_up_share)
        tool = profiler(jdk, running.jvm.pid, settings, folder)
        try:
            return measure(running, tool, settings)
        finally:
            tool.abandon()
