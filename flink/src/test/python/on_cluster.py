"""Tests the plug-in on a stock Flink: a job manager and two task managers, on loopback.

`on_cluster.py VERSION JARS DIRECTORY` copies the jars into lib/, and submits a change data job and
a windowed one with the SQL client. Their input comes in three parts. A task manager is killed in
the second, and the jobs are rescaled before the third. Their tables must equal stock Flink's.
"""

import json
import os
import random
import shutil
import sys
import urllib.error
import urllib.parse
import urllib.request
from collections import Counter
from collections.abc import Iterator
from datetime import datetime, timedelta
from pathlib import Path
from string import Template
from typing import Any

HERE = Path(__file__).resolve().parent
sys.path += [str(HERE.parents[2]), str(HERE.parents[3] / "tests" / "integration" / "cdc")]
import distribution  # noqa: E402
from processes import LOOPBACK, PATIENCE_SECONDS, Process, Processes  # noqa: E402

JOBS = ("revenue", "traffic")
PARTS = (1, 2, 3)
ROWS_IN_PART = 4_000
SLOTS = 3
# Flink's defaults for these are too short for a busy machine.
TIMEOUTS = (
    *("heartbeat.timeout", "pekko.ask.timeout", "pekko.lookup.timeout", "pekko.startup-timeout"),
    *("pekko.tcp.timeout", "client.timeout", "web.timeout"),
)
START = datetime(2026, 1, 1)

Record = dict[str, Any]


def order_changes() -> Iterator[list[Record]]:
    """Debezium's messages, part by part. The last of each makes a group that is named after it."""
    choose = random.Random(1)
    orders: dict[int, Record] = {}
    for part in PARTS:
        messages = []
        for _ in range(ROWS_IN_PART):
            key = choose.randrange(2 * ROWS_IN_PART)
            before = orders.pop(key, None)
            if before is None or choose.random() < 0.7:
                shop, cents = choose.randrange(600), choose.randrange(100_000)
                orders[key] = {"id": key, "shop": f"Zoë's shop {shop}", "amount": cents / 100}
            after = orders.get(key)
            operation = "c" if before is None else "d" if after is None else "u"
            messages.append({"op": operation, "before": before, "after": after})
        last = {"id": -part, "shop": f"end of part {part}", "amount": 0}
        yield [*messages, {"op": "c", "before": None, "after": last}]


def clicks() -> Iterator[list[Record]]:
    """A minute of clicks in each part. Only the last brings the watermark to that minute's end."""
    choose = random.Random(2)
    for part in PARTS:
        millis = [57_000 * i // ROWS_IN_PART + choose.randrange(3_000) for i in range(ROWS_IN_PART)]
        yield [
            {
                "page": f"/page/{choose.randrange(200)}",
                "visitor": choose.randrange(5_000),
                "ts": str(START + timedelta(minutes=part - 1, milliseconds=offset)),
            }
            for offset in [*millis, 65_000]
        ]


class Cluster:
    """Flink's processes, and the files that their jobs read and write."""

    def __init__(self, version: str, jars: Path, directory: Path) -> None:
        self.directory = directory
        self.home = directory / "flink"
        self.processes = Processes(directory)
        self.port = self.processes.free_port()
        distribution.install(version, jars, self.home)
        distribution.configure(
            self.home,
            {
                "rowkind.enabled": "true",
                "rest.port": self.port,
                "jobmanager.rpc.port": self.processes.free_port(),
                "taskmanager.numberOfTaskSlots": SLOTS,
                "taskmanager.load-balance.mode": "SLOTS",
                "io.tmp.dirs": directory / "tmp",
                "env.pid.dir": directory / "tmp",
                "execution.checkpointing.interval": "1 s",
                "execution.checkpointing.dir": (directory / "checkpoints").as_uri(),
                "heartbeat.interval": "500 ms",
                **dict.fromkeys(TIMEOUTS, f"{PATIENCE_SECONDS} s"),
                "metrics.fetcher.update-interval": "2 s",
                "web.refresh-interval": "200 ms",
                # Attempts fail until the job manager has noticed that a task manager is gone.
                "restart-strategy.type": "fixed-delay",
                "restart-strategy.fixed-delay.attempts": 60,
                "restart-strategy.fixed-delay.delay": "1 s",
            },
        )

    def start(self, script: str, *arguments: str | Path) -> Process:
        """Runs one of Flink's scripts."""
        process: Process = self.processes.start(
            script, self.home / "bin" / f"{script}.sh", *arguments
        )
        return process

    def rest(self, path: str, body: Record | None = None) -> Any:
        """Asks the job manager."""
        data = json.dumps(body).encode() if body else None
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with direct.open(f"http://{LOOPBACK}:{self.port}/{path}", data, PATIENCE_SECONDS) as answer:
            return json.load(answer)

    def slots(self) -> int:
        """The number of slots, which is 0 until the job manager answers."""
        try:
            return int(self.rest("overview")["slots-total"])
        except urllib.error.URLError:
            return 0

    def submit(self, *scripts: str) -> None:
        """Runs statements in the SQL client, which exits with 0 even after an error."""
        file = self.directory / "statements.sql"
        file.write_text("\n".join(scripts), encoding="utf-8")
        client = self.start("sql-client", "--file", file)
        client.child.wait(4 * PATIENCE_SECONDS)  # It may wait for whole jobs.
        if client.wait() != 0 or "[ERROR]" in client.output.read_text(errors="replace"):
            raise RuntimeError(client.last_words())

    def job(self, name: str) -> Record:
        """The details of a job."""
        (found,) = (job for job in self.rest("jobs/overview")["jobs"] if job["name"] == name)
        details: Record = self.rest(f"jobs/{found['jid']}")
        if details["state"] == "FAILED":
            raise RuntimeError(json.dumps(self.rest(f"jobs/{found['jid']}/exceptions"), indent=1))
        return details

    def stop(self, name: str, *, drain: bool) -> str:
        """Stops a job, and gives its savepoint."""
        job = self.job(name)["jid"]
        target = (self.directory / "savepoints").as_uri()
        request = self.rest(f"jobs/{job}/stop", {"drain": drain, "targetDirectory": target})
        path = f"jobs/{job}/savepoints/{request['request-id']}"
        self.processes.wait_for(f"{name} stops", lambda: self.rest(path).get("operation"))
        operation = self.rest(path)["operation"]
        if "location" not in operation:
            raise RuntimeError(operation["failure-cause"]["stack-trace"])
        return str(operation["location"])

    def native_bytes(self, name: str) -> int | None:
        """The most that the process of any subtask holds, once all subtasks have reported it."""
        job = self.job(name)
        for vertex in job["vertices"]:
            path = f"jobs/{job['jid']}/vertices/{vertex['id']}/metrics"
            gauges = [
                gauge["id"] for gauge in self.rest(path) if gauge["id"].endswith(".native_bytes")
            ]
            if len({gauge.split(".")[0] for gauge in gauges}) == vertex["parallelism"]:
                values = self.rest(f"{path}?get={urllib.parse.quote(','.join(gauges))}")
                return max(int(value["value"]) for value in values)
        return None

    def give(self, table: str, file: str, records: list[Record]) -> None:
        """Adds a whole file to a source's folder."""
        text = "".join(json.dumps(record, ensure_ascii=False) + "\n" for record in records)
        unfinished = self.directory / "unfinished"
        unfinished.write_text(text, encoding="utf-8")
        (self.directory / table).mkdir(parents=True, exist_ok=True)
        unfinished.rename(self.directory / table / file)

    def committed(self, folder: str) -> str:
        """The lines of a sink's files, but for those that no checkpoint has confirmed yet."""
        files = (self.directory / folder).glob("part-*")
        return "".join(file.read_text(encoding="utf-8") for file in files)

    def table(self, folder: str) -> dict[str, int]:
        """How often each row is in a sink."""
        counts: Counter[str] = Counter()
        for message in map(json.loads, self.committed(folder).splitlines()):
            row = message["after"] or message["before"]
            counts[json.dumps(row)] += 1 if message["after"] else -1
        return {row: count for row, count in counts.items() if count}


def statements(cluster: Cluster, file: str, **values: str) -> str:
    """One of the SQL files beside this one, with its variables filled in."""
    quoted = {"directory": cluster.directory.as_uri().replace("'", "''"), **values}
    return Template((HERE / file).read_text(encoding="utf-8")).substitute(quoted)


def run(cluster: Cluster, parallelism: int, savepoints: dict[str, str]) -> list[str]:
    """The statements that start both jobs through the plug-in."""
    scripts = [
        statements(
            cluster, "tables.sql", side="ours", more=", 'source.monitor-interval' = '200 ms'"
        ),
        "SET 'table.exec.source.idle-timeout' = '500 ms';",
        f"SET 'parallelism.default' = '{parallelism}';",
    ]
    for job in JOBS:
        if job in savepoints:
            quoted = savepoints[job].replace("'", "''")
            scripts.append(f"SET 'execution.state-recovery.path' = '{quoted}';")
        scripts.append(f"SET 'pipeline.name' = '{job} at {parallelism}';")
        scripts.append(statements(cluster, f"{job}.sql", side="ours"))
    return scripts


def test(cluster: Cluster) -> None:
    """Plays the scenario."""
    wait_for = cluster.processes.wait_for
    inputs = {"orders": list(order_changes()), "clicks": list(clicks())}

    def give(part: int) -> None:
        for table, parts in inputs.items():
            cluster.give(f"ours/{table}", f"{part}.json", parts[part - 1])

    def wait_for_part(part: int, parallelism: int) -> None:
        ends = {"revenue": f"end of part {part}", "traffic": str(START + timedelta(minutes=part))}
        for job, end in ends.items():
            wait_for(
                f"{job} has committed part {part}",
                lambda job=job, end=end: (
                    cluster.job(f"{job} at {parallelism}")
                    and end in cluster.committed(f"ours/{job}")
                ),
            )

    cluster.start("jobmanager", "start-foreground")
    victim = cluster.start("taskmanager", "start-foreground")
    cluster.start("taskmanager", "start-foreground")
    for table, parts in inputs.items():
        cluster.give(f"stock/{table}", "all.json", [record for part in parts for record in part])
    give(1)
    wait_for("both task managers have started", lambda: cluster.slots() == 2 * SLOTS)
    cluster.submit(
        "SET 'rowkind.enabled' = 'false';",
        "SET 'table.dml-sync' = 'true';",
        statements(cluster, "tables.sql", side="stock", more=""),
        *(statements(cluster, f"{job}.sql", side="stock") for job in JOBS),
        "RESET;",
        *run(cluster, 2, {}),
    )
    wait_for_part(1, 2)

    give(2)
    victim.stop()
    cluster.start("taskmanager", "start-foreground")
    wait_for_part(2, 2)
    for job in JOBS:
        name = f"{job} at 2"
        checkpoints = f"jobs/{cluster.job(name)['jid']}/checkpoints"

        def has_recovered(path: str = checkpoints) -> bool:
            latest = cluster.rest(path)["latest"]
            return bool(latest["restored"] and latest["completed"]["id"] > latest["restored"]["id"])

        wait_for(f"{name} has recovered", has_recovered)
    wait_for("the new task manager has started", lambda: cluster.slots() == 2 * SLOTS)

    savepoints = {job: cluster.stop(f"{job} at 2", drain=False) for job in JOBS}
    cluster.submit(*run(cluster, 3, savepoints))
    give(3)
    wait_for_part(3, 3)
    for job in JOBS:
        name = f"{job} at 3"
        wait_for(f"{name} holds native memory", lambda name=name: cluster.native_bytes(name))
        cluster.stop(name, drain=True)
        flinks, ours = cluster.table(f"stock/{job}"), cluster.table(f"ours/{job}")
        if len(flinks) < 500 or ours != flinks:
            wrong = sorted(ours.items() ^ flinks.items())[:10]
            raise AssertionError(f"{job} has {len(ours)} rows, and Flink {len(flinks)}: {wrong}")

    # Only a running job has the gauge. This one fills every slot, and gets no row.
    (cluster.directory / "nothing").mkdir()
    cluster.submit(statements(cluster, "probe.sql", slots=str(2 * SLOTS)))
    wait_for("no native memory is held", lambda: cluster.native_bytes("probe") == 0)


def main() -> None:
    """Runs the command line. The directory stays, with the logs, only if the test fails."""
    version, jars, directory = sys.argv[1], Path(sys.argv[2]), Path(sys.argv[3]).resolve()
    shutil.rmtree(directory, ignore_errors=True)
    (directory / "tmp").mkdir(parents=True)
    os.environ["JAVA_TOOL_OPTIONS"] = "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC"
    cluster = Cluster(version, jars, directory)
    try:
        test(cluster)
    finally:
        cluster.processes.stop_all()
    shutil.rmtree(directory)
    print(f"On a cluster of Flink {version}, both jobs gave stock Flink's tables.")


if __name__ == "__main__":
    main()
