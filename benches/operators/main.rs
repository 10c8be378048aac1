//! Measures the operators and the decoder on generated data. `benches/run` sets the
//! figures beside their peers'.

mod answer;
mod checkpoints;
mod fan_out;
mod feed;
mod measure;
mod messages;
mod meters;
mod rows;
mod scaling;
mod script;
mod soak;
mod specs;
mod subjects;
mod workload;

use std::io::{BufWriter, stdout};
use std::process::ExitCode;

use feed::Feed;
use measure::measure;
use script::Script;
use workload::Workload;

type Result<T> = std::result::Result<T, Box<dyn std::error::Error + Send + Sync>>;

const USAGE: &str = "usage: cargo bench --bench operators -- [--turns] COMMAND WORKLOAD...
  ours      time rowkind
  size      give the bytes of state after the load
  threads   time one partition, and two on two threads
  soak      watch memory through 100 million changes
  fan-out   watch memory while one push gives 40 million joined rows
  snapshot  time a snapshot, a restore and a copy of their bytes
  delta     time a snapshot, and a delta after 1% of the keys have changed
  feed      write the input for Flink, a round for each line on the standard input
  'growth of SHAPE'  time one size, and ten times that size; a shape is such as `many keys`
With --turns, ours waits for such a line too.
A workload is named as normalize/100k/uniform/bigint/narrow/1024. Each gives one line of JSON.";

fn run(command: &str, name: &str, in_turns: bool) -> Result<()> {
    let workload = Workload::parse(name)?;
    let figures = match command {
        "ours" => measure(workload, in_turns)?,
        "size" => checkpoints::size(workload)?,
        "threads" => scaling::threads(workload)?,
        "soak" => soak::soak(workload)?,
        "fan-out" => fan_out::fan_out(workload)?,
        "snapshot" => checkpoints::snapshot(workload)?,
        "delta" => checkpoints::delta(workload)?,
        "feed" => return Script::new(workload).play(&mut Feed(BufWriter::new(stdout().lock()))),
        _ => scaling::growth(workload, command.strip_prefix("growth of ").ok_or(USAGE)?)?,
    };
    println!("{figures}");
    Ok(())
}

fn main() -> ExitCode {
    // Cargo adds `--bench`.
    let (flags, arguments): (Vec<String>, Vec<String>) =
        std::env::args().skip(1).partition(|argument| argument.starts_with("--"));
    let in_turns = flags.iter().any(|flag| flag == "--turns");
    let result = match &arguments[..] {
        [command, names @ ..] if !names.is_empty() => {
            names.iter().try_for_each(|name| run(command, name, in_turns))
        }
        _ => Err(USAGE.into()),
    };
    result
        .inspect_err(|error| eprintln!("{error}"))
        .map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS)
}
