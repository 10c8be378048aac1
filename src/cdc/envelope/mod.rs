//! Each producer's rules: which members of a message hold rows, and what the kinds of those rows are.
//! They know neither how a message is encoded nor how a column is built.

pub mod canal;
pub mod debezium;
mod filter;
pub mod maxwell;
mod mysql_type;
mod outcome;
pub mod plain;
mod upserts;

pub use outcome::MessageOutcome;
pub use upserts::Upserts;
