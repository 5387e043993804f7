//! Tests of the executable, as users call it. One binary, so that it links once.

mod support;
