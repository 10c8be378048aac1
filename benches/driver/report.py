"""Results as Markdown tables."""

from itertools import groupby

from results import Result

HEADER = (
    "| Work | Peer | Ours | Peer's | Ratio | Spread | Must reach | |\n"
    "|---|---|--:|--:|--:|--:|--:|---|"
)


def figure(value: float) -> str:
    """Three significant digits, or all that stand before the point."""
    return f"{value:,.0f}" if value >= 99.95 else f"{value:#.3g}"


def span(*values: float | None) -> str:
    known = [value for value in values if value is not None]
    low, high = figure(min(known)), figure(max(known))
    return f"{low}×" if low == high else f"{low}–{high}×"


def table_line(*cells: str) -> str:
    return "| " + " | ".join(cells) + " |"


def verdict(result: Result) -> tuple[str, str]:
    if result.target is None:
        return "", ""
    outcome = "**missed**" if result.is_missed else "met" if result.is_judged else "unknown"
    return f"{result.target:g}×", outcome


def heading(section: str) -> str:
    return f"\n### {section}\n\n{HEADER}"


def line(result: Result) -> str:
    work = f"{result.work} ({result.mode})" if result.mode else result.work
    peers = ("within the noise", "", "")
    if result.theirs is not None:
        theirs = f"{figure(result.theirs)} {result.unit}"
        peers = (theirs, span(result.ratio), span(result.low, result.high))
    ours = f"{figure(result.ours)} {result.unit}"
    return table_line(work, result.peer, ours, *peers, *verdict(result))


def summary(results: list[Result]) -> str:
    judged = [result for result in results if result.is_judged]
    met = sum(not result.is_missed for result in judged)
    return f"{met} of {len(judged)} measured targets are met."


def misses(results: list[Result]) -> str:
    """Every missed target, with one line for those of a section that share it."""
    lines = [summary(results), "", "| Work | Missed by | Ratio | Target |", "|---|---|--:|--:|"]
    missed = (result for result in results if result.is_missed)
    for (section, target), group in groupby(missed, lambda result: (result.section, result.target)):
        members = list(group)
        subjects = dict.fromkeys(
            each.work.split(":")[0].removeprefix("Nexmark ") for each in members
        )
        ratios = span(*(each.ratio for each in members))
        lines.append(table_line(section, ", ".join(subjects), ratios, f"{target:g}×"))
    return "\n".join(lines) + "\n"
