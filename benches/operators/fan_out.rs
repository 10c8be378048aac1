//! Whether memory stays small when a call's output is far larger than its input.

use rowkind::RowKind;
use serde_json::{Value, json};

use crate::Result;
use crate::meters::peak_resident_bytes;
use crate::rows::Change;
use crate::subjects::Host;
use crate::workload::Workload;

const STORED_ROWS: u32 = 40_000;
const PUSHED_ROWS: u32 = 1_000;

/// The process's greatest resident set, when one push joins 1,000 rows to 40,000.
pub fn fan_out(workload: Workload) -> Result<Value> {
    let mut host = Host::new(&workload)?;
    let under_one_key = |version| Change { kind: RowKind::Insert, key: 0, version, time: 0 };
    host.push(1, 0..STORED_ROWS, under_one_key)?;
    let rows = host.push(0, 0..PUSHED_ROWS, under_one_key)?;
    let expected = (STORED_ROWS * PUSHED_ROWS) as usize;
    if rows != expected {
        return Err(format!("{rows} rows came out, not {expected}").into());
    }
    Ok(json!({"peak_bytes": peak_resident_bytes()?}))
}
