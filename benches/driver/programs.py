"""Builds programs, and talks to those that measure."""

import ctypes
import os
import subprocess
import sys
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
Command = Sequence[str | Path]


class Failure(Exception):
    """A row could not be measured, or its two sides disagree."""


class Skipped(Exception):
    """This build lacks what the row needs."""


def note(text: str) -> None:
    print(text, file=sys.stderr, flush=True)


def output_of(command: Command) -> str:
    try:
        done = subprocess.run(command, stdout=subprocess.PIPE, text=True, cwd=ROOT)
    except FileNotFoundError:
        raise Failure(f"{command[0]} is not installed") from None
    if done.returncode:
        raise Failure(f"{Path(command[0]).name} ended with {done.returncode}\n{done.stdout}")
    return done.stdout


def compile_java(project: str, folder: Path) -> str:
    """Compiles a Maven project into the folder, and returns its class path."""
    jars = folder / "classpath"
    maven = f"mvn --quiet --batch-mode --file {project}/pom.xml compile dependency:build-classpath"
    output_of([*maven.split(), f"-Doutput.directory={folder}", f"-Dmdep.outputFile={jars}"])
    return f"{folder / 'classes'}{os.pathsep}{jars.read_text()}"


def java(heap_megabytes: int, scratch: Path) -> list[str]:
    """The serial collector has the best throughput on one core."""
    return [
        "java",
        *("-XX:+UseSerialGC", "-XX:+UseTransparentHugePages", "-XX:+AlwaysPreTouch"),
        *("-Xmn512m", f"-Xms{heap_megabytes}m", f"-Xmx{heap_megabytes}m"),
        f"-Djava.io.tmpdir={scratch}",
    ]


def keep_to_one_core() -> None:
    os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})


class Program:
    """A process, or a pipeline of them, that answers each line with a line."""

    def __init__(self, commands: Sequence[Command], scratch: Path, one_core: bool = True) -> None:
        self.name = Path(commands[-1][0]).name
        self._pipeline: list[subprocess.Popen[bytes]] = []
        for command in commands:
            try:
                process = subprocess.Popen(
                    command,
                    bufsize=0,
                    stdin=self._pipeline[-1].stdout if self._pipeline else subprocess.PIPE,
                    stdout=subprocess.PIPE,
                    env=os.environ | {"TMPDIR": str(scratch)},
                    preexec_fn=keep_to_one_core if one_core else None,
                )
            except FileNotFoundError:
                self.close()
                raise Failure(f"{command[0]} is missing") from None
            self._pipeline.append(process)

    def ask(self, line: str = "") -> str:
        assert self._pipeline[0].stdin
        # If the program has ended, reading from it says why.
        with suppress(BrokenPipeError):
            self._pipeline[0].stdin.write(f"{line}\n".encode())
        return self.read()

    def read(self) -> str:
        last = self._pipeline[-1]
        assert last.stdout
        if not (line := last.stdout.readline()):
            raise Failure(f"{self.name} ended with {last.wait()}")
        return line.decode().strip()

    @property
    def pid(self) -> int:
        return self._pipeline[-1].pid

    def cpu_nanos(self) -> int:
        """The CPU time so far of all its threads, those that have ended too."""
        clock = ctypes.c_int()
        if ctypes.CDLL(None).clock_getcpuclockid(self.pid, ctypes.byref(clock)):
            raise Failure(f"{self.name} has ended")
        return time.clock_gettime_ns(clock.value)

    def jit_nanos(self) -> int:
        """The part of that time in which a JVM has compiled code."""
        nanos = 0
        for thread in Path(f"/proc/{self.pid}/task").iterdir():
            # Other threads may end meanwhile.
            with suppress(FileNotFoundError, ProcessLookupError):
                if (thread / "comm").read_text().startswith(("C1 Compiler", "C2 Compiler")):
                    nanos += int((thread / "schedstat").read_text().split()[0])
        return nanos

    def close(self) -> None:
        for process in self._pipeline:
            with process:
                process.kill()
