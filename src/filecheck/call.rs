//! One call from start to end: options, then the check file, then the input.

use std::ffi::{OsStr, OsString};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use super::checks::{CheckSources, Checks};
use super::cursor::bytes;
use super::dump;
use super::matcher::Matcher;
use super::options::Dump;
use super::printer::{Printer, color};
use super::regex::Haystack;
use super::report::Reporter;
use super::source::Source;
use super::variables::Variables;
use super::verify::{Halt, Verifier};
use super::{FAILED, Host, Mismatch, Options, Outcome, PASSED, Status, UNUSABLE, arguments};

const STDIN: &str = "-";
/// Lines and parts of patterns are numbered in 32 bits.
const MAX_CHECK_FILE: usize = 1 << 31;

/// Does what `program args...` does if `program` is LLVM's FileCheck.
pub(crate) fn run(program: &OsStr, args: &[OsString], host: &mut dyn Host) -> Outcome {
    let options =
        match arguments::expand(args, host).and_then(|args| Options::parse(program, &args)) {
            Ok(options) => options,
            Err(stderr) => {
                return Outcome { status: FAILED, stderr, ..Outcome::default() };
            }
        };
    if let Some(stdout) = information(&options) {
        return Outcome { stdout, ..Outcome::default() };
    }
    let printer = Printer {
        bytes: Vec::new(),
        colored: options.color.unwrap_or_else(|| host.stderr_is_colored()),
    };
    let mut call = Call { program, args, options: &options, host, printer, mismatch: None };
    let status = call.check().err().unwrap_or(PASSED);
    Outcome { status, stdout: Vec::new(), stderr: call.printer.bytes, mismatch: call.mismatch }
}

/// What `--help`, `--version` or `--dump-input=help` prints.
fn information(options: &Options) -> Option<Vec<u8>> {
    if options.help {
        Some(include_str!("help.txt").into())
    } else if options.version {
        Some(bytes!(
            "ptxlit ",
            env!("CARGO_PKG_VERSION"),
            ": FileCheck, compatible with LLVM version 22.1.0\n"
        ))
    } else if options.dump() == Dump::Help {
        let mut printer = Printer {
            bytes: include_str!("dump_help.txt").into(),
            colored: options.color == Some(true),
        };
        printer.write("  - colors ");
        for (style, meaning) in [
            (color::GREEN, "success"),
            (color::RED, "error"),
            (color::MAGENTA, "fuzzy match"),
            (color::CYAN, "discarded match"),
        ] {
            printer.styled(style, meaning);
            printer.write(", ");
        }
        printer.styled(color::ON_CYAN, "unmatched input");
        printer.write("\n");
        Some(printer.bytes)
    } else {
        None
    }
}

struct Call<'c> {
    program: &'c OsStr,
    args: &'c [OsString],
    options: &'c Options,
    host: &'c mut dyn Host,
    printer: Printer,
    mismatch: Option<Mismatch>,
}

impl Call<'_> {
    fn check(&mut self) -> Result<(), Status> {
        let options = self.options;
        let Some(check_file) =
            options.check_file.as_deref().filter(|path| !path.as_os_str().is_empty())
        else {
            return Err(self.refuse("<check-file> not specified\n"));
        };
        options.validate().map_err(|message| self.refuse(message))?;
        let (name, text) = self.read(check_file, "check")?;
        if text.len() > MAX_CHECK_FILE {
            return Err(self.refuse(bytes!(
                "error: check file '",
                name,
                "' is over the limit of 2 GiB\n"
            )));
        }
        let sources =
            CheckSources::new(Source::canonical(name, text, options.strict_whitespace), options);
        let (checks, variables) = Checks::read(&sources, options, &mut self.printer)?;

        let (name, text) =
            self.read(options.input_file.as_deref().unwrap_or(Path::new(STDIN)), "input")?;
        if text.is_empty() && !options.allow_empty {
            let words = [self.program].into_iter().chain(self.args.iter().map(OsString::as_os_str));
            let command = bstr::join(" ", words.map(OsStr::as_bytes));
            return Err(self.refuse(bytes!(
                "FileCheck error: '",
                name,
                "' is empty.\nFileCheck command line:  ",
                command,
                "\n"
            )));
        }
        let input = Source::canonical(name, text, options.strict_whitespace);
        let folded = options.ignore_case.then(|| input.text.to_ascii_lowercase());

        let printer = std::mem::take(&mut self.printer);
        let mut reporter = Reporter::new(options, &sources, &input, printer);
        let cancelled = || self.host.cancelled();
        let verdict;
        (verdict, self.mismatch) = verify(
            &checks,
            variables,
            folded.as_deref(),
            &mut reporter,
            &cancelled,
            self.host.wants_mismatch(),
        );
        self.printer = reporter.printer;
        if options.dump() == Dump::Always
            || (options.dump() == Dump::Fail && verdict == Err(FAILED))
        {
            let files = bytes!(
                "\nInput file: ",
                input.name,
                "\nCheck file: ",
                check_file.as_os_str().as_bytes()
            );
            self.printer.write(bytes!(
                files,
                "\n\n-dump-input=help explains the following input dump.\n\n"
            ));
            dump::write(&mut self.printer, &input, &reporter.marks, options);
        }
        verdict
    }

    /// Returns the name that messages use, and the content.
    fn read(&mut self, path: &Path, role: &str) -> Result<(Vec<u8>, Vec<u8>), Status> {
        let (name, content) = if path.as_os_str() == STDIN {
            ("<stdin>".as_bytes(), self.host.read_stdin())
        } else {
            (path.as_os_str().as_bytes(), self.host.read_file(path))
        };
        match content {
            Ok(content) => Ok((name.to_vec(), content)),
            Err(error) => Err(self.refuse(bytes!(
                "Could not open ",
                role,
                " file '",
                name,
                "': ",
                cause(&error),
                "\n"
            ))),
        }
    }

    fn refuse(&mut self, message: impl AsRef<[u8]>) -> Status {
        self.printer.write(message);
        UNUSABLE
    }
}

/// The system's text for an error, without the number that Rust adds.
fn cause(error: &io::Error) -> String {
    error.to_string().split(" (os error").take(1).collect()
}

/// `folded` is the input in lower case, if case is ignored.
pub(super) fn verify<'a>(
    checks: &'a Checks<'a>,
    variables: Variables<'a>,
    folded: Option<&'a [u8]>,
    reporter: &mut Reporter<'a>,
    cancelled: &'a dyn Fn() -> bool,
    wants_mismatch: bool,
) -> (Result<(), Status>, Option<Mismatch>) {
    let original = &reporter.input.text;
    let input = Haystack { text: folded.unwrap_or(original), original };
    let matcher = Matcher::new(checks, variables, reporter.options, input, cancelled);
    let mut verifier = Verifier::new(matcher, reporter, wants_mismatch);
    let verdict = verifier.verify().map_err(|halt| match halt {
        Halt::Failed => FAILED,
        Halt::Stopped => UNUSABLE,
    });
    (verdict, verifier.mismatch)
}
