//! What the other files of a folder say, so that a test is judged alike alone and in its suite.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use crate::ptxas::Vocabulary;
use crate::script::Script;
use crate::suite::Test;

/// The RUN lines of each folder's tests, read at most once.
#[derive(Default)]
pub(super) struct Survey(Mutex<HashMap<PathBuf, Arc<OnceLock<Arc<Folder>>>>>);

#[derive(Default)]
struct Folder {
    /// How many more guards name capabilities than name releases.
    capability_lead: isize,
    /// The RUN lines that call FileCheck and name a file beside the test.
    borrowing_lines: Vec<String>,
}

impl Survey {
    /// The vocabulary of most guards in the test's folder, or else in the nearest above that has any.
    pub(super) fn vocabulary(&self, test: &Test) -> Option<Vocabulary> {
        let folders =
            test.path.ancestors().skip(1).map(|folder| test.suite.source_root.join(folder));
        folders.map(|folder| self.folder(&folder, test).capability_lead).find_map(|lead| match lead
        {
            0 => None,
            1.. => Some(Vocabulary::Capabilities),
            _ => Some(Vocabulary::Releases),
        })
    }

    /// The RUN lines of other tests that may give this file to FileCheck.
    pub(super) fn borrowers(&self, test: &Test) -> Vec<String> {
        let source = test.source();
        let name = format!("/{}", source.file_name().unwrap_or_default().to_string_lossy());
        let folder = self.folder(source.parent().unwrap_or(&source), test);
        folder.borrowing_lines.iter().filter(|line| line.contains(&name)).cloned().collect()
    }

    fn folder(&self, path: &Path, test: &Test) -> Arc<Folder> {
        let mut folders = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let slot = folders.entry(path.to_owned()).or_default().clone();
        drop(folders);
        slot.get_or_init(|| Arc::new(Folder::read(path, test))).clone()
    }
}

impl Folder {
    fn read(path: &Path, test: &Test) -> Self {
        let entries = path.read_dir().into_iter().flatten().flatten();
        let files = entries.filter(|entry| {
            test.config.is_test(&entry.file_name().to_string_lossy()) && entry.path().is_file()
        });
        let mut folder = Self::default();
        for script in files.filter_map(|file| Script::parse(&std::fs::read(file.path()).ok()?).ok())
        {
            let texts = script.steps.iter().map(|step| step.text.as_str());
            let guarded =
                texts.clone().flat_map(|text| text.split([' ', '(', ')', '!', '&', '|', '%']));
            for name in guarded.chain(script.guards().flat_map(|guard| guard.condition.names())) {
                folder.capability_lead +=
                    match super::releases::Name::parse(name).and_then(|name| name.vocabulary()) {
                        Some(Vocabulary::Capabilities) => 1,
                        Some(Vocabulary::Releases) => -1,
                        None => 0,
                    };
            }
            let borrows = |text: &&str| {
                text.contains("FileCheck") && (text.contains("%S/") || text.contains("%p/"))
            };
            folder.borrowing_lines.extend(texts.filter(borrows).map(String::from));
        }
        folder
    }
}
