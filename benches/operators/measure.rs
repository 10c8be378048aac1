//! Times our side over a workload's script.

use serde_json::{Value, json};

use crate::Result;
use crate::answer::Answer;
use crate::meters::{allocated_bytes, cpu_nanos};
use crate::rows::Step;
use crate::script::{Audience, Phase, Script, await_turn};
use crate::subjects::{Subject, ours};
use crate::workload::Workload;

struct Measurement {
    subject: Box<dyn Subject>,
    in_turns: bool,
    answer: Answer,
    rows_out: usize,
    round_rows: usize,
    round_nanos: f64,
    nanos_per_row: Vec<f64>,
    bytes_before: usize,
    state_bytes: usize,
}

/// With `in_turns`, each round waits for its turn, and an empty line says that it is over.
pub fn measure(workload: Workload, in_turns: bool) -> Result<Value> {
    let subject = ours(&workload)?;
    let mut script = Script::new(workload);
    let mut seen = Measurement {
        subject,
        in_turns,
        answer: Answer::new(workload.ordered()),
        rows_out: 0,
        round_rows: 0,
        round_nanos: 0.0,
        nanos_per_row: Vec::new(),
        bytes_before: allocated_bytes()?,
        state_bytes: 0,
    };
    script.play(&mut seen)?;
    Ok(json!({
        "ns": seen.nanos_per_row,
        "bytes_per_key": seen.state_bytes as f64 / workload.keys as f64,
        "answer": format!("{} rows, {:x}", seen.rows_out, seen.answer.digest),
        "net_change": format!("{:x}", seen.answer.net_change),
    }))
}

impl Audience for Measurement {
    fn start_round(&mut self) -> Result<()> {
        if self.in_turns { await_turn() } else { Ok(()) }
    }

    fn chunk(&mut self, phase: Phase, steps: &[Step]) -> Result<()> {
        let start = cpu_nanos();
        for step in steps {
            let answer = (phase == Phase::Check).then_some(&mut self.answer);
            self.rows_out += self.subject.take(step, answer)?;
        }
        self.round_nanos += cpu_nanos() - start;
        self.round_rows += steps.iter().map(Step::rows).sum::<usize>();
        Ok(())
    }

    fn end_round(&mut self, phase: Phase) -> Result<()> {
        if phase == Phase::Load {
            let allocated = allocated_bytes()?.saturating_sub(self.bytes_before);
            self.state_bytes = allocated.max(self.subject.reported_bytes());
        } else if phase == Phase::Timed {
            let nanos = self.round_nanos / self.round_rows as f64;
            self.nanos_per_row.push((nanos * 1000.0).round() / 1000.0);
        }
        (self.round_rows, self.round_nanos) = (0, 0.0);
        if self.in_turns {
            println!();
        }
        Ok(())
    }
}
