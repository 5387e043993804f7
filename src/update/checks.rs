//! Decides which prefix checks each function for each RUN line, and words the checks.

use std::collections::BTreeSet;

use super::functions::Functions;

/// A RUN line that pipes llc into FileCheck, with what llc printed.
pub(super) struct Run {
    pub(super) line: usize,
    pub(super) prefixes: Vec<String>,
    pub(super) functions: Functions,
}

/// A function that some RUN lines compile differently, while they have no prefix to tell them apart.
#[derive(Debug, PartialEq, Eq)]
pub(super) struct Conflict {
    pub(super) function: String,
    /// The RUN lines that would not check it.
    pub(super) lines: Vec<usize>,
}

/// Hands out the checks of one test, and remembers what it could and could not write.
pub(super) struct Checks<'a> {
    runs: &'a [Run],
    /// Filters leave gaps, so their lines cannot be `-NEXT`.
    has_gaps: bool,
    used: BTreeSet<&'a str>,
    pub(super) conflicts: Vec<Conflict>,
}

impl<'a> Checks<'a> {
    pub(super) fn new(runs: &'a [Run], has_gaps: bool) -> Self {
        Self { runs, has_gaps, used: BTreeSet::new(), conflicts: Vec::new() }
    }

    pub(super) fn owns(&self, prefix: &str) -> bool {
        self.prefixes().any(|own| own == prefix)
    }

    /// Whether any of the checks handed out so far are for `run`.
    pub(super) fn cover(&self, run: &Run) -> bool {
        run.prefixes.iter().any(|prefix| self.used.contains(prefix.as_str()))
    }

    /// In alphabetical order.
    pub(super) fn unused_prefixes(&self) -> BTreeSet<&'a str> {
        self.prefixes().filter(|prefix| !self.used.contains(prefix)).collect()
    }

    /// The comment lines for one function, without comment signs. Each RUN line gets the first of
    /// its prefixes that all users of that prefix agree on.
    pub(super) fn of_function(&mut self, name: &str) -> Vec<String> {
        let (mut lines, mut written) = (Vec::new(), Vec::new());
        for run in self.runs {
            for prefix in &run.prefixes {
                if written.contains(&prefix) {
                    break;
                }
                let Some(body) = self.agreed_body(prefix, name) else {
                    continue;
                };
                lines.extend((!written.is_empty()).then(String::new));
                written.push(prefix);
                self.block(prefix, name, body, &mut lines);
                // Where filters leave only the label, LLVM's script goes on to the next prefix.
                if !body.is_empty() {
                    break;
                }
            }
        }
        self.note_conflict(name);
        lines
    }

    /// The comment lines for every function that llc printed, one prefix after the other.
    pub(super) fn of_all_functions(&mut self) -> Vec<String> {
        let (mut lines, mut written, mut names) = (Vec::new(), BTreeSet::new(), BTreeSet::new());
        for run in self.runs {
            for prefix in &run.prefixes {
                for name in &run.functions.order {
                    if written.contains(&(prefix, name)) {
                        continue;
                    }
                    // LLVM's script parts two blocks even if a conflict leaves the second empty.
                    lines.extend((!written.is_empty()).then(String::new));
                    if let Some(body) = self.agreed_body(prefix, name) {
                        written.insert((prefix, name));
                        self.block(prefix, name, body, &mut lines);
                    }
                }
            }
            names.extend(&run.functions.order);
        }
        names.into_iter().for_each(|name| self.note_conflict(name));
        lines
    }

    fn prefixes(&self) -> impl Iterator<Item = &'a str> + use<'a> {
        self.runs.iter().flat_map(|run| &run.prefixes).map(String::as_str)
    }

    fn agreed_body(&self, prefix: &String, name: &str) -> Option<&'a [String]> {
        let users = self.runs.iter().filter(|run| run.prefixes.contains(prefix));
        let mut bodies = users.map(|run| run.functions.bodies.get(name));
        let first = bodies.next()??;
        bodies.all(|body| body == Some(first)).then_some(first)
    }

    fn note_conflict(&mut self, name: &str) {
        let is_unchecked = |run: &&Run| {
            run.functions.bodies.contains_key(name)
                && run.prefixes.iter().all(|prefix| self.agreed_body(prefix, name).is_none())
        };
        let lines: Vec<_> = self.runs.iter().filter(is_unchecked).map(|run| run.line).collect();
        if !lines.is_empty() {
            self.conflicts.push(Conflict { function: name.to_owned(), lines });
        }
    }

    fn block(&mut self, prefix: &'a str, name: &str, body: &[String], lines: &mut Vec<String>) {
        self.used.insert(prefix);
        lines.push(format!("{prefix}-LABEL: {name}("));
        lines.extend(body.iter().enumerate().map(|(index, line)| match index {
            0 if !self.has_gaps => format!("{prefix}:       {line}"),
            1.. if line.is_empty() => format!("{prefix}-EMPTY:"),
            _ if self.has_gaps => format!("{prefix}:  {line}"),
            _ => format!("{prefix}-NEXT:  {line}"),
        }));
    }
}
