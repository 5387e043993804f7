//! Tests of the executable, as users call it. One binary, so that it links once.

mod docs;
mod faults;
mod filecheck;
mod filecheck_differential;
mod lint_guards;
mod lint_text;
mod lit_agreement;
mod lit_config;
mod matrix;
mod ptxas_cache;
mod reuse;
mod run;
mod sass;
mod support;
mod toolchain;
mod update;
mod verify;
mod verify_in_suite;
mod verify_limits;
mod verify_rules;
