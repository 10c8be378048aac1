//! The size of an operator's state, and what it costs to save and to restore.

use std::hint::black_box;

use rowkind::RowKind;
use rowkind::operator::Checkpoint;
use serde_json::{Value, json};

use crate::Result;
use crate::answer::Answer;
use crate::meters::timed;
use crate::rows::{Change, Rows};
use crate::script::{BATCH_ROWS, Script};
use crate::subjects::{Host, Subject};
use crate::workload::Workload;

const LAST_KEY_GROUP: i32 = 127;
const ROUNDS: u32 = 3;
/// Of so many keys, one changes between two checkpoints.
const KEYS_PER_CHANGE: u32 = 100;

fn loaded(workload: Workload) -> Result<Host> {
    let mut host = Host::new(&workload)?;
    Script::new(workload).load(&mut host)?;
    Ok(host)
}

pub fn size(workload: Workload) -> Result<Value> {
    Ok(json!({"bytes": loaded(workload)?.reported_bytes()}))
}

/// The nanoseconds of a snapshot, of its restore, and of a copy into memory that is mapped already.
pub fn snapshot(workload: Workload) -> Result<Value> {
    let mut host = loaded(workload)?;
    let mut rounds = Vec::new();
    for round in 1..=ROUNDS {
        let (bytes, snapshot_nanos) = timed(|| Ok(host.operator.snapshot(0, LAST_KEY_GROUP)?))?;
        let mut copy = black_box(vec![1; bytes.len()]);
        let ((), copy_nanos) = timed(|| {
            black_box(&mut copy).copy_from_slice(&bytes);
            Ok(())
        })?;
        drop(copy);
        let mut restored = Host::new(&workload)?;
        let ((), restore_nanos) = timed(|| restore(&mut restored, [&bytes]))?;
        expect_same_state(workload, round, [&mut host, &mut restored])?;
        rounds.push(json!({
            "bytes": bytes.len(),
            "snapshot_ns": snapshot_nanos, "restore_ns": restore_nanos, "copy_ns": copy_nanos,
        }));
    }
    Ok(json!({"rounds": rounds}))
}

/// The bytes of a delta and the nanoseconds for which it holds the operator, beside a snapshot's.
pub fn delta(workload: Workload) -> Result<Value> {
    let mut host = loaded(workload)?;
    let mut chain = chunks(host.operator.checkpoint(0, Checkpoint::DELTA)?)?;
    host.operator.confirm(0)?;
    let mut rounds = Vec::new();
    for round in 1..=ROUNDS {
        let changed = 0..workload.keys as u32 / KEYS_PER_CHANGE;
        host.push(0, changed, |number| update(round, number))?;
        let id = round.into();
        let (delta, delta_nanos) =
            timed(|| Ok(host.operator.checkpoint(id, Checkpoint::DELTA)?))?;
        let delta = chunks(delta)?;
        let ((), confirm_nanos) = timed(|| Ok(host.operator.confirm(id)?))?;
        let (whole, whole_nanos) = timed(|| Ok(host.operator.snapshot(0, LAST_KEY_GROUP)?))?;
        rounds.push(json!({
            "delta_bytes": delta.iter().map(Vec::len).sum::<usize>(), "whole_bytes": whole.len(),
            "delta_pause": delta_nanos + confirm_nanos, "whole_pause": whole_nanos,
        }));
        chain.extend(delta);
    }
    let mut restored = Host::new(&workload)?;
    restore(&mut restored, &chain)?;
    expect_same_state(workload, ROUNDS, [&mut host, &mut restored])?;
    Ok(json!({"rounds": rounds}))
}

/// Each round changes other keys, which lie evenly among the rest.
fn update(round: u32, number: u32) -> Change {
    let key = number * KEYS_PER_CHANGE + round;
    Change { kind: RowKind::UpdateAfter, key, version: round, time: 0 }
}

fn chunks(mut checkpoint: Checkpoint) -> Result<Vec<Vec<u8>>> {
    let mut chunks = Vec::new();
    while let Some(chunk) = checkpoint.next_chunk()? {
        chunks.push(chunk.bytes);
    }
    Ok(chunks)
}

fn restore<'a>(host: &mut Host, pieces: impl IntoIterator<Item = &'a Vec<u8>>) -> Result<()> {
    pieces.into_iter().try_for_each(|piece| host.operator.restore(0, LAST_KEY_GROUP, piece))?;
    Ok(host.operator.finish_restore()?)
}

/// Both must hold as many keys, and answer alike when some keys of a round change again.
fn expect_same_state(workload: Workload, round: u32, hosts: [&mut Host; 2]) -> Result<()> {
    let again = |number| Change { version: u32::MAX, ..update(round, number) };
    let count = (BATCH_ROWS as u32).min(workload.keys as u32 / KEYS_PER_CHANGE);
    let step = Rows::new(workload).step(0, &(0..count).map(again).collect::<Vec<_>>())?;
    let [saved, restored] = hosts.map(|host| -> Result<_> {
        let mut answer = Answer::new(true);
        host.take(&step, Some(&mut answer))?;
        let keys = host.operator.counters().into_iter().find(|&(name, _)| name == "keys");
        Ok((answer.digest, keys.ok_or("the operator does not count its keys")?))
    });
    if saved? == restored? { Ok(()) } else { Err("the restored state differs".into()) }
}
