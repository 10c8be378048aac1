"""Builds and runs the programs that measure operators. Each figure is measured once in a run."""

import json
import os
import shutil
from contextlib import ExitStack, closing
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from programs import Command, Failure, Program, Skipped, compile_java, java, output_of

Figures = dict[str, Any]

# Those of a script: the load, three rounds of warming up, five timed ones and the check.
TURNS = 10
PEERS = ("differential-dataflow", "dbsp")


@dataclass(frozen=True)
class Side:
    """A program and its workload: `ours` in Rust, `flink`, one of PEERS, or a `plain` or a
    `gathering` StreamTask."""

    program: str
    workload: str


def heap_megabytes(workload: str) -> int:
    work, keys, *_ = workload.split("/")
    if keys == "100k" or work.endswith("mb"):
        return 1536
    return 16384 if work in ("join", "top3") else 10240


class OperatorRunner:
    """Builds nothing until it is needed."""

    def __init__(self, build: Path, workloads: list[str]) -> None:
        """`workloads` are those that Flink may be asked to run."""
        self._build = build
        self._plans = build / "benches" / "flink" / "plans"
        self._workloads = list(filter(None, workloads))
        self._alone: dict[tuple[str, str], Figures] = {}
        self._in_turns: dict[tuple[Side, ...], list[Figures]] = {}

    def alone(self, command: str, workload: str) -> Figures:
        """The figures of a command of benches/operators."""
        if (command, workload) not in self._alone:
            self._alone[command, workload] = json.loads(output_of([self._rust, command, workload]))
        return self._alone[command, workload]

    def in_turns(self, *sides: Side) -> list[Figures]:
        """Each side's figures. They take turns on one core, so a host that drifts slows all."""
        if sides not in self._in_turns:
            with TemporaryDirectory(dir=self._build) as folder, ExitStack() as stack:
                scratch = Path(folder)
                commands = [self._commands(side, scratch) for side in sides]
                players = [stack.enter_context(closing(Program(c, scratch))) for c in commands]
                for player in players * TURNS:
                    if line := player.ask():
                        raise Failure(f"{player.name} printed {line}")
                self._in_turns[sides] = [json.loads(player.read()) for player in players]
        return self._in_turns[sides]

    def google_benchmarks(self, names: list[str]) -> list[list[float]]:
        """For each benchmark, the nanoseconds an item in each repetition."""
        command: Command = [
            # Velox logs the end of each task.
            *("env", "GLOG_minloglevel=2", self._on_velox("rowkind_velox_bench")),
            f"--benchmark_filter=^({'|'.join(names)})$",
            "--benchmark_format=json",
            "--benchmark_repetitions=5",
            "--benchmark_min_time=0.2s",
            "--benchmark_enable_random_interleaving",
        ]
        nanos: dict[str, list[float]] = {name: [] for name in names}
        for run in json.loads(output_of(command))["benchmarks"]:
            if run.get("error_occurred"):
                raise Failure(f"{run['name']}: {run['error_message']}")
            if run["run_type"] == "iteration":
                nanos[run["run_name"]].append(1e9 / run["items_per_second"])
        return [nanos[name] for name in names]

    def _commands(self, side: Side, scratch: Path) -> list[Command]:
        if side.program == "ours":
            return [[self._rust, "--turns", "ours", side.workload]]
        # The feed has the same rows, whatever the size of the batches.
        feed = [self._rust, "feed", side.workload.rsplit("/", 1)[0] + "/1024"]
        if side.program == "flink":
            jvm = [*java(heap_megabytes(side.workload), scratch), "-cp", self._flink]
            return [feed, [*jvm, "rowkind.bench.Main", self._plans, side.workload]]
        program = self._peers if side.program in PEERS else self._on_velox("rowkind_fed_task")
        return [feed, [program, side.program, side.workload]]

    @cached_property
    def _rust(self) -> str:
        build = "cargo bench --locked --bench operators --no-run"
        lines = output_of([*build.split(), "--message-format=json-render-diagnostics"])
        messages = map(json.loads, lines.splitlines())
        return str([each["executable"] for each in messages if each.get("executable")][-1])

    @cached_property
    def _flink(self) -> str:
        """The class path of benches/flink, once Flink has planned every workload of the run."""
        class_path = compile_java("benches/flink", self._plans.parent)
        shutil.rmtree(self._plans, ignore_errors=True)
        self._plans.mkdir()
        jvm = ["java", "-XX:TieredStopAtLevel=1", "-cp", class_path]
        output_of([*jvm, "rowkind.bench.Plan", self._plans, *self._workloads])
        return class_path

    @cached_property
    def _peers(self) -> Path:
        """ROWKIND_PEERS_TARGET_DIR lets checkouts share the long build of benches/peers."""
        shared = os.environ.get("ROWKIND_PEERS_TARGET_DIR")
        target = Path(shared).resolve() if shared else self._build / "benches" / "peers"
        build = "cargo build --locked --profile bench --manifest-path benches/peers/Cargo.toml"
        output_of([*build.split(), "--target-dir", target])
        return target / "release" / "rowkind-peers"

    def _on_velox(self, target: str) -> Path:
        folder = self._build / "benches" / "velox"
        if not folder.exists():
            raise Skipped("this build has no Velox")
        output_of(["cmake", "--build", self._build, "--target", target])
        return folder / target
