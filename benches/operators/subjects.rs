//! Our side of each workload.

use std::hint::black_box;
use std::ops::Range;

use arrow_array::cast::AsArray;
use rowkind::StreamElement;
use rowkind::cdc::Decoder;
use rowkind::operator::Operator;

use crate::Result;
use crate::answer::Answer;
use crate::messages;
use crate::rows::{Change, Rows, Step};
use crate::script::{Audience, BATCH_ROWS, Phase};
use crate::specs::spec;
use crate::workload::{Mode, Work, Workload};

/// What is measured.
pub trait Subject {
    /// Takes a step, and returns how many rows came out. They go to `answer`, or are discarded.
    fn take(&mut self, step: &Step, answer: Option<&mut Answer>) -> Result<usize>;

    /// The bytes of state that the subject itself reports.
    fn reported_bytes(&self) -> usize {
        0
    }
}

pub fn ours(workload: &Workload) -> Result<Box<dyn Subject>> {
    Ok(match workload.work {
        Work::Debezium | Work::DebeziumAvro => Box::new(messages::decoder(workload)?),
        _ => Box::new(Host::new(workload)?),
    })
}

/// An operator, driven as a host engine would.
pub struct Host {
    pub operator: Operator,
    workload: Workload,
    /// The processing time, if the operator needs it. It rises by 1 ms with each step.
    clock: Option<i64>,
}

impl Host {
    pub fn new(workload: &Workload) -> Result<Self> {
        Ok(Self {
            operator: Operator::new(&spec(workload), &workload.schemas())?,
            workload: *workload,
            clock: (workload.mode == Mode::Ttl).then_some(0),
        })
    }

    /// Pushes a change for each number, in batches, and returns how many rows came out.
    pub fn push(
        &mut self,
        input: usize,
        numbers: Range<u32>,
        change: impl Fn(u32) -> Change,
    ) -> Result<usize> {
        let rows = Rows::new(self.workload);
        let batch = |first: u32| {
            let changes: Vec<Change> = (first..numbers.end).take(BATCH_ROWS).map(&change).collect();
            self.take(&rows.step(input, &changes)?, None)
        };
        numbers.clone().step_by(BATCH_ROWS).map(batch).sum()
    }
}

impl Audience for Host {
    fn chunk(&mut self, _: Phase, steps: &[Step]) -> Result<()> {
        steps.iter().try_for_each(|step| self.take(step, None).map(drop))
    }
}

impl Subject for Host {
    fn take(&mut self, step: &Step, mut answer: Option<&mut Answer>) -> Result<usize> {
        let operator = &mut self.operator;
        if let Some(now) = &mut self.clock {
            *now += 1;
            operator.set_time(*now)?;
        }
        match step {
            Step::Record { input, record } => operator.push(*input, record)?,
            Step::Watermark(time) => {
                (0..self.workload.inputs())
                    .try_for_each(|input| operator.push_watermark(input, *time))?;
            }
        }
        let mut rows = 0;
        while let Some(element) = black_box(operator.pull()?) {
            if let StreamElement::Record(record) = element {
                rows += record.num_rows();
                if let Some(answer) = &mut answer {
                    answer.add_record(&record);
                }
            }
        }
        Ok(rows)
    }

    fn reported_bytes(&self) -> usize {
        self.operator.memory_bytes()
    }
}

impl Subject for Decoder {
    fn take(&mut self, step: &Step, answer: Option<&mut Answer>) -> Result<usize> {
        let Step::Record { record, .. } = step else { return Ok(0) };
        for message in record.value().column(0).as_binary::<i32>().iter().flatten() {
            self.push(&[], message)?;
        }
        let decoded = black_box(self.flush()?);
        if let Some(answer) = answer {
            answer.add_record(&decoded);
        }
        Ok(decoded.num_rows())
    }
}
