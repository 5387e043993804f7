//! Tests of the executable, as users call it. One binary, so that it links once.

mod filecheck_differential;
mod ptxas_cache;
mod sass;
mod support;
mod toolchain;
mod verify;
mod verify_in_suite;
mod verify_limits;
mod verify_rules;
