"""Builds and runs the programs in benches/nexmark."""

import os
import re
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from pathlib import Path
from tempfile import TemporaryDirectory

from nexmark_jobs import QUERIES, Job, Query
from processes import Processes
from programs import Command, Failure, Program, Skipped, compile_java, java, note, output_of
from servers import Kafka

# The generator cuts the events into these. The first only warms up.
ROUNDS = 10
# The rounds after which a job with checkpoints takes one. They are equally far apart.
CHECKPOINTED = range(0, ROUNDS, 3)


def compare(job: Job, answer: str, expected: str) -> None:
    if answer != expected:
        raise Failure(f"{job} gives {answer}, but Flink SQL gives {expected}")
    if answer.startswith("0 rows"):
        raise Failure(f"{job} gives no rows, so there are too few events to compare it")
    note(f"{job}: {answer}, as in Flink SQL")


@dataclass(frozen=True)
class Timing:
    """What the whole JVM took for a job, in nanoseconds an event, for each part that was timed."""

    job: Job
    nanos: list[float]
    # The JIT compiler's threads, which `nanos` does not include.
    jit_nanos: list[float]
    # Whether the plug-in ran any of the job.
    native: bool
    answer: str


class NexmarkRunner:
    """Starts nothing until it is needed. One JVM runs all of Flink's jobs, one at a time."""

    def __init__(self, build: Path, events: int, timed: bool) -> None:
        self.events = events
        self._folder = build / "benches" / "nexmark"
        self._plug_in = sorted(build.glob("flink/lib-1.20/*.jar"))
        self._timed = timed
        self._cleanup = ExitStack()
        self._jvm: Program | None = None
        self._expected: dict[Query, str] = {}

    def close(self) -> None:
        self._stop_jvm()
        self._cleanup.close()

    def time_in_turns(self, *jobs: Job) -> list[list[float]]:
        """Each job's nanoseconds an event in each timed round. The jobs take turns on one core.

        The library's must come first, since the JVM cannot compile its plan while it runs another.
        """
        with self._session() as processes:
            players = [self._start(job, "--turns", processes) for job in jobs]
            rounds = [[int(player.ask()) for player in players] for _ in range(ROUNDS)]
            for player in players:
                player.read()
        timed = zip(*rounds[1:], strict=True)
        return [[nanos * ROUNDS / self.events for nanos in job] for job in timed]

    def time_on_cluster(self, job: Job) -> Timing:
        """The time from each checkpoint to the next, or on Kafka that of the whole job."""
        on_kafka = job.program == "kafka"
        with self._session():
            native = (
                self._ask_flink(job, f"--broker={self._broker}" if on_kafka else "") == "native"
            )
            jvm, marks = self._flink, []
            if on_kafka:
                events = float(self.events)
                marks.append((jvm.cpu_nanos(), jvm.jit_nanos()))
                jvm.ask()
                marks.append((jvm.cpu_nanos(), jvm.jit_nanos()))
            else:
                events = self.events / ROUNDS * CHECKPOINTED.step
                marks += [(jvm.cpu_nanos(), jvm.jit_nanos()) for _ in self._play(job, jvm)]
            answer = jvm.read()
        jit = [(end - start) / events for (_, start), (_, end) in pairwise(marks)]
        rest = [(end - start) / events for start, end in pairwise(a - b for a, b in marks)]
        return Timing(job, rest, jit, native, answer)

    def check(self, job: Job) -> None:
        """Fails unless the job leaves the table that Flink SQL leaves."""
        if job.query not in self._expected:
            self._expected[job.query] = self._answer(Job("sql", job.query))
        compare(job, self._answer(job), self._expected[job.query])

    def compare_answers(self, wanted: re.Pattern[str]) -> None:
        """Checks the library on the queries that match, in each mode."""
        queries = [query for query in QUERIES if wanted.search(query.name)]
        if not queries:
            raise Failure(f"No query matches {wanted.pattern}")
        failed = []
        for query in queries:
            try:
                for job in Job("library", query).in_each_mode():
                    self.check(job)
            except Failure as cause:
                note(f"Failure: {query.name}: {cause}")
                failed.append(query.name)
        print(f"{len(queries) - len(failed)} of {len(queries)} queries give Flink's table.")
        if failed:
            raise Failure(f"Failed: {', '.join(failed)}")

    def _answer(self, job: Job) -> str:
        with self._session() as processes:
            player = self._start(job, "--check", processes)
            list(self._play(job, player))
            return player.read()

    @staticmethod
    def _play(job: Job, player: Program) -> Iterator[None]:
        """Plays all rounds, and yields after each checkpoint."""
        for index in range(ROUNDS):
            if job.checkpoints and index in CHECKPOINTED:
                player.ask("checkpoint")
                yield
            else:
                player.ask()

    @contextmanager
    def _session(self) -> Iterator[ExitStack]:
        try:
            with ExitStack() as processes:
                yield processes
        except Failure:
            # It may be in the middle of a job.
            self._stop_jvm()
            raise

    def _start(self, job: Job, flag: str, processes: ExitStack) -> Program:
        """The program that now waits for the job's first round."""
        if job.program != "library":
            self._ask_flink(job, flag)
            return self._flink
        plan = self._scratch / "plan.json"
        plan.write_text(self._ask_flink(replace(job, program="plan"), ""), encoding="utf-8")
        check = [f"--check={job.query.check}"] if flag == "--check" else []
        command: Command = [self._folder / "rowkind_nexmark", plan, self._events_file, "--turns"]
        library = Program([[*command, *check]], self._scratch, self._timed)
        processes.callback(library.close)
        return library

    def _ask_flink(self, job: Job, flag: str) -> str:
        if job.plug_in and not self._plug_in:
            raise Skipped("this build has no plug-in")
        return self._flink.ask(
            " ".join([job.program, job.query.name, job.query.check, *job.flags, flag])
        )

    @property
    def _flink(self) -> Program:
        self._jvm = self._jvm or Program([self._java], self._scratch, self._timed)
        return self._jvm

    def _stop_jvm(self) -> None:
        if self._jvm:
            self._jvm.close()
            self._jvm = None

    @cached_property
    def _broker(self) -> str:
        servers = Processes(self._scratch)
        self._cleanup.callback(servers.stop_all)
        return str(Kafka(servers).address)

    @cached_property
    def _scratch(self) -> Path:
        self._folder.mkdir(parents=True, exist_ok=True)
        return Path(self._cleanup.enter_context(TemporaryDirectory(dir=self._folder)))

    @cached_property
    def _events_file(self) -> Path:
        cargo = "cargo run --quiet --locked --release --manifest-path"
        generator = ["benches/nexmark/generator/Cargo.toml", f"--target-dir={self._folder}/cargo"]
        path = self._scratch / "events"
        output_of([*cargo.split(), *generator, "--", str(self.events), path])
        return path

    @cached_property
    def _java(self) -> list[str | Path]:
        classes = compile_java("benches/nexmark/flink", self._folder / "flink")
        # In megabytes, and enough for the state of the joins, which keep every bid.
        heap, managed = 1536 + self.events // 1100, 1024 + self.events // 2500
        # With -Xbatch a hot method waits to be compiled, so the first round does warm it up.
        jit = ["-Xbatch", "-XX:-UseDynamicNumberOfCompilerThreads"]
        return [
            *java(heap, self._scratch),
            *(jit if self._timed else ["-XX:TieredStopAtLevel=1"]),
            "-Dorg.slf4j.simpleLogger.defaultLogLevel=error",
            # The plug-in replaces a class of Flink's, so it comes first.
            *("-cp", os.pathsep.join([*map(str, self._plug_in), classes])),
            *("rowkind.nexmark.Main", self._events_file, f"{managed}m"),
        ]
