//! The calls that make one value of all values of a group: COLLECT from a bag, and SINGLE_VALUE, ARRAY_AGG,
//! JSON_ARRAYAGG and JSON_OBJECTAGG from a sequence. As in LISTAGG, the values live as long as their group.

use super::accumulator::Accumulator;
use super::call_spec::{CallSpec, Function};
use super::json::{JsonType, in_utf16_order, text};
use super::shortcuts::Shortcut;
use super::unique::{null_key, repeated};
use crate::error::{Error, Result};
use crate::operator::output::{Output, Source};
use crate::state::group::{Bag, Found, Group, GroupFormat, GroupRef, Operand, Sequence};
use crate::state::{ListState, ListValue, OwnedRow, Row, RowLayout, StateFormat};

/// The most bytes in a JSON text.
const MAX_JSON_BYTES: usize = (1 << 30) - 8;

/// Declares the state of such a call, and makes its accumulator.
pub(super) fn declare(
    (groups, state): (&mut GroupFormat, &mut StateFormat),
    call: &CallSpec,
    operand: &Operand,
    is_append_only: bool,
    source: Source,
) -> Box<dyn Accumulator> {
    let (function, operand, name) = (call.function, operand.clone(), call.name());
    if function == Function::Collect {
        let most = if call.distinct { 1 } else { i32::MAX };
        let bag = groups.lasting_bag(state, name, &operand);
        return Box::new(Collect { bag, most, operand, source });
    }
    let found = match function {
        Function::SingleValue => Found::First,
        Function::JsonObjectagg => Found::ByFirstColumn,
        _ if call.distinct => Found::Once,
        _ if is_append_only => Found::Never,
        _ => Found::ByFirstColumn,
    };
    let values = groups.sequence_found(state, name, &operand, found);
    let last = operand.values.layout().fields().last();
    let json = match last.and_then(|it| JsonType::of(it.data_type())).unwrap_or(JsonType::String) {
        JsonType::String if call.format_json => JsonType::Formatted,
        json => json,
    };
    Box::new(Listed { function, values, operand, json, source })
}

struct Collect {
    bag: Bag,
    /// The greatest count that it gives.
    most: i32,
    operand: Operand,
    source: Source,
}

impl Collect {
    fn add(&self, group: &mut Group, value: Row, copies: i64) -> bool {
        let value = self.operand.order.canonical_nan(value).unwrap_or(value);
        let (old, new) = self.bag.add(group, value, copies);
        self.shown(old) != self.shown(new)
    }

    fn shown(&self, copies: i64) -> i32 {
        copies.clamp(0, self.most.into()) as i32
    }
}

impl Accumulator for Collect {
    fn accumulate(&self, group: &mut Group, value: Row) -> bool {
        self.add(group, value, 1)
    }

    fn retract(&self, group: &mut Group, value: Row) -> bool {
        self.add(group, value, -1)
    }

    fn add_copies(&self, group: &mut Group, value: Row, copies: i64) -> bool {
        self.add(group, value, copies)
    }

    fn merge(&self, group: &mut Group, other: GroupRef) {
        self.slide(group, other, 1);
    }

    fn shortcut(&self) -> Shortcut {
        Shortcut::Sliding
    }

    fn slide(&self, total: &mut Group, slice: GroupRef, sign: i64) {
        for (value, copies) in self.bag.iter(slice) {
            self.add(total, value, copies.wrapping_mul(sign));
        }
    }

    fn clear(&self, group: &mut Group) {
        self.bag.clear(group);
    }

    fn result(&self, group: GroupRef, out: &mut Output) -> Result<()> {
        let mut map = ListValue::new(self.operand.values.layout());
        for (value, copies) in self.bag.iter(group).filter(|&(_, copies)| copies > 0) {
            map.push_counted(value, &self.shown(copies).to_le_bytes())?;
        }
        out.copy(self.source, map.finish().get());
        Ok(())
    }

    fn sources(&self) -> Vec<Source> {
        vec![self.source]
    }

    fn list(&self) -> Option<ListState> {
        Some(self.bag.list())
    }
}

struct Listed {
    function: Function,
    values: Sequence,
    operand: Operand,
    /// The type of the values, if the result is JSON.
    json: JsonType,
    source: Source,
}

impl Listed {
    fn layout(&self) -> &RowLayout {
        self.operand.values.layout()
    }

    fn single_value(&self, group: GroupRef) -> Result<Option<OwnedRow>> {
        let mut values = self.values.iter(group);
        match (values.next(), values.next()) {
            (_, Some(second)) => Err(repeated(&self.operand, second)),
            (only, None) => Ok(only.map(Row::to_owned)),
        }
    }

    fn array(&self, group: GroupRef) -> Result<Option<OwnedRow>> {
        let mut list = ListValue::new(self.layout());
        self.values.iter(group).try_for_each(|value| list.push(value))?;
        Ok((!list.is_empty()).then(|| list.finish()))
    }

    fn json_array(&self, group: GroupRef) -> Result<OwnedRow> {
        json_text(*b"[]", self.values.iter(group), |row, out| {
            self.json.write(self.layout().value(row, 0), out)
        })
    }

    fn json_object(&self, group: GroupRef) -> Result<OwnedRow> {
        let entry =
            |row| Ok((self.layout().value(row, 0).ok_or_else(|| null_key(&self.operand))?, row));
        let mut entries = self.values.iter(group).map(entry).collect::<Result<Vec<_>>>()?;
        entries.sort_unstable_by(|a, b| in_utf16_order(text(a.0)).cmp(in_utf16_order(text(b.0))));
        if let Some(pair) = entries.windows(2).find(|pair| pair[0].0 == pair[1].0) {
            return Err(repeated(&self.operand, pair[1].1));
        }
        json_text(*b"{}", entries.into_iter(), |(key, row), out| {
            JsonType::String.write(Some(key), out);
            out.push(b':');
            self.json.write(self.layout().value(row, 1), out);
        })
    }
}

/// What `write` makes of each item, with commas between them and brackets around them.
fn json_text<T>(
    [open, close]: [u8; 2],
    items: impl Iterator<Item = T>,
    write: impl Fn(T, &mut Vec<u8>),
) -> Result<OwnedRow> {
    let mut out = vec![open];
    for (index, item) in items.enumerate() {
        out.extend((index > 0).then_some(b','));
        write(item, &mut out);
        if out.len() > MAX_JSON_BYTES {
            return Err(Error::limit_exceeded("the JSON text of one group exceeds 1 GiB"));
        }
    }
    out.push(close);
    Ok(OwnedRow::joined(std::iter::once(&out[..]), ""))
}

impl Accumulator for Listed {
    fn accumulate(&self, group: &mut Group, value: Row) -> bool {
        self.values.push(group, self.operand.order.canonical_nan(value).unwrap_or(value));
        true
    }

    fn retract(&self, group: &mut Group, value: Row) -> bool {
        let value = self.operand.order.canonical_nan(value).unwrap_or(value);
        self.values.remove(group, value).is_some()
    }

    fn merge(&self, group: &mut Group, other: GroupRef) {
        self.values.merge(group, other);
    }

    fn clear(&self, group: &mut Group) {
        self.values.clear(group);
    }

    fn result(&self, group: GroupRef, out: &mut Output) -> Result<()> {
        let result = match self.function {
            Function::SingleValue => self.single_value(group)?,
            Function::ArrayAgg => self.array(group)?,
            Function::JsonArrayagg => Some(self.json_array(group)?),
            _ => Some(self.json_object(group)?),
        };
        out.copy_or_nulls(self.source, result.as_ref().map(OwnedRow::get));
        Ok(())
    }

    fn sources(&self) -> Vec<Source> {
        vec![self.source]
    }

    fn list(&self) -> Option<ListState> {
        Some(self.values.list())
    }
}
