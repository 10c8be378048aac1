//! The jobs that were recorded on Flink 1.20 must give its tables. With `PLANS=folder`, they run from
//! the plans `JOB.json` that another Flink has compiled there.

use std::path::Path;
use std::{env, fs};

use rowkind::ChangelogBatch;
use serde_json::Value;

use crate::common::{entries, read_gzip, read_table, shared};
use crate::host;
use crate::support::Case;

pub fn case_of(folder: &Path) -> Case {
    let plan = match env::var_os("PLANS") {
        Some(plans) => {
            let name = Path::new(folder.file_name().unwrap()).with_extension("json");
            fs::read_to_string(Path::new(&plans).join(name)).unwrap()
        }
        None => read_gzip(&folder.join("plan.json.gz")),
    };
    let case: Value = serde_json::from_slice(&fs::read(folder.join("case.json")).unwrap()).unwrap();
    Case::of(&plan, case["options"].clone())
}

/// What is wrong with the job's tables.
fn play(folder: &Path) -> Option<String> {
    let job = case_of(folder).translate().unwrap();
    if !job.refusals.is_empty() {
        return Some(Vec::from_iter(job.refusals.iter().map(|it| it.reason.as_str())).join("; "));
    }
    let sinks = host::run(&job, &|name, _| {
        let table = read_table(&folder.join(format!("source.{name}.arrows")));
        let firsts = (0..table.num_rows()).step_by(100);
        let batches = firsts.map(|first| table.slice(first, 100.min(table.num_rows() - first)));
        batches.map(|batch| ChangelogBatch::from_merged(batch).unwrap()).collect()
    });
    let sinks = match sinks {
        Ok(sinks) => sinks,
        Err(error) => return Some(error.to_string()),
    };
    sinks.iter().find_map(|(name, rows)| {
        let table = read_table(&folder.join(format!("sink.{name}.arrows")));
        let mut flinks =
            Vec::from_iter((0..table.num_rows()).map(|row| host::row_text(&table, row)));
        flinks.sort();
        let first = rows.iter().zip(&flinks).find(|(ours, flinks)| ours != flinks);
        (rows != &flinks).then(|| format!("{} rows for {}: {first:?}", rows.len(), flinks.len()))
    })
}

/// tests/functions has the `expr_*` jobs.
#[test]
fn every_job_with_state_gives_flinks_tables() {
    let Some(root) = shared("flink/sql") else { return };
    let mut failures = Vec::new();
    for folder in entries(&root).iter().filter(|path| path.is_dir()) {
        let name = folder.file_name().unwrap().to_str().unwrap();
        if !name.starts_with("expr_") {
            failures.extend(play(folder).map(|fault| format!("{name}: {fault}")));
        }
    }
    let expected = "pattern_price_dips: MATCH_RECOGNIZE is not supported";
    assert!(failures == [expected], "{}", failures.join("\n"));
}
