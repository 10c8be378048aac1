//! Functions on text.

mod case;
pub(super) mod encoding;
mod position;
#[cfg(test)]
mod tests;

use std::collections::HashMap;
use std::sync::LazyLock;

pub(super) use position::is_java_whitespace;

use super::kernel::*;
use super::optional::{Omitted, with_defaults};
use super::pattern::CharSet;
use crate::error::Error;

/// The most that a function may grow one value to.
const MAX_VALUE_BYTES: usize = 64 << 20;

pub(super) const FUNCTIONS: &[(&str, Bind)] = &[
    ("||", concat),
    ("ASCII", |_| kernel(|it| it.map(|text: &[u8]| Ok(Some(first_byte(text)))))),
    ("BTRIM", |call| trim_text(call, Sides::Both)),
    ("CHAR_LENGTH", char_length),
    ("CHR", |_| kernel(|it| it.map(|code: i64| Ok(Some(chr(code)))))),
    ("CONCAT", concat),
    ("CONCAT_WS", concat_ws),
    ("ELT", elt),
    ("ENDSWITH", |_| {
        kernel(|it| it.map(|(all, end): (&[u8], &[u8])| Ok(Some(all.ends_with(end)))))
    }),
    ("INITCAP", |_| rewrite(case::initcap)),
    ("INSTR", instr),
    ("IS_ALPHA", |_| consists_of(&LETTERS)),
    ("IS_DIGIT", |_| consists_of(&DIGITS)),
    ("LEFT", |_| kernel(|it| it.map(|(text, count)| Ok(Some(position::left(text, count)))))),
    ("LOCATE", locate),
    ("LOWER", |_| kernel(|it| it.map_text(|text, out| case::lower(text, out).map(|()| true)))),
    ("LPAD", |_| kernel(|it| it.map_text(|values, out| position::pad(values, true, out)))),
    ("LTRIM", |call| trim_text(call, Sides::Leading)),
    ("OVERLAY", overlay),
    ("POSITION", locate),
    ("REPEAT", repeat),
    ("REPLACE", |_| kernel(|it| it.map_text(|values, out| replace(values, out).map(|()| true)))),
    ("REVERSE", |_| rewrite(|text, out| out.extend(text.chars().rev()))),
    ("RIGHT", |_| kernel(|it| it.map(|(text, count)| Ok(Some(position::right(text, count)))))),
    ("RPAD", |_| kernel(|it| it.map_text(|values, out| position::pad(values, false, out)))),
    ("RTRIM", |call| trim_text(call, Sides::Trailing)),
    ("SPLIT_INDEX", split_index),
    ("STARTSWITH", |_| {
        kernel(|it| it.map(|(all, start): (&[u8], &[u8])| Ok(Some(all.starts_with(start)))))
    }),
    ("SUBSTR", substring),
    ("SUBSTRING", substring),
    ("TRANSLATE3", |_| kernel(|it| it.map_text(|values, out| Ok(translate(values, out))))),
    ("TRIM", trim),
    ("UPPER", |_| rewrite(case::upper)),
];

static LETTERS: LazyLock<CharSet> = LazyLock::new(|| CharSet::assigned(r"[\p{L}&&\x00-\uffff]"));
static DIGITS: LazyLock<CharSet> = LazyLock::new(|| CharSet::assigned(r"[\p{Nd}&&\x00-\uffff]"));

pub(super) fn check_size(bytes: usize) -> Result<()> {
    match bytes > MAX_VALUE_BYTES {
        true => Err(Error::limit_exceeded(format!("the result has over {MAX_VALUE_BYTES} bytes"))),
        false => Ok(()),
    }
}

/// Java writes half of a surrogate pair as `?`.
pub(super) fn push_units(units: impl Iterator<Item = u16>, out: &mut String) {
    out.extend(char::decode_utf16(units).map(|it| it.unwrap_or('?')));
}

fn rewrite(write: fn(&str, &mut String)) -> Result<Kernel> {
    kernel(move |operands| {
        operands.map_text(|text: &str, out| {
            write(text, out);
            Ok(true)
        })
    })
}

/// Flink takes the byte with its sign.
fn first_byte(text: &[u8]) -> i32 {
    text.first().map_or(0, |byte| (*byte as i8).into())
}

fn chr(code: i64) -> String {
    if code < 0 { String::new() } else { char::from(code as u8).into() }
}

fn char_length(_: &mut Call) -> Result<Kernel> {
    kernel(|operands| operands.map(|text: &str| Ok(Some(position::length(text) as i32))))
}

/// False for null and for the empty text.
fn consists_of(set: &'static CharSet) -> Result<Kernel> {
    let fits = |text: &str| !text.is_empty() && text.chars().all(|it| set.contains(it));
    kernel(move |operands| operands.map(|text: Option<&str>| Ok(Some(text.is_some_and(fits)))))
}

fn concat(_: &mut Call) -> Result<Kernel> {
    kernel(|operands| {
        let parts = (0..operands.len()).map(|index| operands.reader::<&str>(index));
        let parts = parts.collect::<Result<Vec<_>>>()?;
        operands.each_row(|row| {
            let mut all = String::new();
            for part in &parts {
                let Some(part) = part.get(row)? else { return Ok(None) };
                all.push_str(part);
            }
            Ok(Some(all))
        })
    })
}

fn concat_ws(call: &mut Call) -> Result<Kernel> {
    call.arity(1..)?;
    kernel(|operands| {
        let separators = operands.reader::<&str>(0)?;
        let parts = (1..operands.len()).map(|index| operands.reader::<&str>(index));
        let parts = parts.collect::<Result<Vec<_>>>()?;
        operands.each_row(|row| {
            let present = parts.iter().filter_map(|part| part.get(row).transpose());
            let present = present.collect::<Result<Vec<_>>>()?;
            Ok(separators.get(row)?.map(|separator| present.join(separator)))
        })
    })
}

fn elt(call: &mut Call) -> Result<Kernel> {
    call.arity(2..)?;
    kernel(|operands| {
        let positions = operands.reader::<i64>(0)?;
        let choices = (1..operands.len()).map(|index| operands.reader::<&[u8]>(index));
        let choices = choices.collect::<Result<Vec<_>>>()?;
        operands.each_row(|row| {
            let index = positions.get(row)?.and_then(|it| usize::try_from(it).ok()?.checked_sub(1));
            index.and_then(|index| choices.get(index)).map_or(Ok(None), |it| it.get(row))
        })
    })
}

fn substring(call: &mut Call) -> Result<Kernel> {
    with_defaults(call, 2, &[Omitted::Int(i32::MAX)], |operands| {
        operands.map(|(text, start, count)| Ok(position::substring(text, start, count)))
    })
}

fn locate(call: &mut Call) -> Result<Kernel> {
    with_defaults(call, 2, &[Omitted::Int(1)], |operands| {
        operands.map(|(part, text, start)| Ok(Some(position::locate(part, text, start))))
    })
}

fn instr(call: &mut Call) -> Result<Kernel> {
    with_defaults(call, 2, &[Omitted::Int(1); 2], |it| {
        it.map(|(text, part, start, nth)| position::instr(text, part, start, nth).map(Some))
    })
}

fn overlay(call: &mut Call) -> Result<Kernel> {
    if call.len() == 3 {
        return kernel(|operands| {
            operands.map_text(|(text, new, start): (&str, &str, i64), out| {
                let count = new.encode_utf16().count() as i64;
                position::overlay(text, new, start, count, out).map(|()| true)
            })
        });
    }
    kernel(|operands| {
        operands.map_text(|(text, new, start, count), out| {
            position::overlay(text, new, start, count, out).map(|()| true)
        })
    })
}

fn split_index(call: &mut Call) -> Result<Kernel> {
    call.arity(3..=3)?;
    if !call.operand(1).is_integer() {
        return kernel(|it| it.map(|(text, by, index)| Ok(position::split_index(text, by, index))));
    }
    kernel(|operands| {
        operands.map(|(text, code, index): (&str, i32, i32)| {
            let separator = (1..=255).contains(&code).then(|| chr(code.into()));
            Ok(separator.and_then(|separator| position::split_index(text, &separator, index)))
        })
    })
}

fn repeat(_: &mut Call) -> Result<Kernel> {
    kernel(|operands| {
        operands.map(|(text, times): (&str, i32)| {
            let times = times.max(0) as usize;
            check_size(text.len().saturating_mul(times))?;
            Ok(Some(text.repeat(times)))
        })
    })
}

fn replace((text, old, new): (&str, &str, &str), out: &mut String) -> Result<()> {
    if old.is_empty() && !new.is_empty() {
        // Java finds the empty text between all UTF-16 units.
        out.push_str(new);
        return text.encode_utf16().try_for_each(|unit| {
            push_units([unit].into_iter(), out);
            out.push_str(new);
            check_size(out.len())
        });
    }
    for (index, kept) in text.split(old).enumerate() {
        out.extend([if index == 0 { "" } else { new }, kept]);
        check_size(out.len().saturating_sub(text.len()))?;
    }
    Ok(())
}

/// A character of `from` that has no partner in `to` is dropped.
fn translate((text, from, to): (&str, Option<&str>, Option<&str>), out: &mut String) -> bool {
    let (mut partners, mut to) = (HashMap::new(), to.unwrap_or_default().chars());
    for character in from.unwrap_or_default().chars() {
        partners.entry(character).or_insert(to.next());
    }
    out.extend(text.chars().filter_map(|it| partners.get(&it).copied().unwrap_or(Some(it))));
    true
}

#[derive(Clone, Copy, PartialEq)]
enum Sides {
    Leading,
    Trailing,
    Both,
}

fn trimmed<'a>(mut text: &'a str, characters: &str, sides: Sides) -> &'a str {
    if sides != Sides::Trailing {
        text = text.trim_start_matches(|it| characters.contains(it));
    }
    if sides != Sides::Leading {
        text = text.trim_end_matches(|it| characters.contains(it));
    }
    text
}

fn trim(call: &mut Call) -> Result<Kernel> {
    call.arity(3..=3)?;
    let sides = match call.symbol(0) {
        Some("LEADING") => Sides::Leading,
        Some("TRAILING") => Sides::Trailing,
        Some("BOTH") => Sides::Both,
        _ => return Err(refuse("the first operand must be LEADING, TRAILING or BOTH")),
    };
    call.remove(0);
    kernel(move |it| it.map(|(characters, text)| Ok(Some(trimmed(text, characters, sides)))))
}

fn trim_text(call: &Call, sides: Sides) -> Result<Kernel> {
    with_defaults(call, 1, &[Omitted::Text(" ")], move |it| {
        it.map(|(text, characters)| Ok(Some(trimmed(text, characters, sides))))
    })
}
