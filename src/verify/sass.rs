//! `ptxlit sass`: the machine code of a PTX file.

use std::path::PathBuf;

use super::cell::{Job, Status};
use super::options::Assembly;
use super::plan::Planner;
use super::{Context, Finished, source};
use crate::diagnostic::{Diagnostic, Result};
use crate::ptx::Arch;
use crate::ptxas::Nvdisasm;
use crate::ptxas::toolchain::{self, Tool};

#[derive(Clone, Debug, clap::Args)]
pub(crate) struct SassOptions {
    /// A PTX file, or `-` for standard input
    pub(super) file: PathBuf,

    #[command(flatten)]
    assembly: Assembly,
}

impl Context<'_> {
    /// Disassembles the file for each architecture and release. nvdisasm is looked for in
    /// `folders` first, and installed if it is missing and `install` is set.
    pub(crate) fn sass(
        &self,
        options: &SassOptions,
        folders: &[PathBuf],
        install: bool,
    ) -> Result<Finished> {
        let file = Planner::new(self, &options.assembly, false)
            .file(&source::resolve(self.cwd, &options.file))?;
        let folders = [folders, &file.settings.path].concat();
        let mut finished = Finished::default();
        for job in file.jobs() {
            let nvdisasm = match Nvdisasm::find(job.ptxas, &folders, self.cache) {
                Some(found) => found,
                None if install => {
                    Nvdisasm::probe(&toolchain::install(Tool::Nvdisasm, None)?.path, self.cache)?
                }
                None => {
                    return Err(Diagnostic::error(
                        "there is no nvdisasm to print machine code with",
                    )
                    .help("run `ptxlit toolchain install nvdisasm`"));
                }
            };
            let (code, diagnostics) = self.disassemble(job, &nvdisasm, &mut finished)?;
            finished.diagnostics.extend(diagnostics);
            let Some(code) = code else {
                finished.code = 1;
                continue;
            };
            if let Some(arch) = job.arch().filter(|_| file.jobs().count() > 1) {
                finished.stdout += &format!("// {arch}, ptxas {}\n", job.ptxas.release);
            }
            finished.stdout += &String::from_utf8_lossy(&code);
        }
        Ok(finished)
    }

    /// The code if there is any, and what there is to say.
    fn disassemble(
        &self,
        job: Job<'_>,
        nvdisasm: &Nvdisasm,
        finished: &mut Finished,
    ) -> Result<(Option<Vec<u8>>, Vec<Diagnostic>)> {
        let failure = |error: Diagnostic| Ok((None, vec![error.in_file(&job.file.source.name)]));
        let cubin = tempfile::NamedTempFile::with_suffix(".cubin")
            .map_err(|error| Diagnostic::io("write to", &std::env::temp_dir(), &error))?;
        let cell = job.assemble(self, Some(cubin.path()))?;
        finished.count(&cell);
        match (cell.status, cell.arch) {
            (Status::NotApplicable, _) => {
                return failure(Diagnostic::error(cell.reason.unwrap_or_default()));
            }
            (Status::Ok, Some(arch)) if !nvdisasm.reads(arch) => {
                return failure(unreadable(job, nvdisasm, arch));
            }
            (Status::Ok, _) => {}
            _ => return Ok((None, cell.diagnostics)),
        }
        let output =
            self.in_group(|group| nvdisasm.disassemble(group, self.cache, cubin.path()))?;
        if !output.exit.success() {
            let error = Diagnostic::error(format!("nvdisasm {} {}", nvdisasm.release, output.exit));
            return failure(error.note(String::from_utf8_lossy(&output.stderr)));
        }
        Ok((Some(output.stdout), cell.diagnostics))
    }
}

fn unreadable(job: Job<'_>, nvdisasm: &Nvdisasm, arch: Arch) -> Diagnostic {
    let target = job.file.source.header.arch().unwrap_or(arch);
    let works = |other: &&Arch| **other > arch && target.fits(**other) && nvdisasm.reads(**other);
    let error = Diagnostic::error(format!(
        "nvdisasm {} cannot read {arch} code",
        nvdisasm.release.series
    ));
    error.help(match job.ptxas.archs.iter().find(works) {
        Some(lowest) => format!("the lowest that works is `--arch {lowest}`"),
        None => format!("use the nvdisasm of CUDA {}", job.ptxas.release.series),
    })
}
