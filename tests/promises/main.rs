//! What holds for all four programs alike.

#[path = "../common/mod.rs"]
mod common;
mod every_kind;
mod evidence;
mod first_release;
mod layers;
mod own_trouble;
mod snapshots;
mod time_limit;
mod untried;
