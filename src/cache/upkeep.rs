//! Measuring the cache, keeping it within its limit, and emptying it.

use std::fs::{self, File};
use std::io::{self, Seek, Write};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use super::{Cache, TEMPORARY_PREFIX};

/// Sizes count in whole disk blocks.
const BLOCK: u64 = 4096;
/// Grows by a byte for each block written since the last eviction. Appending needs no lock, and
/// tells a run when to evict without a look at the other entries.
const LEDGER: &str = ".ptxlit-written";

struct Entry {
    path: PathBuf,
    size: u64,
    used: SystemTime,
}

/// A number of entries and the bytes they take up.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Usage {
    pub(crate) entries: usize,
    pub(crate) bytes: u64,
}

impl Usage {
    fn of(entries: &[Entry]) -> Self {
        let is_whole = |entry: &&Entry| {
            entry.path.file_name().is_some_and(|name| name.as_encoded_bytes()[0] != b'.')
        };
        Self {
            entries: entries.iter().filter(is_whole).count(),
            bytes: entries.iter().map(|entry| entry.size).sum(),
        }
    }
}

impl Cache {
    pub(crate) fn usage(&self) -> io::Result<Usage> {
        self.entries().map_or(Ok(Usage::default()), |folder| Ok(Usage::of(&list(&folder)?)))
    }

    /// Deletes results and test timings, and nothing that ptxlit did not write.
    pub(crate) fn clear(&self) -> io::Result<Usage> {
        let usage = self.usage()?;
        for folder in self.entries().into_iter().chain(self.root().map(|root| root.join("timings")))
        {
            list(&folder)?.iter().try_for_each(|entry| remove(&entry.path))?;
            // It stays if it holds someone else's files.
            let _ = fs::remove_dir(folder);
        }
        Ok(usage)
    }

    /// How much may be written between two evictions, and the size of the largest entry.
    pub(super) fn slack(&self) -> u64 {
        self.limit / 8
    }

    /// Notes that `size` bytes were written, and evicts if it is time to.
    pub(super) fn account(&self, folder: &Path, size: u64) -> io::Result<()> {
        let mut ledger = File::options().append(true).create(true).open(folder.join(LEDGER))?;
        ledger.write_all(&vec![b'.'; size.div_ceil(BLOCK) as usize])?;
        if ledger.stream_position()? * BLOCK < self.slack() {
            return Ok(());
        }
        ledger.set_len(0)?;
        let mut entries = list(folder)?;
        entries.sort_unstable_by_key(|entry| std::cmp::Reverse(entry.used));
        let mut kept = 0;
        for entry in entries {
            kept += entry.size;
            if kept > self.limit - self.slack() && !entry.path.ends_with(LEDGER) {
                remove(&entry.path)?;
            }
        }
        Ok(())
    }
}

/// ptxlit's files in `folder`: those named after a hash, and what a killed run left half written.
fn list(folder: &Path) -> io::Result<Vec<Entry>> {
    let files = match fs::read_dir(folder) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(Vec::new()),
        files => files?,
    };
    let entry = |file: fs::DirEntry| {
        let name = file.file_name().into_string().ok()?;
        let stem = name.split('.').next()?;
        let is_hash = stem.len() >= 16 && stem.bytes().all(|byte| byte.is_ascii_hexdigit());
        let metadata = file.metadata().ok().filter(fs::Metadata::is_file)?;
        (is_hash || name.starts_with(TEMPORARY_PREFIX)).then_some(Entry {
            path: file.path(),
            size: metadata.len().next_multiple_of(BLOCK),
            used: metadata.modified().ok()?,
        })
    };
    Ok(files.flatten().filter_map(entry).collect())
}

/// Another run may have removed the file first.
fn remove(path: &Path) -> io::Result<()> {
    match fs::remove_file(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
        result => result,
    }
}

#[cfg(test)]
mod tests {
    use super::super::Key;
    use super::super::tests::cache_in;
    use super::*;

    #[test]
    fn it_stays_within_its_limit_and_evicts_what_was_not_used() {
        let folder = tempfile::tempdir().unwrap();
        let cache = cache_in(folder.path(), 64 * BLOCK);
        let key = |number: u8| Key::new("test").with([number]);
        for number in 0..100 {
            cache.put(key(number), b"value");
            let path = cache.entries().unwrap().join(key(number).file_name());
            let long_ago = SystemTime::UNIX_EPOCH + std::time::Duration::from_secs(number.into());
            File::open(path).unwrap().set_modified(long_ago).unwrap();
            assert!(cache.get(key(0)).is_some());
            assert!(cache.usage().unwrap().bytes <= cache.limit);
        }
        assert!(cache.get(key(1)).is_none() && cache.get(key(99)).is_some());
    }
}
