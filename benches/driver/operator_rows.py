"""The kinds of row that measure an operator, and how each gets its two costs."""

from collections.abc import Callable
from statistics import fmean

from operator_runner import PEERS, Figures, OperatorRunner, Side
from programs import Failure
from results import Costs, Row
from workloads import in_mode, in_words, subject_of

OperatorRow = Row[OperatorRunner]
OPERATOR = "Flink's operator"


def agreeing(runner: OperatorRunner, *sides: Side, digest: str = "answer") -> list[Figures]:
    """The sides' figures, once their digests have been compared with that of the first."""
    figures = runner.in_turns(*sides)
    ours, *others = (side[digest] for side in figures)
    for theirs in others:
        if theirs != ours:
            raise Failure(f"our answer is {ours}, but the peer's is {theirs}")
    return figures


def times(ours: Side, theirs: Side) -> Callable[[OperatorRunner], Costs]:
    return lambda runner: Costs(*(side["ns"] for side in agreeing(runner, ours, theirs)))


def in_millions(ours: list[float], theirs: list[float]) -> Costs:
    """Nanoseconds as milliseconds, or bytes as megabytes."""
    return Costs([cost / 1e6 for cost in ours], [cost / 1e6 for cost in theirs])


def beside_flink(workload: str, target: float, peer: str = OPERATOR) -> OperatorRow:
    costs = times(Side("ours", workload), Side("flink", workload))
    return Row(in_words(workload), peer, target, costs, workload=workload)


def in_mini_batches(workload: str, target: float) -> OperatorRow:
    mini = in_mode(workload, "mini")
    costs = times(Side("ours", mini), Side("flink", mini))
    return Row(in_words(workload, "mini-batches"), OPERATOR, target, costs, workload=mini)


def beside_rocksdb(workload: str, target: float) -> OperatorRow:
    """Each side gets a tenth of the memory that our state takes without a limit."""

    def costs(runner: OperatorRunner) -> Costs:
        limited = in_mode(workload, f"{runner.alone('size', workload)['bytes'] // 10**7}mb")
        return times(Side("ours", limited), Side("flink", limited))(runner)

    return Row(in_words(workload, "spilled"), "Flink on RocksDB", target, costs, workload=workload)


def with_option(workload: str, mode: str, option: str, target: float) -> OperatorRow:
    costs = times(Side("ours", in_mode(workload, mode)), Side("ours", workload))
    work = in_words(workload, f"with {option}")
    return Row(work, "itself without", target, costs, workload=workload)


def beside_dataflows(workload: str, target: float, mini_batch: bool = False) -> OperatorRow:
    """The peers give the net change of each batch, so that is what must agree."""
    name = in_mode(workload, "mini") if mini_batch else workload

    def costs(runner: OperatorRunner) -> Costs:
        sides = (Side(program, name) for program in ("ours", *PEERS))
        ours, *peers = (side["ns"] for side in agreeing(runner, *sides, digest="net_change"))
        return Costs(ours, min(peers, key=fmean))

    work = in_words(workload, *["mini-batches"] * mini_batch)
    return Row(work, f"the faster of {' and '.join(PEERS)}", target, costs, workload=name)


def task_beside_flink(workload: str, mode: str, target: float) -> OperatorRow:
    """`mode` is `gathering` or `plain`."""
    costs = times(Side(mode, workload), Side("flink", workload))
    work = in_words(workload, f"in a {mode} StreamTask")
    return Row(work, OPERATOR, target, costs, workload=workload)


def task_beside_rust(workload: str, target: float) -> OperatorRow:
    costs = times(Side("plain", workload), Side("ours", workload))
    work = in_words(workload, "in a plain StreamTask")
    return Row(work, "the same in Rust", target, costs, workload=workload)


def on_velox(work: str, peer: str, target: float, name: str) -> OperatorRow:
    """Two Google Benchmarks, whose names differ where `name` has a star."""
    names = [name.replace("*", side) for side in ("ours", "peer")]
    return Row(work, peer, target, lambda runner: Costs(*runner.google_benchmarks(names)))


def state_beside_flink(workload: str, target: float) -> OperatorRow:
    def costs(runner: OperatorRunner) -> Costs:
        figures = agreeing(runner, Side("ours", workload), Side("flink", workload))
        ours, theirs = (side["bytes_per_key"] for side in figures)
        return Costs([ours], [theirs])

    work = in_words(workload, "memory for a key")
    return Row(work, "Flink's heap", target, costs, "bytes", workload)


def state_within(workload: str, limit: int) -> OperatorRow:
    def costs(runner: OperatorRunner) -> Costs:
        return Costs([runner.alone("ours", workload)["bytes_per_key"]], [limit])

    work = in_words(workload, "memory for a key")
    return Row(work, f"{limit} bytes", 1, costs, "bytes", workload)


def fan_out(workload: str, megabytes: int) -> OperatorRow:
    def costs(runner: OperatorRunner) -> Costs:
        return in_millions([runner.alone("fan-out", workload)["peak_bytes"]], [megabytes * 1e6])

    work = f"join: resident memory while one push gives 40 million {workload.split('/')[4]} rows"
    return Row(work, f"{megabytes} MB", 1, costs, "MB", workload)


def soak(workload: str, meter: str, target: float) -> OperatorRow:
    """The most memory at any tenth of the run, beside that at the first."""

    def costs(runner: OperatorRunner) -> Costs:
        first, *later = runner.alone("soak", workload)[meter]
        return in_millions([max(later)], [first])

    work = f"{subject_of(workload)}: {meter} memory through 100 million changes"
    return Row(work, "itself after 10 million", target, costs, "MB", workload)


def growth(workload: str, shape: str) -> OperatorRow:
    """Ten times the rows in at most twenty times the time is at least half the rate."""

    def costs(runner: OperatorRunner) -> Costs:
        sizes = runner.alone(f"growth of {shape}", workload)
        return Costs(sizes["large"], sizes["small"])

    work = f"{subject_of(workload)}: 1 million rows inserted and retracted, {shape}"
    return Row(work, "itself at 100,000 rows", 0.5, costs)


def two_threads(workload: str, target: float) -> OperatorRow:
    def costs(runner: OperatorRunner) -> Costs:
        threads = runner.alone("threads", workload)
        return Costs(threads["two"], threads["one"])

    work = in_words(workload, "two threads")
    return Row(work, "itself on one thread", target, costs, workload=workload)


def delta(workload: str, figure: str, target: float) -> OperatorRow:
    """`figure` is `bytes` or `pause`."""

    def costs(runner: OperatorRunner) -> Costs:
        rounds = runner.alone("delta", workload)["rounds"]
        return in_millions(
            *([r[f"{kind}_{figure}"] for r in rounds] for kind in ("delta", "whole"))
        )

    work = f"{figure} of a delta: 1% of the keys of {in_words(workload).replace(':', ',')}"
    return Row(
        work, "a whole snapshot", target, costs, "MB" if figure == "bytes" else "ms", workload
    )


def beside_rate(call: str, workload: str, megabytes_a_second: int) -> OperatorRow:
    """`call` is `snapshot` or `restore`."""

    def costs(runner: OperatorRunner) -> Costs:
        rounds = runner.alone("snapshot", workload)["rounds"]
        allowed = [max(r["bytes"] * 1e3 / megabytes_a_second, 3 * r["copy_ns"]) for r in rounds]
        return in_millions([each[f"{call}_ns"] for each in rounds], allowed)

    peer = f"{megabytes_a_second} MB/s, or a third of memcpy if less"
    work = f"{call}: {in_words(workload).replace(':', ',')}"
    return Row(work, peer, 1, costs, "ms", workload)
