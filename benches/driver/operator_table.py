"""The rows that measure operators, by section, with their targets."""

from itertools import product

import operator_rows as rows
from operator_rows import OperatorRow, beside_flink
from operator_runner import OperatorRunner
from results import Sections
from workloads import narrow, skewed, wide

ON_CHANGELOGS = ["normalize", "aggregate", "minmax", "materialize", "temporal"]
JOIN_AND_RANKS = ["join", "deduplicate", "top3"]
ON_EVENT_TIME = ["intervaljoin", "windowjoin", "windowtop3", "over"]
SPILLED = ["normalize", "aggregate", "join"]
SIMPLEST = ["normalize", "aggregate"]
# The targets beside Flink's operator on narrow rows that are not 8.
HIGHER_TARGETS = {"normalize": 25, "aggregate": 15, "tumble": 20}

NARROW = [
    *(*ON_CHANGELOGS, "append", *JOIN_AND_RANKS, "top3append"),
    *("tumble", "hop", "cumulate", "session", *ON_EVENT_TIME),
]
LARGE = [shape(work, "10m") for work in JOIN_AND_RANKS for shape in (narrow, wide)]


def checkpoints() -> list[OperatorRow]:
    small_rows, large_rows = narrow("normalize", "5m"), wide("normalize", "1m")
    return [
        rows.delta(small_rows, "bytes", 30),
        rows.delta(small_rows, "pause", 20),
        *(
            rows.beside_rate(call, workload, 600)
            for call, workload in product(("snapshot", "restore"), (small_rows, large_rows))
        ),
    ]


def velox() -> list[OperatorRow]:
    pairs = [("StreamPartition: 8 ways", "the same with dictionaries", 1.2, "stream_partition/*")]
    for form in ("plan", "chain"):
        work = f"filter and project: in a {form}"
        pairs.append((work, "the same without kinds", 0.95, f"filter_project/{form}/*"))
    for name, work in (("normalize", "normalize"), ("aggregate", "COUNT and SUM")):
        pairs.append((f"{work}: in a plan", "the same on Arrow", 0.77, f"keyed_plan/{name}/*"))
        in_task = f"{work}: in a StreamTask"
        pairs.append((in_task, "the same on Arrow", 0.77, f"stream_task/{name}/*"))
    work = "COUNT and SUM of inserts: mini-batches"
    return [
        *(rows.on_velox(*pair) for pair in pairs),
        rows.task_beside_rust(wide("normalize"), 0.77),
        rows.on_velox(work, "HashAggregation", 0.5, "append_aggregate/*/iterations:5"),
    ]


def bounds() -> list[OperatorRow]:
    return [
        *(rows.fan_out(shape("join"), 100) for shape in (narrow, wide)),
        *(
            rows.soak(f"{work}/100k/uniform/string/narrow/1024", meter, 0.95)
            for work in ("normalize", "minmax", "materialize", "temporal")
            for meter in ("reported", "resident")
        ),
    ]


def growth_of_one_key() -> list[OperatorRow]:
    return [
        *(rows.growth(narrow(work), "one key, shuffled") for work in SIMPLEST),
        *(
            rows.growth(narrow(work), f"one key, {order}")
            for work in ("minmax", "materialize", "temporal", "join", "top3")
            for order in ("oldest first", "newest first", "shuffled")
        ),
        rows.growth(narrow("top3tied"), "one key, shuffled"),
    ]


# What `make bench` runs. The rows of memory share the runs of those of time.
SHORT: Sections[OperatorRunner] = {
    "Narrow rows": [beside_flink(narrow(work), HIGHER_TARGETS.get(work, 8)) for work in NARROW],
    "Wide rows": [beside_flink(wide(work), 8) for work in (*SIMPLEST, *JOIN_AND_RANKS)],
    "Wide rows with skewed string keys": [
        beside_flink(skewed(work, "wide"), 8) for work in (*SIMPLEST, "materialize", "temporal")
    ],
    "Memory for narrow rows": [
        rows.state_beside_flink(narrow(work), 3)
        for work in (*ON_CHANGELOGS, *JOIN_AND_RANKS, "top3append", *ON_EVENT_TIME)
    ],
    "Memory for wide rows": [
        rows.state_beside_flink(wide(work), 3) for work in ("normalize", *JOIN_AND_RANKS)
    ],
    "Change data": [
        beside_flink(wide(work), 4, "Flink's deserializer")
        for work in ("debezium", "debezium-avro")
    ],
}

# The rows that only a filter selects. They take long, or need a long build or much memory.
LONG: Sections[OperatorRunner] = {
    "Batches of one row": [
        beside_flink(narrow(work, batch=1), 2)
        for work in (*ON_CHANGELOGS, *JOIN_AND_RANKS, "tumble")
    ],
    "Checkpoints": checkpoints(),
    "Spilled state, beside RocksDB": [
        rows.beside_rocksdb(wide(work, "1m", spread), 12)
        for work, spread in product(SPILLED, ("uniform", "skewed"))
    ],
    "Mini-batches": [
        rows.in_mini_batches(workload, 5)
        for workload in (skewed("normalize", "narrow"), narrow("aggregate"))
    ],
    "Ten million keys": [beside_flink(workload, 8) for workload in LARGE],
    "Memory for ten million keys": [rows.state_beside_flink(workload, 3) for workload in LARGE],
    "Memory, beside 64 bytes a key": [
        rows.state_within(f"{work}/{keys}/uniform/bigint/pair/1024", 64)
        for work, keys in product(SIMPLEST, ("100k", "10m"))
    ],
    "Bounded memory": bounds(),
    "A TTL, beside none": [
        rows.with_option(narrow(work), "ttl", "a TTL that no key reaches", 0.8) for work in SIMPLEST
    ],
    "An unused spill directory, beside none": [
        rows.with_option(narrow(work), "directory", "a spill directory", 0.9) for work in SPILLED
    ],
    "Two threads, beside one": [rows.two_threads(narrow(work), 1.8) for work in SIMPLEST],
    "Ten times the keys": [
        rows.growth(narrow(work), "many keys") for work in (*ON_CHANGELOGS, "join", "top3")
    ],
    "Ten times the rows under one key": growth_of_one_key(),
    "Single rows that a StreamTask gathers": [
        rows.task_beside_flink(narrow(work, batch=1), "gathering", 1) for work in SIMPLEST
    ],
    "Single rows that a StreamTask does not gather": [
        rows.task_beside_flink(narrow(work, batch=1), "plain", 1) for work in SIMPLEST
    ],
    "The Velox adapter, beside the bare work": velox(),
    "Beside differential-dataflow and dbsp": [
        rows.beside_dataflows(narrow(work), 10, mini_batch=work == "aggregate")
        for work in ("aggregate", "join", "top3")
    ],
}

SECTIONS = SHORT | LONG
