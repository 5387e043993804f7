//! The names of variables, resolved while a check file is read, and their values while it runs.

use foldhash::HashMap;

use super::cursor::{Cursor, Parsed, bytes, fault};
use super::numeric::{Format, Integer};

pub(super) const LINE: &[u8] = b"@LINE";

/// Reads a name, with its `$` (global) or `@` (built in).
pub(super) fn name<'a>(rest: &mut Cursor<'a>) -> Parsed<'a, &'a [u8]> {
    let mut ahead = *rest;
    let sort = if ahead.eat("@") {
        "pseudo "
    } else if ahead.eat("$") {
        "global "
    } else {
        ""
    };
    match ahead.peek() {
        None => fault(ahead.0, bytes!("empty ", sort, "variable name")),
        Some(b'_' | b'a'..=b'z' | b'A'..=b'Z') => {
            ahead.take_while(|byte| byte.is_ascii_alphanumeric() || byte == b'_');
            Ok(rest.take(ahead.since(*rest).len()))
        }
        Some(_) => fault(rest.0, "invalid variable name"),
    }
}

/// Stands for a name.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Id(usize);

/// How the file introduced a numeric variable.
#[derive(Clone, Copy)]
pub(super) struct Numeric {
    pub(super) format: Format,
    /// The line of its first definition, unless a use or `-D#` came first.
    pub(super) line: Option<usize>,
}

#[derive(Clone, Default)]
struct Variable<'a> {
    name: &'a [u8],
    is_defined_as_text: bool,
    numeric: Option<Numeric>,
    /// The part of a pattern that last defined it as text.
    defining_part: Option<usize>,
    text: Option<&'a [u8]>,
    number: Option<Integer>,
}

#[derive(Clone, Default)]
pub(super) struct Variables<'a> {
    ids: HashMap<&'a [u8], Id>,
    all: Vec<Variable<'a>>,
    /// Those without `$` that have a value, so that ending a scope costs no more than filling it.
    locals: Vec<Id>,
    /// The value of `@LINE`.
    pub(super) line: Option<usize>,
}

impl<'a> Variables<'a> {
    pub(super) fn id(&mut self, name: &'a [u8]) -> Id {
        *self.ids.entry(name).or_insert_with(|| {
            self.all.push(Variable { name, ..Variable::default() });
            Id(self.all.len() - 1)
        })
    }

    pub(super) fn name(&self, id: Id) -> &'a [u8] {
        self.all[id.0].name
    }

    /// `part` is absent on the command line.
    pub(super) fn declare_text(&mut self, name: &'a [u8], part: Option<usize>) -> Parsed<'a, Id> {
        let id = self.id(name);
        if self.all[id.0].numeric.is_some() {
            return fault(name, bytes!("numeric variable with name '", name, "' already exists"));
        }
        self.all[id.0].is_defined_as_text = true;
        self.all[id.0].defining_part = part;
        Ok(id)
    }

    pub(super) fn defining_part(&self, id: Id) -> Option<usize> {
        self.all[id.0].defining_part
    }

    pub(super) fn is_defined_as_text(&self, id: Id) -> bool {
        self.all[id.0].is_defined_as_text
    }

    /// Makes the variable numeric, unless it already is, and returns how it was first introduced.
    pub(super) fn declare_numeric(&mut self, id: Id, numeric: Numeric) -> Numeric {
        *self.all[id.0].numeric.get_or_insert(numeric)
    }

    pub(super) fn text(&self, id: Id) -> Option<&'a [u8]> {
        self.all[id.0].text
    }

    pub(super) fn number(&self, id: Id) -> Option<&Integer> {
        self.all[id.0].number.as_ref()
    }

    pub(super) fn set_text(&mut self, id: Id, text: &'a [u8]) {
        self.for_setting(id).text = Some(text);
    }

    pub(super) fn set_number(&mut self, id: Id, number: Integer) {
        self.for_setting(id).number = Some(number);
    }

    pub(super) fn unset(&mut self, id: Id) {
        let variable = &mut self.all[id.0];
        (variable.text, variable.number) = (None, None);
    }

    pub(super) fn end_scope(&mut self) {
        while let Some(id) = self.locals.pop() {
            self.unset(id);
        }
        self.line = None;
    }

    fn for_setting(&mut self, id: Id) -> &mut Variable<'a> {
        let variable = &mut self.all[id.0];
        if variable.text.is_none() && variable.number.is_none() && !variable.name.starts_with(b"$")
        {
            self.locals.push(id);
        }
        variable
    }
}
