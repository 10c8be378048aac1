//! Plays each expression of the `expr_*` jobs by itself. `JOB=expr_like` plays only that job.

use std::fs::File;
use std::path::Path;

use arrow_array::{Array, RecordBatch};
use rowkind::function::{Evaluator, Expression, HostFunctions, Settings};
use serde_json::Value;

use crate::common::{Encoding, entries, read_gzip, read_table, shared};
use crate::support::{are_close, show, shown};

#[test]
fn each_expression_gives_flinks_values() {
    let Some(folder) = shared("flink/sql") else { return };
    let only = std::env::var("JOB").ok();
    let (mut faults, mut played) = (Vec::new(), 0);
    for path in entries(&folder) {
        let name = path.file_name().unwrap().to_str().unwrap();
        if name.starts_with("expr_") && only.as_ref().is_none_or(|it| name.contains(it)) {
            let job = Job::read(name, &path);
            faults.extend(job.play());
            played += 1;
        }
    }
    assert!(played > 0, "no job has this name");
    assert!(faults.is_empty(), "{} faults:\n{}", faults.len(), faults.join("\n"));
}

struct Job<'a> {
    name: &'a str,
    case: Value,
    /// One for each column of the sink, of which the first is the row's id.
    projections: Vec<Expression>,
    source: RecordBatch,
    sink: RecordBatch,
    failing: Option<RecordBatch>,
}

impl<'a> Job<'a> {
    fn read(name: &'a str, folder: &Path) -> Self {
        let plan: Value = serde_json::from_str(&read_gzip(&folder.join("plan.json.gz"))).unwrap();
        let calc = &plan["nodes"][1];
        assert!(calc["condition"].is_null(), "{name} has a filter");
        let failing = folder.join("failing.arrows");
        Self {
            name,
            case: serde_json::from_reader(File::open(folder.join("case.json")).unwrap()).unwrap(),
            projections: serde_json::from_value(calc["projection"].clone()).unwrap(),
            source: read_table(&folder.join("source.samples.arrows")),
            sink: read_table(&folder.join("sink.results.arrows")),
            failing: failing.exists().then(|| read_table(&failing)),
        }
    }

    fn play(&self) -> Vec<String> {
        let options = &self.case["options"];
        let settings = Settings {
            time_zone: options["table.local-time-zone"].as_str().unwrap().into(),
            legacy_cast: options["table.exec.legacy-cast-behaviour"] == "ENABLED",
        };
        let names: Vec<_> =
            self.source.schema().fields().iter().map(|it| it.name().clone()).collect();
        let (mut faults, mut evaluators) = (Vec::new(), Vec::new());
        for (expression, field) in self.projections.iter().zip(self.sink.schema().fields()) {
            let found = match Evaluator::new(expression, &settings, &HostFunctions::default()) {
                Ok(evaluator) => {
                    let found = self.compare(&evaluator, field.name());
                    evaluators.push(evaluator);
                    found
                }
                Err(refusals) => refusals.0,
            };
            if !found.is_empty() {
                let (sql, found) = (expression.sql(&names), found.join("\n    "));
                faults.push(format!("{} {}: {sql}\n    {found}", self.name, field.name()));
            }
        }
        for row in
            self.failing.iter().flat_map(|all| (0..all.num_rows()).map(|it| all.slice(it, 1)))
        {
            let fails = |it: &Evaluator| {
                it.evaluate(row.columns(), 1, 0).is_err_and(|it| it.row() == Some(0))
            };
            if !evaluators.iter().any(fails) {
                let values: Vec<_> = row.columns().iter().map(|it| show(it, 0)).collect();
                faults.push(format!("{}: Flink fails on {values:?}", self.name));
            }
        }
        faults
    }

    /// The differences from Flink, in the first encoding that has any.
    fn compare(&self, evaluator: &Evaluator, column: &str) -> Vec<String> {
        let expected = self.sink.column_by_name(column).unwrap();
        let ulps = self.case["sinks"]["results"]["ulps"][column].as_u64().unwrap_or(0);
        let (ids, sink_ids) = (shown(self.source.column(0)), shown(self.sink.column(0)));
        assert_eq!(ids.len(), sink_ids.len());
        let differences = |source: &RecordBatch, first: usize| {
            let actual = match evaluator.evaluate(source.columns(), source.num_rows(), 0) {
                Ok(actual) => actual,
                Err(error) => return vec![format!("fails: {error}")],
            };
            actual.to_data().validate_full().unwrap();
            assert_eq!(actual.len(), source.num_rows());
            if plain(actual.data_type()) != plain(expected.data_type()) {
                return vec![format!("gives {}, not {}", actual.data_type(), expected.data_type())];
            }
            let difference = |row| {
                let at = sink_ids.iter().position(|id| *id == ids[first + row]).unwrap();
                let (actual, expected) = (show(&actual, row), show(expected, at));
                let inputs = self.source.columns().iter().map(|it| show(it, first + row));
                (!are_close(&actual, &expected, ulps)).then(|| {
                    format!(
                        "{actual}, not {expected}, for {}",
                        inputs.collect::<Vec<_>>().join(" | ")
                    )
                })
            };
            (0..source.num_rows()).filter_map(difference).take(6).collect()
        };
        let whole = Encoding::ALL.into_iter().map(|it| differences(&it.batch(&self.source), 0));
        let singly = (0..ids.len()).map(|row| differences(&self.source.slice(row, 1), row));
        whole.chain(singly).find(|it| !it.is_empty()).unwrap_or_default()
    }
}

fn plain(data_type: &arrow_schema::DataType) -> String {
    use arrow_schema::DataType::*;
    match data_type {
        Utf8View => "Utf8".into(),
        BinaryView => "Binary".into(),
        List(inner) | Map(inner, _) => format!("[{}]", plain(inner.data_type())),
        Struct(fields) => fields.iter().map(|it| plain(it.data_type()) + ",").collect(),
        other => other.to_string(),
    }
}
