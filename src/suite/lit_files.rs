//! Where lit's Python files are: configurations, their site versions, and the `lit` package.

use std::path::{Path, PathBuf};

use super::Options;

#[derive(Clone, Copy)]
pub(super) enum Kind {
    /// `lit.site.cfg`, which a build generates and which loads the main one.
    Site,
    Main,
    Local,
}

/// The configuration file of that kind in `folder`.
pub(super) fn find(folder: &Path, kind: Kind, options: &Options) -> Option<PathBuf> {
    let prefix = options.config_prefix.as_deref().unwrap_or("lit");
    let middle = match kind {
        Kind::Site => ".site",
        Kind::Main => "",
        Kind::Local => ".local",
    };
    ["cfg.py", "cfg"]
        .iter()
        .map(|end| folder.join(format!("{prefix}{middle}.{end}")))
        .find(|file| file.exists())
}

/// The file that makes `folder` the root of a lit suite.
pub(super) fn root(folder: &Path, options: &Options) -> Option<PathBuf> {
    find(folder, Kind::Site, options).or_else(|| find(folder, Kind::Main, options))
}

/// The site configuration that `build` holds for the source folder `root`. A build mirrors the
/// end of the source path: `llvm/test` is its `test`, and `clang/test` its `tools/clang/test`.
pub(super) fn site_in_build(root: &Path, build: &Path, options: &Options) -> Option<PathBuf> {
    let bases: Vec<_> = root.ancestors().collect();
    let tails = bases.iter().rev().filter_map(|base| root.strip_prefix(base).ok());
    tails
        .flat_map(|tail| [build.join(tail), build.join("tools").join(tail)])
        .find_map(|folder| find(&folder, Kind::Site, options))
}

/// Whether `file` is the main configuration of LLVM's own tests, which works only through the
/// site configuration of a build.
pub(super) fn is_llvms_own(file: &Path, options: &Options) -> bool {
    let folder = file.parent().unwrap_or(file);
    let names_llvm = |text: String| {
        text.lines().any(|line| line.replace('\'', "\"").trim() == "config.name = \"LLVM\"")
    };
    find(folder, Kind::Site, options).is_none()
        && (folder.ends_with("llvm/test") || std::fs::read_to_string(file).is_ok_and(names_llvm))
}

/// The folder with the `lit` package of the LLVM checkout that `file` is in or was built from.
pub(super) fn checkouts_package(file: &Path) -> Option<PathBuf> {
    let source_of_build = |folder: &Path| {
        let cache = std::fs::read_to_string(folder.join("CMakeCache.txt")).ok()?;
        let entry = cache.lines().find(|line| line.starts_with("LLVM_SOURCE_DIR:"))?;
        Some(PathBuf::from(entry.split_once('=')?.1))
    };
    file.ancestors()
        .flat_map(|folder| {
            source_of_build(folder).into_iter().chain([folder.to_owned(), folder.join("llvm")])
        })
        .map(|llvm| llvm.join("utils/lit"))
        .find(|folder| folder.join("lit/__init__.py").exists())
}
