"""The names of the workloads in benches/operators, and the same in plain words."""

SUBJECTS = {
    "normalize": "normalize",
    "aggregate": "COUNT and SUM",
    "append": "COUNT and SUM of inserts",
    "minmax": "MIN, MAX and DISTINCT",
    "materialize": "upsert materializer",
    "temporal": "temporal join",
    "join": "join",
    "deduplicate": "deduplicate",
    "top3": "top 3",
    "top3tied": "top 3 with ties",
    "top3append": "top 3 of inserts",
    "tumble": "tumbling windows",
    "hop": "hopping windows",
    "cumulate": "cumulating windows",
    "session": "session windows",
    "intervaljoin": "interval join",
    "windowjoin": "window join",
    "windowtop3": "top 3 in windows",
    "over": "OVER",
    "debezium": "Debezium's JSON",
    "debezium-avro": "Debezium's Avro",
}
KEYS = {"100k": "100,000", "1m": "1 million", "5m": "5 million", "10m": "10 million"}


def narrow(work: str, keys: str = "100k", batch: int = 1024) -> str:
    return f"{work}/{keys}/uniform/bigint/narrow/{batch}"


def wide(work: str, keys: str = "100k", spread: str = "uniform") -> str:
    return f"{work}/{keys}/{spread}/bigint/wide/1024"


def skewed(work: str, row: str) -> str:
    return f"{work}/100k/skewed/string/{row}/1024"


def in_mode(workload: str, mode: str) -> str:
    return workload.replace("/", f"-{mode}/", 1)


def subject_of(workload: str) -> str:
    return SUBJECTS[workload.split("/")[0]]


def in_words(workload: str, *details: str) -> str:
    """For example, "join: wide rows, 100,000 uniform BIGINT keys"."""
    _, keys, spread, key, row, batch = workload.split("/")
    rows = "rows of two BIGINTs" if row == "pair" else f"{row} rows"
    shape = [rows, f"{KEYS[keys]} {spread} {key.replace('bigint', 'BIGINT')} keys"]
    size = ["one row at a time"] if batch == "1" else []
    return f"{subject_of(workload)}: {', '.join([*details, *shape, *size])}"
