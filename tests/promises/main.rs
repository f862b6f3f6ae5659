//! What holds for all four programs alike.

#[path = "../common/mod.rs"]
mod common;
mod first_release;
mod own_trouble;
mod snapshots;
mod time_limit;
