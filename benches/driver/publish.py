"""Puts the results of the last run into docs/. The results of other rows stay."""

import csv
import json
import re
from dataclasses import asdict, fields, replace
from pathlib import Path
from typing import Any

import chart
import nexmark_table as nexmark
import operator_rows
import operator_table
import report
from nexmark_jobs import STATEFUL
from programs import ROOT
from results import Result, Sections
from workloads import narrow, skewed, wide

PAGE = ROOT / "docs" / "performance.md"
COLUMNS = [*(field.name for field in fields(Result)), "release"]
NUMBERS = {"ours", "theirs", "ratio", "low", "high", "target"}
SECTIONS: Sections[Any] = {**nexmark.SECTIONS, **operator_table.SECTIONS}

# A row's work and its peer.
Key = tuple[str, str]


def rate(workload: str) -> Key:
    return operator_rows.beside_flink(workload, 0).work, operator_rows.OPERATOR


def key_of(row: operator_rows.OperatorRow) -> Key:
    return row.work, row.peer


MEAN = f"Nexmark mean: {nexmark.MEAN}"
CHART: dict[str, dict[str, Key]] = {
    "Flink SQL with the jar: Nexmark's stateful queries": {
        "beside Flink on heap state": (MEAN, nexmark.HEAP),
        "beside Flink on RocksDB": (MEAN, nexmark.ROCKSDB),
        "from Kafka to Kafka, beside heap state": (f"{MEAN}, {nexmark.KAFKA}", nexmark.HEAP),
    },
    "A compiled plan in your engine: the same queries": {
        "beside Flink on heap state, less its source": (MEAN, nexmark.LESS_SOURCE),
    },
    "Single operators, beside Flink's": {
        "COUNT and SUM with retractions": rate(narrow("aggregate")),
        "tumbling windows": rate(narrow("tumble")),
        "top 3 with retractions": rate(narrow("top3")),
        "join": rate(narrow("join")),
        "join of wide rows": rate(wide("join")),
        "temporal join": rate(narrow("temporal")),
        "normalize": rate(narrow("normalize")),
        "normalize, wide rows with skewed string keys": rate(skewed("normalize", "wide")),
        "normalize, one row at a time": rate(narrow("normalize", batch=1)),
        "decoding Debezium's JSON": key_of(operator_table.SHORT["Change data"][0]),
    },
    "State": {
        "memory of a join, beside Flink's heap": key_of(
            operator_rows.state_beside_flink(narrow("join"), 0)
        ),
        "a join that spills, beside Flink on RocksDB": key_of(
            operator_rows.beside_rocksdb(wide("join", "1m"), 0)
        ),
    },
}


def read_published(path: Path) -> dict[Key, tuple[Result, str]]:
    """Each result, with the release that it measured."""
    published = {}
    with path.open(encoding="utf-8", newline="") as file:
        for line in csv.DictReader(file):
            release = line.pop("release")
            numbers = {name: float(line[name]) if line[name] else None for name in NUMBERS}
            cells: dict[str, Any] = line | numbers
            published[line["work"], line["peer"]] = Result(**cells), release
    return published


def write_published(path: Path, published: list[tuple[Result, str]]) -> None:
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.DictWriter(file, COLUMNS, lineterminator="\n")
        writer.writeheader()
        for result, release in published:
            cells = asdict(result)
            cells |= {name: f"{cells[name]:.4g}" for name in NUMBERS if cells[name] is not None}
            writer.writerow(cells | {"release": release})


def fill(page: str, name: str, content: str) -> str:
    """Replaces what stands between two comments of the page."""
    start, end = f"<!-- {name} -->\n", f"<!-- end of {name} -->\n"
    before, rest = page.split(start)
    return f"{before}{start}{content}\n{end}{rest.split(end)[1]}"


def query_table(results: dict[Key, Result]) -> str:
    """The ratio of each stateful query to each of its three peers."""
    lines = [
        "| Query | Jar, beside heap state | Jar, beside RocksDB | Compiled plan |",
        "|---|--:|--:|--:|",
    ]
    labels = {query.work: f"{query.gist} ({query.name})" for query in STATEFUL}
    for work, label in (labels | {MEAN: "**geometric mean**"}).items():
        peers = (nexmark.HEAP, nexmark.ROCKSDB, nexmark.LESS_SOURCE)
        found = (results.get((work, peer)) for peer in peers)
        ratios = (report.span(each.ratio) if each and each.ratio else "" for each in found)
        lines.append(report.table_line(label, *ratios))
    return "\n".join(lines) + "\n"


def publish(build: Path) -> None:
    known = read_published(PAGE.with_suffix(".csv"))
    release = re.findall(r'^version = "(.*)"', (ROOT / "Cargo.toml").read_text(), re.MULTILINE)[0]
    for cells in json.loads((build / "bench-all.json").read_text()):
        known[cells["work"], cells["peer"]] = Result(**cells), release
    # Each takes the place and the target that its table gives it now.
    published = [
        (replace(found[0], section=section, target=row.target), found[1])
        for section, rows in SECTIONS.items()
        for row in rows
        if (found := known.get(key_of(row)))
    ]
    write_published(PAGE.with_suffix(".csv"), published)
    results = {(result.work, result.peer): result for result, _ in published}
    page = fill(PAGE.read_text(encoding="utf-8"), "misses", report.misses(list(results.values())))
    PAGE.write_text(fill(page, "queries", query_table(results)), encoding="utf-8")
    groups = {
        title: {
            label: results[key]
            for label, key in keys.items()
            if key in results and results[key].ratio
        }
        for title, keys in CHART.items()
    }
    PAGE.with_suffix(".svg").write_text(chart.draw(groups), encoding="utf-8")
