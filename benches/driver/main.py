"""Runs the benchmarks that docs/performance.md describes.

Usage: benches/run COMMAND BUILD_DIR [FILTER [EVENTS]]
  operators        times single operators; without a FILTER, only the short rows
  nexmark          times Nexmark's queries
  nexmark-answers  compares their answers with Flink's, and times nothing
  publish          puts the last run's results into docs/
"""

import json
import re
import sys
from contextlib import closing
from dataclasses import asdict
from pathlib import Path

import nexmark_table
import operator_table
import report
from nexmark_runner import ROUNDS, NexmarkRunner
from operator_runner import OperatorRunner
from programs import Failure, Skipped, note
from publish import publish
from results import Result, Row, Runner, Sections

EVENTS = 10_000_000
# Twenty seconds of event time, so that windows fire before the input ends.
EVENTS_FOR_ANSWERS = 200_000


def choose(sections: Sections[Runner], wanted: re.Pattern[str]) -> list[tuple[str, Row[Runner]]]:
    chosen = [
        (section, row)
        for section, rows in sections.items()
        for row in rows
        if any(map(wanted.search, (section, row.work, row.peer, row.workload)))
    ]
    if not chosen:
        raise Failure(f"No section, work or peer matches {wanted.pattern}")
    return chosen


def write(build: Path, results: list[Result]) -> None:
    judged = [asdict(result) for result in results if result.is_judged]
    (build / "bench.json").write_text(json.dumps(judged, indent=1) + "\n")
    (build / "bench-all.json").write_text(json.dumps(list(map(asdict, results)), indent=1) + "\n")


def measure(build: Path, chosen: list[tuple[str, Row[Runner]]], runner: Runner) -> None:
    """Prints the rows as they come. A missed target is a result, and no failure."""
    build.mkdir(parents=True, exist_ok=True)
    results: list[Result] = []
    write(build, results)
    failures = 0
    for section, row in chosen:
        try:
            result = row.measure(section, runner)
        except (Skipped, Failure) as cause:
            failures += isinstance(cause, Failure)
            note(f"{type(cause).__name__}: {row.work}: {cause}")
            continue
        if not results or results[-1].section != section:
            print(report.heading(section))
        print(report.line(result), flush=True)
        results.append(result)
        write(build, results)
    print(f"\n{report.summary(results)} See bench.json in {build}.")
    if failures:
        raise Failure(f"{failures} row(s) failed")


def events_in(text: str, default: int) -> int:
    if text and (not text.isdecimal() or int(text) == 0 or int(text) % ROUNDS):
        raise Failure(f"EVENTS must be a positive multiple of {ROUNDS}, but is {text}")
    return int(text or default)


def run(command: str, folder: str, pattern: str = "", events: str = "") -> None:
    build = Path(folder).resolve()
    try:
        wanted = re.compile(pattern, re.IGNORECASE)
    except re.error as error:
        raise Failure(f"The filter is not a regular expression: {error}") from None
    if command == "operators":
        chosen = choose(operator_table.SECTIONS if pattern else operator_table.SHORT, wanted)
        measure(build, chosen, OperatorRunner(build, [row.workload for _, row in chosen]))
    elif command == "nexmark":
        with closing(NexmarkRunner(build, events_in(events, EVENTS), timed=True)) as runner:
            measure(build, choose(nexmark_table.SECTIONS, wanted), runner)
    elif command == "nexmark-answers":
        count = events_in(events, EVENTS_FOR_ANSWERS)
        with closing(NexmarkRunner(build, count, timed=False)) as runner:
            runner.compare_answers(wanted)
    elif command == "publish":
        publish(build)
    else:
        raise Failure(__doc__)


if __name__ == "__main__":
    try:
        if not 3 <= len(sys.argv) <= 5:
            raise Failure(__doc__)
        run(*sys.argv[1:])
    except Failure as failure:
        sys.exit(str(failure))
