//! Converts between kinds and the operation columns of other systems. Neither way keeps state.

mod codes;
mod from_changelog;
mod to_changelog;

pub(super) use from_changelog::FromChangelogSpec;
pub(super) use to_changelog::ToChangelogSpec;
