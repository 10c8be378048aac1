//! Between text and collections of text: `ARRAY_JOIN`, `SPLIT` and `STR_TO_MAP`.

use std::borrow::Cow;
use std::collections::HashMap;

use arrow_array::ArrayRef;
use arrow_schema::DataType;

use super::pool::{Contribution, Pool, Rows};
use crate::function::hash;
use crate::function::kernel::*;
use crate::function::optional::{Omitted, with_defaults};
use crate::function::pattern::{Compiled, JavaRegex, Question, slice};
use crate::function::string::check_size;

/// The elements of a column of arrays or maps.
pub(in crate::function) struct Texts {
    builder: <String as Output>::Builder,
    count: usize,
    bytes_of_row: usize,
}

impl Texts {
    fn new() -> Self {
        Self { builder: <&str>::builder(0), count: 0, bytes_of_row: 0 }
    }

    pub fn push(&mut self, text: Option<&str>) -> Result<()> {
        self.bytes_of_row += text.map_or(0, str::len);
        self.count += 1;
        check_size(self.bytes_of_row)?;
        Output::push(&mut self.builder, text)
    }

    fn end_row(&mut self) -> usize {
        self.bytes_of_row = 0;
        self.count
    }

    fn finish(self) -> Result<ArrayRef> {
        <&str>::finish(self.builder, &DataType::Utf8View)
    }
}

/// As [`Operands::map`], for an array of text. `fill` gives `false`, and adds nothing, for null.
pub(in crate::function) fn text_arrays<'a, T: Arguments<'a>>(
    operands: &Operands<'a>,
    mut fill: impl FnMut(T, &mut Texts) -> Result<bool>,
) -> Result<ArrayRef> {
    let (readers, mut texts) = (T::readers(operands)?, Texts::new());
    let rows = Rows::build(operands, |row| {
        let is_filled = T::read(&readers, row)?.map_or(Ok(false), |it| fill(it, &mut texts))?;
        Ok(is_filled.then(|| texts.end_row()))
    })?;
    rows.into_arrays(texts.finish()?, operands.result_type())
}

/// Skips nulls, unless a third operand stands for them.
pub(super) fn join(call: &mut Call) -> Result<Kernel> {
    call.arity(2..=3)?;
    kernel(|operands| {
        let pool = Pool::new(operands, [(0, Contribution::Elements)])?;
        let elements = Operand::column(pool.elements.clone());
        let (elements, separators) = (Reader::<&str>::new(&elements)?, operands.reader::<&str>(1)?);
        let stand_ins = (operands.len() == 3).then(|| operands.reader::<&str>(2)).transpose()?;
        operands.each_row(|row| {
            let stand_in = stand_ins.as_ref().map(|it| it.get(row)).transpose()?;
            let (Some(all), Some(separator), None | Some(Some(_))) =
                (pool.span(0, row), separators.get(row)?, stand_in)
            else {
                return Ok(None);
            };
            let (mut out, mut before) = (String::new(), "");
            for element in all {
                if let Some(text) = elements.get(element)?.or(stand_in.flatten()) {
                    out.extend([before, text]);
                    check_size(out.len())?;
                    before = separator;
                }
            }
            Ok(Some(out))
        })
    })
}

pub(super) fn split(_: &mut Call) -> Result<Kernel> {
    kernel(|operands| {
        text_arrays(operands, |(text, separator): (&str, &str), out| {
            if separator.is_empty() {
                // Flink gives each UTF-16 unit, and `?` for half a pair.
                for unit in text.encode_utf16() {
                    let character = char::from_u32(unit.into()).unwrap_or('?');
                    out.push(Some(character.encode_utf8(&mut [0; 4])))?;
                }
            } else if !text.is_empty() {
                text.split(separator).try_for_each(|part| out.push(Some(part)))?;
            }
            Ok(true)
        })
    })
}

/// Java's `String.split`, into at most `most` parts. It keeps the empty ones at the end.
fn split_at_matches<'a>(
    text: &'a str,
    regex: &JavaRegex,
    most: usize,
) -> Result<Vec<Cow<'a, str>>> {
    let (mut matches, mut parts, mut start) = (regex.matches(text, 0)?, Vec::new(), 0);
    while parts.len() + 1 < most
        && let Some(found) = matches.next()?
    {
        if found.whole.end > 0 {
            parts.push(slice(text, start..found.whole.start));
            start = found.whole.end;
        }
    }
    parts.push(slice(text, start..text.len()));
    Ok(parts)
}

/// In the order of a Java `HashMap` that was made for `expected` entries.
fn sort_as_hashed<V>(entries: &mut [(String, V)], expected: usize) {
    let buckets = if expected <= 2 { expected + 1 } else { (expected * 4).div_ceil(3) };
    entries.sort_by_cached_key(|(key, _)| {
        let hash = hash::of_text(key) as u32;
        (hash ^ hash >> 16) as usize % buckets.next_power_of_two()
    });
}

fn entries_of(
    text: &str,
    between: &JavaRegex,
    within: &JavaRegex,
) -> Result<Vec<(String, Option<String>)>> {
    let mut pairs = split_at_matches(text, between, usize::MAX)?;
    pairs.truncate(pairs.iter().rposition(|pair| !pair.is_empty()).map_or(0, |last| last + 1));
    let (mut entries, mut places) = (Vec::new(), HashMap::new());
    for pair in &pairs {
        let mut parts = split_at_matches(pair, within, 2)?.into_iter().map(String::from);
        let key = parts.next().unwrap_or_default();
        let place = *places.entry(key.clone()).or_insert(entries.len());
        if place == entries.len() {
            entries.push((key, None));
        }
        entries[place].1 = parts.next();
    }
    sort_as_hashed(&mut entries, pairs.len());
    Ok(entries)
}

/// Both delimiters are regular expressions.
pub(super) fn to_map(call: &mut Call) -> Result<Kernel> {
    let compile = |pattern: &str| Ok(JavaRegex::new(pattern, Question::Where)?);
    let (between, within) = (Compiled::new(call, 1, compile)?, Compiled::new(call, 2, compile)?);
    with_defaults(call, 1, &[Omitted::Text(","), Omitted::Text("=")], move |operands| {
        type Row<'a> = (&'a str, &'a str, &'a str);
        let (readers, mut keys, mut values) = (Row::readers(operands)?, Texts::new(), Texts::new());
        let rows = Rows::build(operands, |row| {
            let Some((text, first, second)) = Row::read(&readers, row)? else { return Ok(None) };
            if !text.is_empty() {
                let entries = |between: &_| within.with(second, |it| entries_of(text, between, it));
                for (key, value) in between.with(first, entries)? {
                    keys.push(Some(&key))?;
                    values.push(value.as_deref())?;
                }
            }
            values.end_row();
            Ok(Some(keys.end_row()))
        })?;
        rows.into_maps(keys.finish()?, values.finish()?, operands.result_type())
    })
}
