//! Numeric blocks: `[[#%format,NAME:expression]]`, on integers of any size.

mod expression;
mod format;
mod integer;
mod parse;

pub(super) use expression::Expression;
pub(super) use format::Format;
pub(super) use integer::Integer;
pub(super) use parse::{Block, Syntax, parse, unsigned_literal};
