//! What a workload's name means: `WORK[-MODE]/KEYS/SPREAD/KEY/ROW/BATCH`.

use std::sync::Arc;

use arrow_schema::{DataType, Field, Schema, SchemaRef};

use crate::Result;

#[derive(Clone, Copy, PartialEq)]
pub enum Work {
    Normalize,
    /// COUNT and SUM of a changelog.
    Aggregate,
    /// COUNT and SUM of inserts.
    AppendAggregate,
    /// MIN, MAX and COUNT DISTINCT of a changelog.
    MinMax,
    Materialize,
    TemporalJoin,
    /// An inner join of two changelogs with no unique key.
    Join,
    /// The last row by time.
    Deduplicate,
    /// The top three of a changelog, with their row numbers.
    TopThree,
    /// The same, sorted by the key, so that all rows tie.
    TiedTopThree,
    /// The top three of inserts, with no row numbers.
    AppendTopThree,
    /// COUNT and SUM of inserts.
    Window(Window),
    /// An inner join of inserts whose times are near each other.
    IntervalJoin,
    /// An inner join of inserts in each tumbling window.
    WindowJoin,
    /// The top three inserts of each tumbling window, with their row numbers.
    WindowTopThree,
    /// COUNT and SUM over each insert and a few before it.
    Over,
    Debezium,
    DebeziumAvro,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Window {
    Tumble,
    Hop,
    Cumulate,
    Session,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Mode {
    Plain,
    MiniBatch,
    /// State has a TTL, which it does not reach.
    Ttl,
    /// There is a spill directory, and no memory limit.
    Directory,
    /// There is a spill directory, and a memory limit.
    Spill {
        megabytes: usize,
    },
}

#[derive(Clone, Copy)]
pub struct Workload {
    pub work: Work,
    pub mode: Mode,
    pub keys: usize,
    pub skewed: bool,
    pub string_key: bool,
    /// The BIGINT columns after the key.
    pub numbers: usize,
    /// The string columns after those.
    pub strings: usize,
    pub batch_rows: usize,
}

const WORKS: &[(&str, Work)] = &[
    ("normalize", Work::Normalize),
    ("aggregate", Work::Aggregate),
    ("append", Work::AppendAggregate),
    ("minmax", Work::MinMax),
    ("materialize", Work::Materialize),
    ("temporal", Work::TemporalJoin),
    ("join", Work::Join),
    ("deduplicate", Work::Deduplicate),
    ("top3", Work::TopThree),
    ("top3tied", Work::TiedTopThree),
    ("top3append", Work::AppendTopThree),
    ("tumble", Work::Window(Window::Tumble)),
    ("hop", Work::Window(Window::Hop)),
    ("cumulate", Work::Window(Window::Cumulate)),
    ("session", Work::Window(Window::Session)),
    ("intervaljoin", Work::IntervalJoin),
    ("windowjoin", Work::WindowJoin),
    ("windowtop3", Work::WindowTopThree),
    ("over", Work::Over),
    ("debezium", Work::Debezium),
    ("debezium-avro", Work::DebeziumAvro),
];

const KEYS: &[(&str, usize)] =
    &[("100k", 100_000), ("1m", 1_000_000), ("5m", 5_000_000), ("10m", 10_000_000)];

pub fn choose<T: Copy>(word: &str, choices: &[(&str, T)]) -> Result<T> {
    choices.iter().find(|(name, _)| *name == word).map(|&(_, choice)| choice).ok_or_else(|| {
        let names: Vec<&str> = choices.iter().map(|&(name, _)| name).collect();
        format!("{word} is not one of {}", names.join(", ")).into()
    })
}

fn split_mode(word: &str) -> Result<(&str, Mode)> {
    Ok(match word.rsplit_once('-') {
        Some((work, "mini")) => (work, Mode::MiniBatch),
        Some((work, "ttl")) => (work, Mode::Ttl),
        Some((work, "directory")) => (work, Mode::Directory),
        Some((work, limit)) if limit.ends_with("mb") => {
            (work, Mode::Spill { megabytes: limit.trim_end_matches("mb").parse()? })
        }
        _ => (word, Mode::Plain),
    })
}

impl Workload {
    pub fn parse(name: &str) -> Result<Self> {
        let [work, keys, spread, key, row, batch] = name.split('/').collect::<Vec<_>>()[..] else {
            return Err(format!("{name} is not WORK/KEYS/SPREAD/KEY/ROW/BATCH").into());
        };
        let (work, mode) = split_mode(work)?;
        let work = choose(work, WORKS)?;
        // Flink's planner drops the columns that an aggregate does not read.
        let sums = matches!(
            work,
            Work::Aggregate | Work::AppendAggregate | Work::MinMax | Work::Window(_) | Work::Over
        );
        let wide = if sums { (8, 0) } else { (7, 3) };
        let (numbers, strings) =
            choose(row, &[("narrow", (1, 0)), ("pair", (2, 0)), ("wide", wide)])?;
        Ok(Self {
            work,
            mode,
            keys: choose(keys, KEYS)?,
            skewed: choose(spread, &[("uniform", false), ("skewed", true)])?,
            string_key: choose(key, &[("bigint", false), ("string", true)])?,
            numbers,
            strings,
            batch_rows: choose(batch, &[("1", 1), ("1024", 1024)])?,
        })
    }

    /// Whether the input is messages for a decoder.
    pub fn decodes(&self) -> bool {
        matches!(self.work, Work::Debezium | Work::DebeziumAvro)
    }

    pub fn append_only(&self) -> bool {
        matches!(self.work, Work::AppendAggregate | Work::Deduplicate | Work::AppendTopThree)
            || self.takes_watermarks() && self.work != Work::TemporalJoin
    }

    /// Whether rows end with their event time.
    pub fn timed(&self) -> bool {
        self.takes_watermarks() && !self.carries_window() || self.work == Work::Deduplicate
    }

    /// Whether rows end with the start and the end of their tumbling window.
    pub fn carries_window(&self) -> bool {
        matches!(self.work, Work::WindowJoin | Work::WindowTopThree)
    }

    pub fn takes_watermarks(&self) -> bool {
        matches!(self.work, Work::TemporalJoin | Work::Window(_) | Work::IntervalJoin | Work::Over)
            || self.carries_window()
    }

    /// Whether Flink defines the order of the output's rows.
    pub fn ordered(&self) -> bool {
        self.mode != Mode::MiniBatch && self.work != Work::Join && !self.takes_watermarks()
    }

    pub fn inputs(&self) -> usize {
        match self.work {
            Work::TemporalJoin | Work::Join | Work::IntervalJoin | Work::WindowJoin => 2,
            _ => 1,
        }
    }

    /// The key, the numbers, the strings, and any time or window. Input 1's names start with `r`.
    pub fn schema(&self, input: usize) -> SchemaRef {
        let prefix = ["", "r"][input];
        let field = |name: &str, kind| Field::new(format!("{prefix}{name}"), kind, true);
        let key = field("k", if self.string_key { DataType::Utf8 } else { DataType::Int64 });
        let numbers = (0..self.numbers).map(|i| field(&format!("v{i}"), DataType::Int64));
        let strings = (0..self.strings).map(|i| field(&format!("s{i}"), DataType::Utf8));
        let time = self.timed().then(|| field("t", DataType::Int64));
        let bounds: &[&str] = if self.carries_window() { &["ws", "we"] } else { &[] };
        let window = bounds.iter().map(|name| field(name, DataType::Int64));
        let fields = [key].into_iter().chain(numbers).chain(strings).chain(time).chain(window);
        Arc::new(Schema::new(fields.collect::<Vec<_>>()))
    }

    pub fn schemas(&self) -> Vec<SchemaRef> {
        (0..self.inputs()).map(|input| self.schema(input)).collect()
    }
}
