"""The benchmarks' driver, on costs that are given to it. Nothing is timed."""

import json
from pathlib import Path

import main
import publish
import pytest
import report
from programs import Failure
from results import Costs, Row


def row(work: str, target: float | None, costs: Costs) -> tuple[str, Row[None]]:
    return "Section", Row(work, "peer", target, lambda _: costs)


def test_only_a_row_with_a_target_and_a_ratio_is_met_or_missed(
    tmp_path: Path, capsys: pytest.CaptureFixture[str]
) -> None:
    rows = [
        row("met", 3, Costs([1, 3], [4, 8])),
        row("missed", 3, Costs([2], [5])),
        row("no target", None, Costs([1], [9])),
        row("noise", 3, Costs([1], [4], noise=5)),
    ]
    main.measure(tmp_path, rows, None)
    written = json.loads((tmp_path / "bench.json").read_text())
    assert [(each["work"], each["peer"], each["ratio"], each["target"]) for each in written] == [
        ("met", "peer", 3, 3),
        ("missed", "peer", 2.5, 3),
    ]
    assert "1 of 2 measured targets are met" in capsys.readouterr().out


def test_a_row_that_fails_fails_the_run_after_the_others(tmp_path: Path) -> None:
    def disagree(_: None) -> Costs:
        raise Failure("the answers differ")

    rows = [("Section", Row("bad", "peer", 1, disagree)), row("good", 1, Costs([1], [2]))]
    with pytest.raises(Failure, match="1 row"):
        main.measure(tmp_path, rows, None)
    assert [each["work"] for each in json.loads((tmp_path / "bench.json").read_text())] == ["good"]


def test_the_page_has_every_missed_target_of_the_published_results() -> None:
    published = publish.read_published(publish.PAGE.with_suffix(".csv"))
    keys = [publish.key_of(each) for rows in publish.SECTIONS.values() for each in rows]
    assert len(set(keys)) == len(keys)
    assert set(published) <= set(keys)
    results = [result for result, _ in published.values()]
    assert report.misses(results) in publish.PAGE.read_text(encoding="utf-8")
