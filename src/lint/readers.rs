//! Which prefixes of a test any call of FileCheck reads.

use std::path::Path;

use super::Rule;
use super::finding::Finding;
use super::source::Source;
use crate::filecheck::{self, Options};
use crate::inspect::{Call, Workshop};

/// Programs that may run FileCheck on their own, or print checks for another file.
const INTERPRETERS: [&str; 6] = ["python", "sh", "bash", "perl", "lit", "llvm-lit"];

pub(super) struct Readers {
    /// All prefixes of the calls that read the test, or a file that may be made from it.
    pub(super) options: Options,
    /// Whether a script or an unknown substitution may enable any other prefix.
    pub(super) are_open_ended: bool,
    /// The prefixes of calls that are meant to fail, whose directives may be broken on purpose.
    pub(super) failing: Vec<String>,
}

impl Readers {
    pub(super) fn of(source: &Source, workshop: &Workshop) -> Self {
        let (mut all, mut failing) = (Options::default(), Vec::new());
        // Other tests run a generator, and enable the prefixes in what it prints.
        let is_generator = source.path.extension().is_some_and(|extension| extension == "py");
        let mut are_open_ended = is_generator
            || source.commands.0.iter().any(|command| command.line.is_none())
            || source
                .test
                .config
                .environment
                .get(std::ffi::OsStr::new("FILECHECK_OPTS"))
                .is_some_and(|options| options.to_string_lossy().contains("prefix"));
        for call in source.commands.calls() {
            let Some(options) = call.filecheck() else {
                are_open_ended |= may_check(call, &source.path);
                continue;
            };
            are_open_ended |= call.args().any(|arg| arg.starts_with(['@', '%']))
                || options
                    .check_prefixes()
                    .any(|prefix| !prefix.bytes().all(filecheck::is_word_byte));
            add_new(&mut failing, options.check_prefixes().filter(|_| call.is_negated()));
            let is_this_file = |file: &Path| {
                workshop.is_generated(file) || file.file_name() == source.path.file_name()
            };
            if options.check_file.as_deref().is_none_or(is_this_file) {
                add_new(&mut all.given_check_prefixes, options.check_prefixes());
                add_new(&mut all.given_comment_prefixes, options.comment_prefixes());
            }
        }
        Self { options: all, are_open_ended, failing }
    }

    pub(super) fn prefixes(&self) -> &[String] {
        &self.options.given_check_prefixes
    }

    /// The directives and comments that FileCheck sees.
    pub(super) fn directives<'a>(
        &'a self,
        source: &Source<'a>,
    ) -> impl Iterator<Item = filecheck::Found<'a>> + use<'a> {
        let text = if self.prefixes().is_empty() { b"" } else { source.contents };
        filecheck::Scanner::new(text, &self.options)
    }
}

/// Calls of FileCheck that have `||` where a pipe was meant, and nothing else to read.
pub(super) fn unreached(source: &Source) -> impl Iterator<Item = Finding> {
    let is_unreached = |call: &Call| {
        call.is_fallback()
            && call.stdin_file().is_none()
            && call.filecheck().is_some_and(|options| options.input_file.is_none())
    };
    source.commands.calls().filter(is_unreached).map(|call| {
        let message = "after `||`, FileCheck runs only if the command before it fails";
        Finding::new(Rule::NoFilecheck, call.line(), message, "write `|`")
    })
}

fn add_new<'a>(known: &mut Vec<String>, prefixes: impl Iterator<Item = &'a str>) {
    for prefix in prefixes {
        if !known.iter().any(|known| known == prefix) {
            known.push(prefix.to_owned());
        }
    }
}

/// Whether a call that is no plain FileCheck may still have this test's checks read.
fn may_check(call: Call, test: &Path) -> bool {
    let tool = call.tool().to_lowercase();
    let is_script = [".py", ".sh"].iter().any(|extension| tool.ends_with(extension))
        || INTERPRETERS.contains(&tool.trim_end_matches(|c: char| c == '.' || c.is_ascii_digit()));
    let gets_the_test = call.args().any(|arg| arg.contains(&*test.to_string_lossy()))
        || call.stdin_file() == Some(test);
    tool.starts_with('%')
        || tool.contains("check")
        || call.args().any(|arg| {
            arg.to_lowercase().contains("filecheck")
                && Path::new(arg) != test
                && !Path::new(arg).starts_with(test.parent().unwrap_or(test))
        })
        || is_script && gets_the_test
}
