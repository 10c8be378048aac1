//! A digest of output rows and their kinds. `Answer.java` computes the same.

use arrow_array::Array;
use arrow_array::cast::AsArray;
use arrow_array::types::{Int64Type, TimestampMillisecondType};
use rowkind::StreamRecord;

/// Scatters the bits of a number, one to one.
pub fn mix(bits: u64) -> u64 {
    let bits = (bits ^ bits >> 31).wrapping_add(1).wrapping_mul(0x9E37_79B9_7F4A_7C15);
    (bits ^ bits >> 29).wrapping_mul(0xBF58_476D_1CE4_E5B9)
}

fn text_bits(text: &[u8]) -> i64 {
    text.iter().fold(0, |hash, &byte| mix(hash ^ u64::from(byte))) as i64
}

fn bits(column: &dyn Array, row: usize) -> i64 {
    if column.is_null(row) {
        i64::MIN
    } else if let Some(strings) = column.as_string_opt::<i32>() {
        text_bits(strings.value(row).as_bytes())
    } else if let Some(times) = column.as_primitive_opt::<TimestampMillisecondType>() {
        times.value(row)
    } else {
        column.as_primitive::<Int64Type>().value(row)
    }
}

pub struct Answer {
    ordered: bool,
    pub digest: u64,
    /// The hashes of the added rows less those of the retracted ones, for peers that have no kinds.
    pub net_change: u64,
}

impl Answer {
    pub fn new(ordered: bool) -> Self {
        Self { ordered, digest: 0, net_change: 0 }
    }

    fn add_row(&mut self, kind: i8, fields: impl IntoIterator<Item = i64>) {
        let add = |hashes: [u64; 2], field: i64| hashes.map(|hash| mix(hash ^ field as u64));
        let [row, values] = fields.into_iter().fold([mix(kind as u64), 0], add);
        // The codes of -U and -D are the odd ones.
        let change = if kind & 1 == 1 { values.wrapping_neg() } else { values };
        self.net_change = self.net_change.wrapping_add(change);
        self.digest = if self.ordered { mix(self.digest) } else { self.digest }.wrapping_add(row);
    }

    pub fn add_record(&mut self, record: &StreamRecord) {
        for row in 0..record.num_rows() {
            let fields = record.value().columns().iter().map(|column| bits(column, row));
            self.add_row(record.kinds().get(row) as i8, fields);
        }
    }
}
