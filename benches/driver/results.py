"""A row of the benchmarks, and what measuring it gives."""

from collections.abc import Callable
from dataclasses import dataclass
from statistics import fmean
from typing import Generic, TypeVar

# What builds and runs the programs of some rows.
Runner = TypeVar("Runner")


@dataclass(frozen=True)
class Costs:
    """Our cost and the peer's, in each round."""

    ours: list[float]
    theirs: list[float]
    # How the two sides ran, where they have a choice.
    mode: str = ""
    # How far a mean may be off, where something that was timed apart has been subtracted from it.
    noise: float = 0


@dataclass(frozen=True)
class Result:
    section: str
    work: str
    peer: str
    mode: str
    unit: str
    ours: float
    target: float | None
    # These are None where the noise is larger than the peer's cost.
    theirs: float | None = None
    ratio: float | None = None
    # The least and the greatest ratio of single rounds.
    low: float | None = None
    high: float | None = None

    @property
    def is_judged(self) -> bool:
        """A row that lacks a target or a ratio is neither met nor missed."""
        return self.target is not None and self.ratio is not None

    @property
    def is_missed(self) -> bool:
        return self.target is not None and self.ratio is not None and self.ratio < self.target


@dataclass(frozen=True)
class Row(Generic[Runner]):
    # Its subject, a colon, and the details.
    work: str
    peer: str
    # The least ratio that will do, if one is set.
    target: float | None
    costs: Callable[[Runner], Costs]
    unit: str = "ns"
    # The name by which the programs of benches/operators know its input, if Flink can plan that.
    workload: str = ""

    def measure(self, section: str, runner: Runner) -> Result:
        costs = self.costs(runner)
        # Means, because a median would leave out the rounds in which the JVM collects garbage.
        ours, theirs = fmean(costs.ours), fmean(costs.theirs)
        known = (section, self.work, self.peer, costs.mode, self.unit, ours, self.target)
        if theirs < costs.noise:
            return Result(*known)
        ratios = [max(peer / own, 0) for own, peer in zip(costs.ours, costs.theirs, strict=True)]
        return Result(*known, theirs, theirs / ours, min(ratios), max(ratios))


Sections = dict[str, list[Row[Runner]]]
