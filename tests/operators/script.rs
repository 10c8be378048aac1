//! Runs the examples of the manual, and tests that are written in the same way: a spec, the
//! columns of each input, then one call a line with `=>` and all that comes of it.

use std::path::Path;

use rowkind::operator::Operator;
use rowkind::{StreamElement, WatermarkStatus};

use crate::common::entries;
use crate::harness::{change, changes_of, record, schema, show};

/// Returns the operator as the script leaves it.
#[track_caller]
pub fn run(script: &str) -> Operator {
    let (spec, rest) =
        script.split_at(script[..script.find("=>").unwrap()].rfind('}').unwrap() + 1);
    let lines = rest.lines().map(str::trim).filter(|line| !line.is_empty());
    let (calls, inputs): (Vec<_>, Vec<_>) = lines.partition(|line| line.contains("=>"));
    let inputs: Vec<_> =
        inputs.iter().map(|line| schema(line.split_once(':').unwrap().1)).collect();
    let mut operator = Operator::new(spec, &inputs).unwrap();
    assert!(!calls.is_empty());
    for line in calls {
        let (call, expected) = line.split_once("=>").unwrap();
        let (input, call) = match call.split_once(' ') {
            Some(("left", call)) => (0, call),
            Some(("right", call)) => (1, call),
            _ => (0, call),
        };
        let result = match call.split_whitespace().collect::<Vec<_>>()[..] {
            ["watermark", time] => operator.push_watermark(input, time.parse().unwrap()),
            [status @ ("idle" | "active")] => operator.push_status(input, status == "idle"),
            ["clock", time] => operator.set_time(time.parse().unwrap()),
            ["finish"] => operator.finish(input),
            ["restart"] => {
                let snapshot = operator.snapshot(0, 127).unwrap();
                operator = Operator::new(spec, &inputs).unwrap();
                operator.restore(0, 127, &snapshot)
            }
            _ => {
                let changes: Vec<_> = call.split(',').map(change).collect();
                operator.push(input, &record(&inputs[input], &changes))
            }
        };
        let output: Vec<_> =
            std::iter::from_fn(|| operator.pull().unwrap()).flat_map(describe).collect();
        match (result, expected.trim().strip_prefix("error: ")) {
            (Err(error), Some(cause)) => {
                assert!(error.message().contains(cause), "{line}: {error}");
                assert_eq!(output, [""; 0], "{line}");
            }
            (result, _) => {
                result.unwrap_or_else(|error| panic!("{line}: {error}"));
                assert_eq!(output.join(", "), expected.trim(), "{line}");
            }
        }
    }
    operator
}

pub fn describe(element: StreamElement) -> Vec<String> {
    match element {
        StreamElement::Record(record) => {
            let prefix = record.key().map(|key| format!("{key}> ")).unwrap_or_default();
            changes_of(&record).iter().map(|change| format!("{prefix}{}", show(change))).collect()
        }
        StreamElement::Watermark(watermark) if watermark.0 == i64::MAX => {
            vec!["watermark max".into()]
        }
        StreamElement::Watermark(watermark) => vec![format!("watermark {}", watermark.0)],
        StreamElement::WatermarkStatus(WatermarkStatus::Idle) => vec!["idle".into()],
        StreamElement::WatermarkStatus(WatermarkStatus::Active) => vec!["active".into()],
    }
}

#[test]
fn the_examples_in_the_docs_hold() {
    let docs = Path::new(env!("CARGO_MANIFEST_DIR")).join("docs");
    let pages = entries(&docs.join("operators")).into_iter().chain([docs.join("operators.md")]);
    let mut examples = 0;
    for page in pages {
        for block in std::fs::read_to_string(&page).unwrap().split("```text\n").skip(1) {
            println!("{}", page.display());
            run(block.split_once("```").unwrap().0);
            examples += 1;
        }
    }
    assert!(examples >= 7);
}
