//! Variables defined with `-D` and `-D#`.

use std::ops::Range;

use bstr::ByteSlice;

use super::cursor::{Cursor, Parsed, bytes, fault, with_blank_lines};
use super::numeric::{self, Syntax};
use super::source::Source;
use super::variables::{self, Variables};

/// The definitions written out one to a line, so that a message can point into them.
pub(super) struct Defines {
    pub(super) source: Source,
    spans: Vec<Range<usize>>,
}

impl Defines {
    /// Each of `defines` contains `=`.
    pub(super) fn new(defines: &[Vec<u8>]) -> Self {
        let (mut text, mut spans) = (Vec::new(), Vec::new());
        for (index, define) in defines.iter().enumerate() {
            text.extend(format!("Global define #{}: ", index + 1).bytes());
            let (before, parsed, after) = match define[..] {
                [b'#', ..] => {
                    (bytes!(define, " (parsed as: [["), define.replacen("=", ":", 1), "]])\n")
                }
                _ => (Vec::new(), define.clone(), "\n"),
            };
            let start = text.len() + before.len();
            spans.push(start..start + parsed.len());
            text.extend(bytes!(before, parsed, after));
        }
        Self { source: Source::new("Global defines", text), spans }
    }

    pub(super) fn variables(&self) -> Parsed<'_, Variables<'_>> {
        let mut variables = Variables::default();
        let mut faults = Vec::new();
        for span in &self.spans {
            let defined = match &self.source.text[span.clone()] {
                [b'#', block @ ..] => define_number(block, &mut variables),
                define => define_text(define, &mut variables),
            };
            faults.extend(defined.err().into_iter().flatten());
        }
        if faults.is_empty() { Ok(variables) } else { Err(with_blank_lines(faults)) }
    }
}

fn define_number<'a>(block: &'a [u8], variables: &mut Variables<'a>) -> Parsed<'a, ()> {
    let parsed = numeric::parse(block, Syntax::Full, None, variables)?;
    let (Some(id), Some(expression)) = (parsed.defines, parsed.expression) else {
        return fault(block, "a numeric definition needs a name and a value, as in -D#N=1");
    };
    let value = expression.value(variables)?;
    variables.set_number(id, value);
    Ok(())
}

fn define_text<'a>(define: &'a [u8], variables: &mut Variables<'a>) -> Parsed<'a, ()> {
    let (written_name, value) = define.split_once_str("=").unwrap_or((define, &[]));
    let name = variables::name(&mut Cursor(written_name))?;
    if name != written_name || name.starts_with(b"@") {
        return fault(
            name,
            bytes!("invalid name in string variable definition '", written_name, "'"),
        );
    }
    let id = variables.declare_text(name, None)?;
    // In LLVM the first of two definitions counts.
    if variables.text(id).is_none() {
        variables.set_text(id, value);
    }
    Ok(())
}
