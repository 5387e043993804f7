//! From cells to a verdict.

use std::path::PathBuf;
use std::time::Duration;

use super::cell::{Cell, Status};
use super::figures::Kernel;
use super::findings::Findings;
use super::limits::{self, Limits};
use super::plan::{FilePlan, Plan};
use super::{Options, source};
use crate::diagnostic::{Diagnostic, Level};
use crate::ptx::{Header, Outline, demangle};
use crate::suite::Settings;

#[derive(Debug)]
pub(crate) struct Report {
    pub(crate) files: Vec<FileReport>,
    /// Those about the run as a whole.
    pub(crate) diagnostics: Vec<Diagnostic>,
    /// How many files ptxlit.toml left out.
    pub(super) excluded: usize,
    pub(super) shows_minimum: bool,
}

#[derive(Debug)]
pub(crate) struct FileReport {
    pub(crate) path: PathBuf,
    pub(crate) diagnostics: Vec<Diagnostic>,
    pub(super) header: Header,
    pub(super) cells: Vec<Cell>,
}

fn has_error(diagnostics: &[Diagnostic]) -> bool {
    diagnostics
        .iter()
        .any(|diagnostic| diagnostic.level == Level::Error)
}

impl Report {
    /// `cells` are in the order of the plan's jobs.
    pub(super) fn judge(
        plan: &Plan,
        mut cells: impl Iterator<Item = Cell>,
        options: &Options,
    ) -> Self {
        let judge = |file: &FilePlan| {
            FileReport::judge(
                file,
                cells.by_ref().take(file.jobs().count()).collect(),
                options,
            )
        };
        let mut report = Self {
            files: plan.files.iter().map(judge).collect(),
            diagnostics: Vec::new(),
            excluded: plan.excluded.len(),
            shows_minimum: options.minimum,
        };
        // A file that did not assemble has its own errors, and may well hold the kernel.
        if report
            .files
            .iter()
            .all(|file| file.is_assembled() || file.passed())
            && report.skipped().is_none()
        {
            let idle = options
                .limits
                .idle(report.files.iter().flat_map(FileReport::kernels));
            report.diagnostics.extend(idle);
            report.diagnostics.extend(report.idle_rules(plan));
        }
        report
    }

    pub(crate) fn passed(&self) -> bool {
        !has_error(&self.diagnostics) && self.files.iter().all(FileReport::passed)
    }

    /// Why nothing was assembled, if ptxlit.toml left out every cell.
    pub(crate) fn skipped(&self) -> Option<&str> {
        self.files
            .iter()
            .map(FileReport::skipped)
            .reduce(|all, next| all.filter(|_| next.is_some()))?
    }

    pub(crate) fn all_diagnostics(&self) -> impl Iterator<Item = &Diagnostic> {
        self.files
            .iter()
            .flat_map(|file| &file.diagnostics)
            .chain(&self.diagnostics)
    }

    pub(super) fn cells(&self) -> impl Iterator<Item = &Cell> {
        self.files.iter().flat_map(|file| &file.cells)
    }

    /// The `[[verify]]` tables that can have no effect: a misspelt glob or kernel would
    /// otherwise switch off a limit unnoticed.
    fn idle_rules(&self, plan: &Plan) -> Vec<Diagnostic> {
        let mut all: Vec<&Settings> = plan.files.iter().map(|file| &*file.settings).collect();
        all.sort_by_key(|settings| &settings.folder);
        all.dedup_by_key(|settings| &settings.folder);
        let rules = all
            .into_iter()
            .flat_map(|settings| (0..settings.verify.len()).map(move |index| (settings, index)));
        rules
            .filter_map(|(settings, index)| {
                Some(
                    self.idle_rule(plan, settings, index)?
                        .in_file(&settings.file()),
                )
            })
            .collect()
    }

    fn idle_rule(&self, plan: &Plan, settings: &Settings, index: usize) -> Option<Diagnostic> {
        let limits = Limits::of(&settings.verify[index]);
        let name = format!("[[verify]] table {}", index + 1);
        let covers = |file: &PathBuf| settings.verify_rules_for(file).contains(&index);
        let covered = self.files.iter().filter(|file| covers(&file.path));
        if covered.clone().next().is_some() {
            let error = limits.idle(covered.flat_map(FileReport::kernels))?;
            // The kernel may be in a file that is not part of this run.
            let others = source::search(&settings.folder).flatten().filter(covers);
            let is_elsewhere = others
                .filter_map(|file| std::fs::read(file).ok())
                .any(|text| has_kernel(&text, &limits));
            return (!is_elsewhere).then(|| error.note(format!("{name} sets it")));
        }
        let saw_all = plan
            .folders
            .iter()
            .any(|folder| settings.folder.starts_with(folder));
        let level = if limits.limited().next().is_some() {
            Level::Error
        } else {
            Level::Warning
        };
        (saw_all && !plan.excluded.iter().any(covers)).then(|| {
            Diagnostic::new(level, format!("the `files` of {name} match no .ptx file"))
                .help("globs start at the folder of ptxlit.toml; `**/` reaches into subfolders")
        })
    }
}

fn has_kernel(ptx: &[u8], limits: &Limits) -> bool {
    let functions = Outline::of(ptx).functions;
    functions.iter().any(|function| {
        function.is_kernel && limits.selects(function.name, &demangle(function.name))
    })
}

impl FileReport {
    fn judge(plan: &FilePlan, cells: Vec<Cell>, options: &Options) -> Self {
        let path = plan.source.name.clone();
        let mut file = Self {
            path,
            diagnostics: Vec::new(),
            header: plan.source.header.clone(),
            cells,
        };
        let limits: Vec<Limits> = plan.limits().chain([options.limits.clone()]).collect();
        let denies_warnings =
            options.deny_warnings || plan.setting(|rule| rule.deny_warnings) == Some(true);
        let error = |message: &str| Diagnostic::error(message).in_file(&file.path);
        let is_forgiving = options.allow_unsupported && file.is_assembled();

        let mut findings = Findings::default();
        for cell in &mut file.cells {
            let is_declared = cell.declared == Some(true);
            for mut diagnostic in cell.diagnostics.iter().cloned() {
                match cell.status {
                    Status::Unsupported if is_declared => diagnostic.notes.push(DECLARED.into()),
                    Status::Unsupported if is_forgiving => diagnostic.level = Level::Warning,
                    Status::Unsupported if options.allow_unsupported => {
                        diagnostic.notes.push("no release took this file".into())
                    }
                    _ => {}
                }
                findings.add(
                    diagnostic,
                    (cell.status != Status::Unsupported).then_some(cell),
                );
            }
            if let (Status::NotApplicable, true, Some(reason)) =
                (cell.status, is_declared, &cell.reason)
            {
                findings.add(error(reason).note(DECLARED), None);
            }
            if denies_warnings && cell.warned {
                findings.add(
                    error("ptxas gave a warning or performance note, and they are denied"),
                    Some(cell),
                );
            }
            for broken in cell
                .kernels
                .iter()
                .flat_map(|kernel| limits::check(&limits, kernel, &file.path))
            {
                cell.over_limit = true;
                findings.add(broken, Some(cell));
            }
        }
        let mut diagnostics: Vec<Diagnostic> = findings.finish().collect();

        if !file.is_assembled() && !has_error(&diagnostics) && file.skipped().is_none() {
            let mut error = error("not verified: none of the architectures applies to it");
            error
                .notes
                .extend(file.cells.iter().filter_map(|cell| cell.reason.clone()));
            error.notes.dedup();
            diagnostics.push(error.help("add its `.target` to `--arch`, or leave the file out"));
        }
        let is_limited = limits
            .iter()
            .any(|limits| limits.kernel.is_empty() && limits.limited().next().is_some());
        if is_limited && file.is_assembled() && file.kernels().next().is_none() {
            diagnostics.push(
                Diagnostic::new(
                    Level::Warning,
                    "there is no kernel here for the limits to measure",
                )
                .in_file(&file.path),
            );
        }
        file.diagnostics = diagnostics;
        file
    }

    pub(crate) fn passed(&self) -> bool {
        !has_error(&self.diagnostics)
    }

    /// Why it was not assembled, if ptxlit.toml left out every cell.
    pub(crate) fn skipped(&self) -> Option<&str> {
        let is_left_out =
            |cell: &Cell| cell.status == Status::NotApplicable && cell.declared == Some(false);
        self.cells
            .iter()
            .all(is_left_out)
            .then(|| self.cells.first()?.reason.as_deref())?
    }

    pub(crate) fn elapsed(&self) -> Duration {
        self.cells.iter().map(|cell| cell.elapsed).sum()
    }

    fn is_assembled(&self) -> bool {
        self.cells.iter().any(|cell| cell.status == Status::Ok)
    }

    fn kernels(&self) -> impl Iterator<Item = &Kernel> + Clone {
        self.cells.iter().flat_map(|cell| &cell.kernels)
    }
}

const DECLARED: &str = "ptxlit.toml declares that this works";
