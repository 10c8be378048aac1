"""Nexmark's queries, and the ways to run one."""

from dataclasses import dataclass, replace


@dataclass(frozen=True)
class Query:
    name: str
    # What it does, in a few words.
    gist: str
    # How its changelog is read as a table. answer.h has the choices.
    check: str = "rows"
    stateful: bool = True
    # Whether mini-batches change an operator of Flink's plan.
    batches: bool = False

    @property
    def work(self) -> str:
        return f"Nexmark {self.name}: {self.gist}"


QUERIES = [
    Query("q0", "every row", stateful=False),
    Query("q1", "a product of decimals", stateful=False),
    Query("q2", "a filter", stateful=False),
    Query("q3", "a small join", batches=True),
    Query("q4", "a join and two aggregates", "by:0", batches=True),
    Query("q5", "hopping windows"),
    Query("q7", "a window joined to its input", batches=True),
    Query("q8", "a join of windows"),
    Query("q9", "a join and top 1", "by:0", batches=True),
    Query("q10", "formatted dates", stateful=False),
    Query("q11", "sessions"),
    Query("q12", "windows on the clock", "totals"),
    Query("q13", "a lookup"),
    Query("q14", "a user's function", stateful=False),
    Query("q15", "distinct counts by day", "by:0", batches=True),
    Query("q16", "distinct counts by channel", "by:0,1", batches=True),
    Query("q17", "an aggregate with many keys", "by:0,1", batches=True),
    Query("q18", "deduplication", "by:0,1", batches=True),
    Query("q19", "top 10", "by:0,7"),
    Query("q20", "a wide join", batches=True),
    Query("q21", "a regular expression", stateful=False),
    Query("q22", "split text", stateful=False),
]
STATEFUL = [query for query in QUERIES if query.stateful]


@dataclass(frozen=True)
class Job:
    """`program` is `library` for the compiled plan on rowkind, or one that Command.java has."""

    program: str
    query: Query
    mini_batch: bool = False
    checkpoints: bool = False
    plug_in: bool = False
    rocksdb: bool = False

    @property
    def flags(self) -> list[str]:
        flags = {
            "--mini-batch": self.mini_batch,
            "--checkpoints": self.checkpoints,
            "--plug-in": self.plug_in,
            "--rocksdb": self.rocksdb,
        }
        return [flag for flag, is_set in flags.items() if is_set]

    @property
    def mode(self) -> str:
        return "in mini-batches" if self.mini_batch else "row by row"

    def in_each_mode(self) -> list["Job"]:
        return [self, replace(self, mini_batch=True)] if self.query.batches else [self]

    def __str__(self) -> str:
        return " ".join([self.program, self.query.name, *self.flags])
