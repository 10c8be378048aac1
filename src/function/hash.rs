//! Message digests, and Java's hash codes.

use md5::Md5;
use sha1::Sha1;
use sha2::{Digest, Sha224, Sha256, Sha384, Sha512};

use super::kernel::*;
use super::string::encoding::push_hex;
use crate::calendar::NANOS_PER_SECOND;
use crate::column::{JAVA_DOUBLE_NAN, JAVA_FLOAT_NAN};

pub(super) const FUNCTIONS: &[(&str, Bind)] = &[
    ("HASH_CODE", hash_code),
    ("MD5", |_| digest(write::<Md5>)),
    ("SHA1", |_| digest(write::<Sha1>)),
    ("SHA2", sha2),
    ("SHA224", |_| digest(write::<Sha224>)),
    ("SHA256", |_| digest(write::<Sha256>)),
    ("SHA384", |_| digest(write::<Sha384>)),
    ("SHA512", |_| digest(write::<Sha512>)),
];

type Write = fn(&[u8], &mut String) -> Result<bool>;

fn write<D: Digest>(bytes: &[u8], out: &mut String) -> Result<bool> {
    push_hex(&D::digest(bytes), b"0123456789abcdef", out);
    Ok(true)
}

fn digest(write: Write) -> Result<Kernel> {
    kernel(move |operands| operands.map_text(|bytes: &[u8], out| write(bytes, out)))
}

fn sha_of(bits: i64) -> Result<Write> {
    Ok(match bits {
        // Flink puts the number behind "SHA-".
        1 => write::<Sha1>,
        224 => write::<Sha224>,
        256 => write::<Sha256>,
        384 => write::<Sha384>,
        512 => write::<Sha512>,
        _ => return Err(fail("the length must be 224, 256, 384 or 512")),
    })
}

fn sha2(call: &mut Call) -> Result<Kernel> {
    call.arity(2..=2)?;
    if call.constant::<i64>(1).is_some_and(|bits| bits == 1 || sha_of(bits).is_err()) {
        return Err(refuse("the length must be 224, 256, 384 or 512"));
    }
    kernel(|operands| {
        operands.map_text(|(bytes, bits): (&[u8], i64), out| sha_of(bits)?(bytes, out))
    })
}

/// `String.hashCode`.
pub(super) fn of_text(text: &str) -> i32 {
    text.encode_utf16().fold(0, |hash: i32, unit| hash.wrapping_mul(31).wrapping_add(unit.into()))
}

fn of_long(value: i64) -> i32 {
    (value ^ (value >> 32)) as i32
}

fn of_decimal(unscaled: i128, scale: u8) -> i32 {
    let words = [96, 64, 32, 0].map(|shift| (unscaled.unsigned_abs() >> shift) as i32);
    let magnitude =
        words.into_iter().fold(0, |hash: i32, it| hash.wrapping_mul(31).wrapping_add(it));
    magnitude.wrapping_mul(31 * unscaled.signum() as i32).wrapping_add(scale.into())
}

fn of_timestamp(nanos: i128) -> i32 {
    let (millis, rest) = (nanos.div_euclid(1_000_000), nanos.rem_euclid(1_000_000));
    of_long(millis as i64).wrapping_mul(31).wrapping_add(rest as i32)
}

fn hash_code(call: &mut Call) -> Result<Kernel> {
    call.arity(1..=1)?;
    match call.operand(0).kind {
        TypeKind::Char(_) | TypeKind::VarChar(_) => {
            kernel(|it| it.map(|text: &str| Ok(Some(of_text(text).wrapping_abs()))))
        }
        TypeKind::Boolean => {
            kernel(|it| it.map(|value: bool| Ok(Some(if value { 1231 } else { 1237 }))))
        }
        TypeKind::TinyInt
        | TypeKind::SmallInt
        | TypeKind::Int
        | TypeKind::Date
        | TypeKind::Time(_) => kernel(|it| it.map(|value: i32| Ok(Some(value)))),
        TypeKind::BigInt => kernel(|it| it.map(|value: i64| Ok(Some(of_long(value))))),
        TypeKind::Float => kernel(|operands| {
            let bits = |value: f32| if value.is_nan() { JAVA_FLOAT_NAN } else { value.to_bits() };
            operands.map(|value: f32| Ok(Some(bits(value) as i32)))
        }),
        TypeKind::Double => kernel(|operands| {
            let bits = |value: f64| if value.is_nan() { JAVA_DOUBLE_NAN } else { value.to_bits() };
            operands.map(|value: f64| Ok(Some(of_long(bits(value) as i64))))
        }),
        TypeKind::Decimal(_, scale) => {
            kernel(move |it| it.map(|value: i128| Ok(Some(of_decimal(value, scale)))))
        }
        TypeKind::Timestamp(_) => {
            let nanos_per_unit = i128::from(NANOS_PER_SECOND / call.operand(0).units_per_second());
            let hash = move |value: i64| of_timestamp(i128::from(value) * nanos_per_unit);
            kernel(move |it| it.map(|value: i64| Ok(Some(hash(value)))))
        }
        _ => Err(refuse(format!("the hash code of a {} is not supported", call.operand(0)))),
    }
}
