//! What the Rust test suites share: the files under `../shared`, and other encodings of a batch.
#![allow(dead_code, reason = "each suite uses a part")]

use std::fs::File;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::Int32Type;
use arrow_array::{
    Array, ArrayRef, DictionaryArray, Int32Array, RecordBatch, RecordBatchOptions, RunArray,
    StructArray, UInt32Array,
};
use arrow_ipc::reader::StreamReader;
use arrow_schema::{DataType, Field, Fields, Schema, SchemaRef};
use arrow_select::concat::{concat, concat_batches};
use arrow_select::take::take;
use rowkind::StreamRecord;
use rowkind::print::{PrintOptions, print};

/// A path under `../shared`. Where it is absent, the calling test fails in CI, and is reported as
/// skipped elsewhere: on stderr, and in the file that `ROWKIND_SKIPPED` names.
pub fn shared(path: &str) -> Option<PathBuf> {
    let full = Path::new(env!("CARGO_MANIFEST_DIR")).join("../shared").join(path);
    if full.exists() {
        return Some(full);
    }
    let in_ci = std::env::var("CI").is_ok_and(|value| value == "true");
    assert!(!in_ci, "../shared/{path} is absent, but CI must have it");
    // Written past the test runner's capture, which would hide it for a passing test.
    let test = std::thread::current().name().unwrap_or("a test").to_owned();
    let line = format!("SKIPPED {test}: ../shared/{path} is absent\n");
    std::io::stderr().write_all(line.as_bytes()).unwrap();
    if let Some(list) = std::env::var_os("ROWKIND_SKIPPED") {
        let mut list = File::options().append(true).create(true).open(list).unwrap();
        list.write_all(line.as_bytes()).unwrap();
    }
    None
}

/// The entries of a directory, in order. There must be some.
pub fn entries(directory: &Path) -> Vec<PathBuf> {
    let mut paths: Vec<_> = directory.read_dir().unwrap().map(|e| e.unwrap().path()).collect();
    assert!(!paths.is_empty(), "{} is empty", directory.display());
    paths.sort();
    paths
}

/// The text of a compressed file.
pub fn read_gzip(path: &Path) -> String {
    let output = Command::new("gzip").arg("-dc").arg(path).output().unwrap();
    assert!(output.status.success(), "gzip cannot read {}", path.display());
    String::from_utf8(output.stdout).unwrap()
}

/// The schema and batches of an Arrow IPC stream.
pub fn read_batches(path: &Path) -> (SchemaRef, Vec<RecordBatch>) {
    let reader = StreamReader::try_new(File::open(path).unwrap(), None).unwrap();
    (reader.schema(), reader.map(Result::unwrap).collect())
}

/// An Arrow IPC stream as one batch.
pub fn read_table(path: &Path) -> RecordBatch {
    let (schema, batches) = read_batches(path);
    concat_batches(&schema, &batches).unwrap()
}

pub fn from_hex(digits: &str) -> Vec<u8> {
    let pairs = (0..digits.len()).step_by(2).map(|at| &digits[at..at + 2]);
    pairs.map(|pair| u8::from_str_radix(pair, 16).unwrap()).collect()
}

/// The lines that Flink's print sink would write.
pub fn printed(record: &StreamRecord) -> Vec<String> {
    let text = print(record, &PrintOptions::default()).unwrap();
    String::from_utf8(text).unwrap().lines().map(str::to_owned).collect()
}

/// A way to lay out the same values.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Encoding {
    Flat,
    /// In the middle of a longer array.
    Sliced,
    /// Behind indices, in reverse order.
    Dictionary,
    /// In runs, starting past the first.
    RunEnd,
    /// Strings, binaries and lists as views.
    Views,
    /// With 64-bit offsets.
    Large,
}

impl Encoding {
    pub const ALL: [Self; 6] =
        [Self::Flat, Self::Sliced, Self::Dictionary, Self::RunEnd, Self::Views, Self::Large];

    /// The same rows, with every column in this encoding.
    pub fn batch(self, batch: &RecordBatch) -> RecordBatch {
        let (fields, columns) = self.fields(batch.schema_ref().fields(), batch.columns());
        let options = RecordBatchOptions::new().with_row_count(Some(batch.num_rows()));
        RecordBatch::try_new_with_options(Arc::new(Schema::new(fields)), columns, &options).unwrap()
    }

    /// The same values in this encoding, the fields of a struct too.
    pub fn array(self, array: &ArrayRef) -> ArrayRef {
        let rows = array.len();
        if rows == 0 {
            return array.clone();
        }
        let array = &match array.as_struct_opt().filter(|row| row.num_columns() > 0) {
            Some(row) => {
                let (fields, columns) = self.fields(row.fields(), row.columns());
                Arc::new(StructArray::new(fields, columns, row.nulls().cloned()))
            }
            None => array.clone(),
        };
        let padded = || concat(&[&array.slice(rows - 1, 1), array, &array.slice(0, 1)]).unwrap();
        let cast = |to| arrow_cast::cast(array, &to).unwrap();
        match (self, array.data_type()) {
            (Self::Sliced, _) => padded().slice(1, rows),
            (Self::Dictionary, _) => {
                let reversed = UInt32Array::from_iter_values((0..rows as u32).rev());
                let keys = Int32Array::from_iter_values((0..rows as i32).rev());
                Arc::new(DictionaryArray::new(keys, take(array, &reversed, None).unwrap()))
            }
            (Self::RunEnd, _) => {
                let ends = Int32Array::from_iter_values(2..rows as i32 + 4);
                Arc::new(RunArray::<Int32Type>::try_new(&ends, &padded()).unwrap().slice(2, rows))
            }
            (Self::Views, DataType::Utf8) => cast(DataType::Utf8View),
            (Self::Views, DataType::Binary) => cast(DataType::BinaryView),
            (Self::Views, DataType::List(item)) => cast(DataType::ListView(item.clone())),
            (Self::Large, DataType::Utf8) => cast(DataType::LargeUtf8),
            (Self::Large, DataType::Binary) => cast(DataType::LargeBinary),
            (Self::Large, DataType::List(item)) => cast(DataType::LargeList(item.clone())),
            _ => array.clone(),
        }
    }

    fn fields(self, fields: &Fields, columns: &[ArrayRef]) -> (Fields, Vec<ArrayRef>) {
        let columns: Vec<_> = columns.iter().map(|column| self.array(column)).collect();
        let types = columns.iter().map(|column| column.data_type().clone());
        (fields.iter().zip(types).map(|(f, t)| Field::new(f.name(), t, true)).collect(), columns)
    }
}
