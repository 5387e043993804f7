//! Recorded figures, against which growth fails.
//!
//! The file is JSON with one kernel a line, sorted, so that a diff shows what changed. Users
//! commit it: later releases must read version 1, and readers ignore keys that they do not know.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Component, Path, PathBuf};
use std::{fs, io};

use serde::{Deserialize, Serialize};

use super::cell::{Cell, Status};
use super::figures::{Kernel, Resource};
use super::findings::Findings;
use super::{FileReport, Report, limits};
use crate::diagnostic::{Diagnostic, Level, Result, count, relative};
use crate::files::write_atomically;
use crate::ptx::{Arch, demangle};
use crate::ptxas::Release;

const VERSION: u32 = 1;
const RECORD: &str = "if that is intended, record it with `--save-baseline`";

#[derive(Deserialize)]
struct Stored {
    version: u32,
    #[serde(default)]
    kernels: serde_json::Value,
}

#[derive(Debug, Serialize, Deserialize)]
struct Record {
    /// From the baseline's folder.
    file: String,
    kernel: String,
    arch: Arch,
    ptxas: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    registers: Option<u64>,
    spills: u64,
    stack: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    shared: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    constant: Option<u64>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    lower_bounds: Vec<Resource>,
}

impl Record {
    fn new(file: &str, cell: &Cell, kernel: &Kernel) -> Option<Self> {
        let value = |resource| kernel.figures.get(&resource).map(|figure| figure.value);
        let bounded = kernel
            .figures
            .iter()
            .filter(|(_, figure)| figure.bound.is_some());
        Some(Self {
            file: file.into(),
            kernel: kernel.name.clone(),
            arch: cell.arch?,
            ptxas: cell.release.to_string(),
            registers: value(Resource::Registers),
            spills: value(Resource::Spills)?,
            stack: value(Resource::Stack)?,
            shared: value(Resource::Shared),
            constant: value(Resource::Constant),
            lower_bounds: bounded.map(|(&resource, _)| resource).collect(),
        })
    }

    fn value(&self, resource: Resource) -> Option<u64> {
        match resource {
            Resource::Registers => self.registers,
            Resource::Spills => Some(self.spills),
            Resource::Stack => Some(self.stack),
            Resource::Shared => self.shared,
            Resource::Constant => self.constant,
        }
    }

    /// Any build of the cell's release counts, since `--ptxas 12.9` means the newest.
    fn is_of(&self, cell: &Cell) -> bool {
        Some(self.arch) == cell.arch
            && Release::parse(&self.ptxas)
                .is_some_and(|release| release.series == cell.release.series)
    }

    /// What differs in `kernel` now. Growth is an error.
    fn changes(&self, kernel: &Kernel) -> impl Iterator<Item = Diagnostic> {
        kernel.figures.iter().filter_map(|(&resource, now)| {
            let before = self.value(resource)?;
            let claim = format!("{} {}", kernel.title(), resource.predicate(now));
            match now.bound.filter(|_| !self.lower_bounds.contains(&resource)) {
                _ if now.value > before => Some(
                    Diagnostic::error(format!("{claim}, up from {before} in the baseline"))
                        .help(RECORD),
                ),
                Some(bound) => Some(
                    Diagnostic::error(format!("{claim}, and exactly {before} in the baseline"))
                        .note(format!("the figure is now a lower bound: {bound}"))
                        .help(RECORD),
                ),
                None if now.value < before => Some(Diagnostic::new(
                    Level::Note,
                    format!("{claim}, down from {before} in the baseline"),
                )),
                None => None,
            }
        })
    }
}

pub(super) struct Baseline {
    path: PathBuf,
    /// Its folder, with links resolved.
    folder: PathBuf,
    by_file: BTreeMap<String, Vec<Record>>,
}

impl Baseline {
    pub(super) fn read(path: &Path) -> Result<Self> {
        let text = fs::read_to_string(path).map_err(|error| {
            Diagnostic::io("read", path, &error).help("`--save-baseline` writes one")
        })?;
        let malformed = |error: serde_json::Error| {
            Diagnostic::error(format!("this is not a baseline of ptxlit: {error}"))
                .in_file(path)
                .help("repair it, or save the baseline under another name")
        };
        let stored: Stored =
            serde_json::from_str(text.trim_start_matches('\u{feff}')).map_err(malformed)?;
        if stored.version != VERSION {
            let message = format!(
                "this baseline has version {}, and this ptxlit reads {VERSION}",
                stored.version
            );
            return Err(Diagnostic::error(message)
                .in_file(path)
                .help("update ptxlit"));
        }
        let mut baseline = Self::empty(path)?;
        for record in Vec::<Record>::deserialize(stored.kernels).map_err(malformed)? {
            baseline
                .by_file
                .entry(record.file.clone())
                .or_default()
                .push(record);
        }
        Ok(baseline)
    }

    /// The baseline to add to. A file that is something else is an error, and so is never lost.
    pub(super) fn read_or_start(path: &Path) -> Result<Self> {
        if fs::metadata(path).is_ok_and(|file| file.len() > 0) {
            Self::read(path)
        } else {
            Self::empty(path)
        }
    }

    fn empty(path: &Path) -> Result<Self> {
        let folder =
            folder_of(path).map_err(|error| Diagnostic::io("find the folder of", path, &error))?;
        Ok(Self {
            path: path.to_owned(),
            folder,
            by_file: BTreeMap::new(),
        })
    }

    /// `file` from the baseline's folder, so that the working folder makes no difference.
    fn name(&self, file: &Path) -> String {
        let (Ok(folder), Some(name)) = (folder_of(file), file.file_name()) else {
            return file.to_string_lossy().into_owned();
        };
        let common = folder
            .components()
            .zip(self.folder.components())
            .take_while(|(a, b)| a == b)
            .count();
        let up = self
            .folder
            .components()
            .skip(common)
            .map(|_| Component::ParentDir);
        up.chain(folder.components().skip(common))
            .collect::<PathBuf>()
            .join(name)
            .to_string_lossy()
            .into_owned()
    }

    pub(super) fn compare(&self, report: &mut Report) {
        let compared: usize = report
            .files
            .iter_mut()
            .map(|file| self.compare_file(file))
            .sum();
        if compared == 0 && report.cells().any(|cell| cell.status == Status::Ok) {
            let error =
                Diagnostic::error("nothing was compared: no kernel of this run is in the baseline")
                    .note("figures compare only at the same file, architecture and release")
                    .help("record them with `--save-baseline`");
            report.diagnostics.push(error.in_file(&self.path));
        }
    }

    /// Returns how many kernels had a record.
    fn compare_file(&self, file: &mut FileReport) -> usize {
        let records = self
            .by_file
            .get(&self.name(&file.path))
            .map_or(&[][..], Vec::as_slice);
        let mut findings = Findings::default();
        let mut compared = 0;
        for cell in file
            .cells
            .iter_mut()
            .filter(|cell| cell.status == Status::Ok)
        {
            let mut recorded: Vec<&Record> =
                records.iter().filter(|record| record.is_of(cell)).collect();
            // Those of the very same build go last, and so win.
            recorded.sort_by_cached_key(|record| record.ptxas == cell.release.to_string());
            let mut recorded: BTreeMap<&str, &Record> = recorded
                .into_iter()
                .map(|record| (&*record.kernel, record))
                .collect();
            for kernel in &cell.kernels {
                let changes = match recorded.remove(&*kernel.name) {
                    Some(record) => {
                        compared += 1;
                        record.changes(kernel).collect()
                    }
                    None => vec![Diagnostic::new(
                        Level::Warning,
                        format!("{} is not in the baseline", kernel.title()),
                    )],
                };
                for change in changes {
                    cell.over_limit |= change.level == Level::Error;
                    findings.add(limits::locate(change, kernel, &file.path), Some(cell));
                }
            }
            for gone in recorded.into_keys() {
                let note = Diagnostic::new(
                    Level::Note,
                    format!("`{}` is in the baseline, and gone", demangle(gone)),
                );
                findings.add(note.in_file(&file.path), Some(cell));
            }
        }
        file.diagnostics.extend(findings.finish());
        compared
    }

    /// Replaces the records of the cells that assembled, and drops those of deleted files. The
    /// rest stay, so saving part of a library, or with one release, loses nothing.
    pub(super) fn save(mut self, report: &mut Report) -> Result<()> {
        self.by_file
            .retain(|file, _| file == super::source::STDIN_NAME || self.folder.join(file).exists());
        let mut saved = 0;
        for file in &report.files {
            let name = self.name(&file.path);
            let cells = file.cells.iter().filter(|cell| cell.status == Status::Ok);
            let records = self.by_file.entry(name.clone()).or_default();
            records.retain(|record| !cells.clone().any(|cell| record.is_of(cell)));
            let kept = records.len();
            records.extend(cells.flat_map(|cell| {
                cell.kernels
                    .iter()
                    .filter_map(|kernel| Record::new(&name, cell, kernel))
            }));
            saved += records.len() - kept;
        }
        let lines: BTreeSet<_> = (self.by_file.values().flatten())
            .map(|record| {
                (
                    &record.file,
                    &record.kernel,
                    record.arch,
                    Release::parse(&record.ptxas),
                    serde_json::to_string(record).unwrap_or_default(),
                )
            })
            .collect();
        let lines: Vec<String> = lines
            .into_iter()
            .map(|(.., line)| format!("\n    {line}"))
            .collect();
        let text = format!(
            "{{\n  \"version\": {VERSION},\n  \"kernels\": [{}\n  ]\n}}\n",
            lines.join(",")
        );
        write_atomically(&self.path, text.as_bytes())
            .map_err(|error| Diagnostic::io("write", &self.path, &error))?;
        let message = format!(
            "saved {} in {}",
            count(saved, "record"),
            relative(&self.path).display()
        );
        report
            .diagnostics
            .push(Diagnostic::new(Level::Note, message));
        Ok(())
    }
}

fn folder_of(file: &Path) -> io::Result<PathBuf> {
    file.parent().unwrap_or(file).canonicalize()
}
