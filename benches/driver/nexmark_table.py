"""Nexmark's rows, by section, with their targets. Each job is timed once, however many need it."""

from collections.abc import Callable
from dataclasses import replace
from functools import cache, partial
from statistics import fmean, geometric_mean, stdev

from nexmark_jobs import QUERIES, STATEFUL, Job, Query
from nexmark_runner import NexmarkRunner, Timing, compare
from programs import note
from results import Costs, Row, Sections

HEAP = "Flink on heap state"
ROCKSDB = "Flink on RocksDB"
LESS_SOURCE = "Flink's job, less its source"
# A job that takes Flink less time than this is mostly noise, and runs so many times on each side.
SHORT_NANOS, SHORT_RUNS = 1e9, 3
# Flink drops the last window on the clock at the end of a topic, so q12 has no answer to compare.
ON_KAFKA = [query for query in STATEFUL if query.name != "q12"]

Measure = Callable[[Query, NexmarkRunner], Costs]


def timed(runner: NexmarkRunner, job: Job) -> Timing:
    timing = runner.time_on_cluster(job)
    nanos, jit = fmean(timing.nanos), fmean(timing.jit_nanos)
    note(f"{job}: {nanos:,.0f} ns an event, and {jit:,.0f} in the JIT compiler")
    return timing


def fastest(timings: list[Timing]) -> Timing:
    return min(timings, key=lambda timing: fmean(timing.nanos))


@cache
def on_and_off(query: Query, runner: NexmarkRunner) -> tuple[Timing, Timing]:
    """The fastest run with the plug-in and the fastest without it, of all modes."""
    ours: list[Timing] = []
    theirs: list[Timing] = []
    for _ in range(SHORT_RUNS):
        for job in Job("sql", query, checkpoints=True).in_each_mode():
            ours.append(timed(runner, replace(job, plug_in=True)))
            theirs.append(timed(runner, job))
        if fmean(fastest(theirs).nanos) * runner.events > SHORT_NANOS:
            break
    runner.check(fastest(ours).job)
    return fastest(ours), fastest(theirs)


@cache
def on_rocksdb(query: Query, runner: NexmarkRunner) -> Timing:
    jobs = Job("sql", query, checkpoints=True, rocksdb=True).in_each_mode()
    return fastest([timed(runner, job) for job in jobs])


def costs_of(ours: Timing, theirs: Timing, runner: NexmarkRunner, jit: bool) -> Costs:
    def nanos(timing: Timing) -> list[float]:
        return [own + jit * more for own, more in zip(timing.nanos, timing.jit_nanos, strict=True)]

    own_mode = f"ours {ours.job.mode}" if ours.native else "left to Flink"
    mode = f"{runner.events:,} events, {own_mode}, the peer {theirs.job.mode}"
    return Costs(nanos(ours), nanos(theirs), mode)


def beside_heap(query: Query, runner: NexmarkRunner, jit: bool = False) -> Costs:
    return costs_of(*on_and_off(query, runner), runner, jit)


def beside_rocksdb(query: Query, runner: NexmarkRunner, jit: bool = False) -> Costs:
    return costs_of(on_and_off(query, runner)[0], on_rocksdb(query, runner), runner, jit)


@cache
def warm_up_kafka(runner: NexmarkRunner) -> None:
    """Otherwise the first job would pay for loading Kafka's client and the native libraries."""
    runner.time_on_cluster(Job("kafka", ON_KAFKA[0], checkpoints=True, plug_in=True))


def between_topics(query: Query, runner: NexmarkRunner) -> Costs:
    """Both sides run in Flink's default mode."""
    warm_up_kafka(runner)
    job = Job("kafka", query, checkpoints=True)
    ours, theirs = timed(runner, replace(job, plug_in=True)), timed(runner, job)
    compare(ours.job, ours.answer, theirs.answer)
    return costs_of(ours, theirs, runner, jit=False)


@cache
def library(query: Query, runner: NexmarkRunner) -> Costs:
    """Times both sides in each mode, and keeps the one in which Flink is faster. The source runs
    alone before and after, so that its rounds show the host's drift.
    """
    [source] = runner.time_in_turns(Job("source", query))
    results = []
    for job in Job("library", query).in_each_mode():
        ours, theirs = runner.time_in_turns(job, replace(job, program="sql"))
        note(f"{job}: {fmean(ours):,.1f} ns an event, beside {fmean(theirs):,.1f} in Flink SQL")
        results.append((job, ours, theirs))
    source += runner.time_in_turns(Job("source", query))[0]
    job, ours, theirs = min(results, key=lambda result: fmean(result[2]))
    runner.check(job)
    less_source = [nanos - fmean(source) for nanos in theirs]
    return Costs(ours, less_source, f"{runner.events:,} events, {job.mode}", 2 * stdev(source))


def each(
    queries: list[Query], peer: str, target: float | None, measure: Measure
) -> list[Row[NexmarkRunner]]:
    return [Row(query.work, peer, target, partial(measure, query)) for query in queries]


def mean(
    details: str, peer: str, target: float | None, measure: Measure, queries: list[Query] = STATEFUL
) -> Row[NexmarkRunner]:
    """It has no ratio if one of its queries has none."""

    def costs(runner: NexmarkRunner) -> Costs:
        measured = [measure(query, runner) for query in queries]
        ours = [geometric_mean(fmean(query.ours) for query in measured)]
        mode = f"{runner.events:,} events"
        if any(fmean(query.theirs) < query.noise for query in measured):
            return Costs(ours, [0], mode, noise=max(query.noise for query in measured))
        return Costs(ours, [geometric_mean(fmean(query.theirs) for query in measured)], mode)

    return Row(f"Nexmark mean: {details}", peer, target, costs)


MEAN = "stateful queries, geometric"
WITH_JIT = f"{MEAN}, with the JIT compiler's time"
KAFKA = "JSON from Kafka to Kafka"
SECTIONS: Sections[NexmarkRunner] = {
    "Plug-in, beside heap state": [
        *each(QUERIES, HEAP, 0.95, beside_heap),
        mean(MEAN, HEAP, 3, beside_heap),
        mean(WITH_JIT, HEAP, None, partial(beside_heap, jit=True)),
    ],
    "Plug-in, beside RocksDB": [
        *each(STATEFUL, ROCKSDB, 0.95, beside_rocksdb),
        mean(MEAN, ROCKSDB, 8, beside_rocksdb),
        mean(WITH_JIT, ROCKSDB, None, partial(beside_rocksdb, jit=True)),
    ],
    "Plug-in, from Kafka to Kafka": [
        mean(f"{MEAN}, {KAFKA}", HEAP, None, between_topics, ON_KAFKA)
    ],
    "Library, stateful queries": [
        *each(STATEFUL, LESS_SOURCE, 4, library),
        mean(MEAN, LESS_SOURCE, 12, library),
    ],
    "Library, stateless queries": each(
        [query for query in QUERIES if not query.stateful], LESS_SOURCE, None, library
    ),
}
