//! A hopping window of many slices gives the results of its rows, mostly without a pass over all its slices.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use arrow_array::{
    ArrayRef, Decimal128Array, Float32Array, Float64Array, Int64Array, RecordBatch, StringArray,
};
use rand::rngs::SmallRng;
use rand::{Rng, SeedableRng};
use rowkind::RowKind::{self, Delete, Insert};
use rowkind::StreamRecord;
use rowkind::operator::Operator;
use serde_json::{Value, json};

use crate::harness::{counter, feed, operator, pull_changes, record_of, schema, with};
use crate::meters::MIB;

/// A key, a time and a number.
type Row = [i64; 3];

/// Quarters, whose sums are exact, but for a few tenths and NaNs.
fn double(number: i64) -> f64 {
    match number {
        1_000 => 0.1,
        1_001 => f64::NAN,
        _ => number as f64 / 4.0,
    }
}

/// Each column but the first two shows the number. `s` has `width` digits.
fn record(kind: RowKind, rows: &[Row], width: usize) -> StreamRecord {
    let column = |at: usize| rows.iter().map(move |row| row[at]);
    let mut arrays = Vec::from_iter(
        (0..3).map(|at| Arc::new(Int64Array::from_iter_values(column(at))) as ArrayRef),
    );
    let decimals = Decimal128Array::from_iter_values(column(2).map(i128::from));
    arrays.extend([
        Arc::new(Float64Array::from_iter_values(column(2).map(double))) as ArrayRef,
        Arc::new(Float32Array::from_iter_values(column(2).map(|it| it as f32 * 1_001.0))),
        Arc::new(decimals.with_precision_and_scale(38, 0).unwrap()),
        Arc::new(StringArray::from_iter_values(column(2).map(|it| format!("{it:0width$}")))),
    ]);
    let columns = "k bigint, t bigint, v bigint, d double, f Float32, m Decimal128(38;0), s string";
    record_of(RecordBatch::try_new(schema(columns), arrays).unwrap(), vec![kind; rows.len()])
}

/// Calls from such as `SUM v, COUNT distinct s`.
fn hop(size: i64, changelog: &str, calls: &str) -> Value {
    let call = |call: &str| {
        let words = Vec::from_iter(call.split_whitespace());
        json!({"function": words[0], "column": words.last(), "distinct": words.len() == 3})
    };
    json!({"operator": "window_aggregate", "key_columns": ["k"], "time_column": "t", "input_changelog": changelog,
        "window": {"type": "hop", "size_ms": size, "slide_ms": 1}, "aggregates": Vec::from_iter(calls.split(',').map(call))})
}

fn new(spec: &Value) -> Operator {
    operator(spec, &[record(Insert, &[], 1).value().schema()])
}

const CALLS: &str = "COUNT v, SUM v, SUM m, MAX v, MIN s, COUNT distinct s, SUM distinct v, FIRST_VALUE v, LAST_VALUE v";
const OF_FLOATS: &str = "SUM d, SUM f, MAX d";

/// The results of [`CALLS`] and [`OF_FLOATS`]. A slice has each number with its place in the order of arrival.
fn results(slices: &[&Vec<(usize, i64)>]) -> Vec<String> {
    let all = || slices.iter().copied().flatten();
    let (numbers, sum) = (BTreeSet::from_iter(all().map(|it| it.1)), all().map(|it| it.1).sum());
    let [first, last] = [all().min(), all().max()].map(|it| it.unwrap().1);
    let (least, greatest) = (*numbers.first().unwrap(), *numbers.last().unwrap());
    let integers = [
        all().count() as i64,
        sum,
        sum,
        greatest,
        least,
        numbers.len() as i64,
        numbers.iter().sum(),
        first,
        last,
    ];
    let mut results = Vec::from(integers.map(|it| it.to_string()));
    results[4] = format!("{least:04}");
    // Flink folds each slice in the order of arrival, and then the slices from the newest on.
    let fold = |value: fn(i64) -> f64, fold: fn(f64, f64) -> f64| {
        let of_slices =
            slices.iter().rev().filter_map(|it| it.iter().map(|it| value(it.1)).reduce(fold));
        of_slices.reduce(fold).unwrap()
    };
    let single = fold(|it| (it as f32 * 1_001.0).into(), |a, b| (a as f32 + b as f32).into());
    let greatest = fold(double, |a, b| if b > a { b } else { a });
    results.extend([
        format!("{:?}", fold(double, |a, b| a + b)),
        format!("{:?}", single as f32),
        format!("{greatest:?}"),
    ]);
    results
}

#[test]
fn it_gives_the_results_of_its_rows_whatever_comes_late() {
    const SIZE: i64 = 1_100;
    for (changelog, calls) in
        [("append", format!("{CALLS}, {OF_FLOATS}")), ("retract", CALLS.into())]
    {
        let (mut windows, mut random) =
            (new(&hop(SIZE, changelog, &calls)), SmallRng::seed_from_u64(1));
        let (mut slices, mut arrivals) = (BTreeMap::<_, Vec<(usize, i64)>>::new(), 0..);
        for start in (-750..1_000).step_by(250) {
            // Most rows are for slices that are over. One key has few slices at times.
            let mut row = || {
                let key = i64::from(random.random_ratio(1, 6));
                [key, start + random.random_range(-500..250), random.random_range(0..300)]
            };
            let mut added = Vec::from_iter(std::iter::repeat_with(&mut row).take(200));
            added.extend(
                [[0, start, 1_000], [1, start, 1_001]].into_iter().filter(|_| start == -750),
            );
            for (&[key, time, number], arrival) in added.iter().zip(&mut arrivals) {
                slices.entry([key, time]).or_default().push((arrival, number));
            }
            feed(&mut windows, 0, &record(Insert, &added, 4));
            let open =
                slices.iter_mut().filter(|(it, slice)| it[1] > start - 600 && !slice.is_empty());
            let gone = open.filter(|_| changelog == "retract" && random.random_ratio(1, 8));
            let gone =
                Vec::from_iter(gone.map(|(&[key, time], slice)| [key, time, slice.remove(0).1]));
            feed(&mut windows, 0, &record(Delete, &gone, 4));

            windows.push_watermark(0, start + 249).unwrap();
            let output = pull_changes(&mut windows);
            for key in ["0", "1"] {
                let rows = output.iter().rev().filter(|(_, row)| row[0] == key);
                for ((_, row), end) in rows.zip((start + 1..=start + 250).rev()).step_by(23) {
                    let key = key.parse().unwrap();
                    let of_window = slices.range([key, end - SIZE]..[key, end]).map(|it| it.1);
                    let (row, expected) =
                        (&row[1..row.len() - 2], results(&Vec::from_iter(of_window)));
                    assert_eq!(row, &expected[..row.len()], "{changelog}: key {key} at {end}");
                }
            }
            assert!(output.len() >= 250);
        }
    }
}

/// A call that passes over each slice leaves most windows to `pull`.
#[test]
fn only_a_sum_that_may_be_rounded_passes_over_each_slice() {
    let windows_at_once = |changelog, calls, first| {
        let mut windows = new(&hop(20_000, changelog, calls));
        let rows = Vec::from_iter(
            (0..4_000).map(|time| [1, time, if time == 0 { first } else { time % 999 }]),
        );
        feed(&mut windows, 0, &record(Insert, &rows, 1));
        windows.push_watermark(0, 499).unwrap();
        let at_once = counter(&windows, "rows_out_insert");
        assert_eq!(pull_changes(&mut windows).len(), 500);
        at_once
    };
    assert_eq!(
        windows_at_once("append", "SUM m, SUM d, AVG f, MAX d, MAX s, COUNT distinct v", 1),
        500
    );
    assert_eq!(windows_at_once("retract", "MAX v, MIN s, SUM distinct v, LAST_VALUE v", 1), 500);
    assert!(windows_at_once("append", "SUM d", 1_000) < 200);
}

#[test]
fn large_totals_count_as_memory_and_give_way() {
    let (spec, values) = (hop(400, "append", "COUNT distinct s"), 1_200);
    let rows = Vec::from_iter((0..values).map(|number| [1, number / 6, number]));
    let count_at = |windows: &mut Operator, time| {
        windows.push_watermark(0, time).unwrap();
        pull_changes(windows).last().unwrap().1[1].parse::<i64>().unwrap()
    };
    let mut unlimited = new(&spec);
    feed(&mut unlimited, 0, &record(Insert, &rows, 10_000));
    let state = unlimited.memory_bytes();
    assert_eq!(count_at(&mut unlimited, 200), values);
    assert!(unlimited.memory_bytes() > state + 3 * MIB);
    assert!(unlimited.reclaim(1).unwrap() > 3 * MIB);
    assert_eq!(count_at(&mut unlimited, 400), values - 6);

    for room in [MIB, 6 * MIB] {
        let mut limited = new(&with(&spec, "memory_limit_bytes", state + room));
        rows.chunks(10).for_each(|rows| _ = feed(&mut limited, 0, &record(Insert, rows, 10_000)));
        assert_eq!(count_at(&mut limited, 200), values);
        assert!(limited.memory_bytes() <= state + room);
        let more =
            Vec::from_iter((0..(room / 15_000) as i64).map(|number| [1, 201, values + number]));
        feed(&mut limited, 0, &record(Insert, &more, 10_000));
        assert_eq!(count_at(&mut limited, 201), values + more.len() as i64);
    }
}
