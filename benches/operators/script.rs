//! The seeded input of a workload, the same for every side: one insert for each key, then rounds.

use rand::rngs::SmallRng;
use rand::{Rng, SeedableRng};
use rowkind::RowKind::{self, Delete, Insert, UpdateAfter, UpdateBefore};

use crate::Result;
use crate::rows::{Change, Rows, Step};
use crate::workload::{Mode, Work, Workload};

pub const BATCH_ROWS: usize = 1024;
pub const TIMED_ROUNDS: usize = 5;
const WARM_UP_ROUNDS: usize = 3;
/// Steps are made and timed this many at a time.
const CHUNK_STEPS: usize = 256;
/// A temporal join gets one right batch, then left batches, then a watermark.
const BATCHES_PER_WATERMARK: usize = 4;
/// Has no factor in common with a number of keys, so it scatters the hot keys among the others.
const SCATTER: usize = 2_654_435_761;

#[derive(Clone, Copy, PartialEq)]
pub enum Phase {
    Load,
    WarmUp,
    Timed,
    /// The output is digested. It depends on the state that all earlier rounds left.
    Check,
}

/// Takes a script as it is played.
pub trait Audience {
    /// Comes before each round of a whole script, and before its load.
    fn start_round(&mut self) -> Result<()> {
        Ok(())
    }

    fn chunk(&mut self, phase: Phase, steps: &[Step]) -> Result<()>;

    fn end_round(&mut self, _phase: Phase) -> Result<()> {
        Ok(())
    }
}

/// Waits for a line on the standard input, by which the driver interleaves the sides' rounds.
pub fn await_turn() -> Result<()> {
    match std::io::stdin().read_line(&mut String::new())? {
        0 => Err("the standard input ended before the script".into()),
        _ => Ok(()),
    }
}

/// The versions of a key's rows that have not been retracted.
#[derive(Clone, Copy)]
struct Versions {
    first: u32,
    count: u32,
}

pub struct Script {
    workload: Workload,
    rows: Rows,
    random: SmallRng,
    /// For each key; a join has those of its right side after those of its left.
    keys: Vec<Versions>,
    /// Rises by one with each row.
    time: i64,
}

impl Script {
    pub fn new(workload: Workload) -> Self {
        let sides = if workload.work == Work::Join { 2 } else { 1 };
        Self {
            workload,
            rows: Rows::new(workload),
            random: SmallRng::seed_from_u64(1),
            keys: vec![Versions { first: 0, count: 1 }; sides * workload.keys],
            time: 0,
        }
    }

    pub fn play(&mut self, audience: &mut impl Audience) -> Result<()> {
        audience.start_round()?;
        self.load(audience)?;
        let phases = [Phase::WarmUp; WARM_UP_ROUNDS].into_iter();
        for phase in phases.chain([Phase::Timed; TIMED_ROUNDS]).chain([Phase::Check]) {
            audience.start_round()?;
            self.round(phase, audience)?;
        }
        Ok(())
    }

    pub fn load(&mut self, audience: &mut impl Audience) -> Result<()> {
        let inputs = usize::from(self.workload.work == Work::TemporalJoin)..self.workload.inputs();
        for first in (0..self.workload.keys).step_by(BATCH_ROWS) {
            let keys = first..self.workload.keys.min(first + BATCH_ROWS);
            let changes: Vec<Change> = keys.map(|key| self.change(Insert, key, 0)).collect();
            let steps = inputs.clone().map(|input| self.rows.step(input, &changes));
            let mut steps = steps.collect::<Result<Vec<Step>>>()?;
            if self.workload.takes_watermarks() {
                steps.push(Step::Watermark(self.time));
            }
            audience.chunk(Phase::Load, &steps)?;
        }
        audience.end_round(Phase::Load)
    }

    pub fn round(&mut self, phase: Phase, audience: &mut impl Audience) -> Result<()> {
        let batches = match self.workload.mode {
            _ if self.workload.decodes() => 32,
            Mode::Spill { .. } => 64,
            _ => 256,
        };
        let cut = if phase == Phase::WarmUp { BATCH_ROWS } else { self.workload.batch_rows };
        let mut steps = Vec::new();
        for batch in 0..batches {
            let input = match self.workload.work {
                Work::TemporalJoin => usize::from(batch % BATCHES_PER_WATERMARK == 0),
                _ => batch % self.workload.inputs(),
            };
            let changes: Vec<Change> = (0..BATCH_ROWS).map(|_| self.next(input)).collect();
            for piece in changes.chunks(cut) {
                if steps.len() >= CHUNK_STEPS {
                    audience.chunk(phase, &steps)?;
                    steps.clear();
                }
                steps.push(self.rows.step(input, piece)?);
            }
            if self.workload.takes_watermarks() && (batch + 1) % BATCHES_PER_WATERMARK == 0 {
                steps.push(Step::Watermark(self.time));
            }
        }
        audience.chunk(phase, &steps)?;
        audience.end_round(phase)
    }

    fn next(&mut self, input: usize) -> Change {
        let key = self.key();
        match self.workload.work {
            Work::TemporalJoin if input == 0 => self.insert(key),
            Work::AppendAggregate
            | Work::Deduplicate
            | Work::AppendTopThree
            | Work::Window(_)
            | Work::IntervalJoin
            | Work::WindowJoin
            | Work::WindowTopThree
            | Work::Over => self.insert(key),
            Work::Normalize | Work::TemporalJoin | Work::Debezium | Work::DebeziumAvro => {
                self.upsert(key)
            }
            Work::Aggregate
            | Work::MinMax
            | Work::Materialize
            | Work::Join
            | Work::TopThree
            | Work::TiedTopThree => self.add_or_retract(input, key),
        }
    }

    /// Skewed keys follow Zipf's law: the chance of the nth is about proportional to 1/n.
    fn key(&mut self) -> usize {
        let keys = self.workload.keys;
        if self.workload.skewed {
            (keys as f64).powf(self.random.random()) as usize * SCATTER % keys
        } else {
            self.random.random_range(0..keys)
        }
    }

    fn change(&mut self, kind: RowKind, key: usize, version: u32) -> Change {
        self.time += 1;
        Change { kind, key: key as u32, version, time: self.time }
    }

    fn insert(&mut self, key: usize) -> Change {
        let version = self.random.random();
        self.change(Insert, key, version)
    }

    /// One row in ten is a delete.
    fn upsert(&mut self, key: usize) -> Change {
        let kind = if self.random.random_ratio(1, 10) { Delete } else { UpdateAfter };
        self.keys[key].first += 1;
        self.change(kind, key, self.keys[key].first)
    }

    /// A key has up to three rows, and now and then none. Its oldest or its newest is retracted.
    fn add_or_retract(&mut self, input: usize, key: usize) -> Change {
        let place = input * self.workload.keys + key;
        let Versions { first, count } = self.keys[place];
        let retract = self.random.random_ratio([0, 1, 5, 10][count as usize], 10);
        let (kind, version, versions) = match (retract, self.random.random()) {
            (true, true) => (UpdateBefore, first, Versions { first: first + 1, count: count - 1 }),
            (true, false) => (Delete, first + count - 1, Versions { first, count: count - 1 }),
            (false, update) => {
                let kind = if update { UpdateAfter } else { Insert };
                (kind, first + count, Versions { first, count: count + 1 })
            }
        };
        self.keys[place] = versions;
        self.change(kind, key, version)
    }
}
