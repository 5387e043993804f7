//! Which CUDA release brought or dropped what.
//!
//! This only words advice, such as which guard to write. Features and verdicts come from probing,
//! so a release that is newer than these tables works all the same.
//! The rows from 11.7 on agree with probes of the releases themselves; older ones have no wheel.

use super::{Ptxas, Release};
use crate::ptx::{Arch, Version};

const fn v(major: u16, minor: u16) -> Version {
    Version::new(major, minor)
}

/// Each known release, and the newest PTX that it reads. 12.7 was never published.
#[rustfmt::skip]
pub(crate) const RELEASES: &[(Version, Version)] = &[
    (v(7, 0), v(4, 2)), (v(7, 5), v(4, 3)), (v(8, 0), v(5, 0)),
    (v(9, 0), v(6, 0)), (v(9, 1), v(6, 1)), (v(9, 2), v(6, 2)),
    (v(10, 0), v(6, 3)), (v(10, 1), v(6, 4)), (v(10, 2), v(6, 5)),
    (v(11, 0), v(7, 0)), (v(11, 1), v(7, 1)), (v(11, 2), v(7, 2)), (v(11, 3), v(7, 3)),
    (v(11, 4), v(7, 4)), (v(11, 5), v(7, 5)), (v(11, 6), v(7, 6)), (v(11, 7), v(7, 7)),
    (v(11, 8), v(7, 8)),
    (v(12, 0), v(8, 0)), (v(12, 1), v(8, 1)), (v(12, 2), v(8, 2)), (v(12, 3), v(8, 3)),
    (v(12, 4), v(8, 4)), (v(12, 5), v(8, 5)), (v(12, 6), v(8, 5)), (v(12, 8), v(8, 7)),
    (v(12, 9), v(8, 8)),
    (v(13, 0), v(9, 0)), (v(13, 1), v(9, 1)), (v(13, 2), v(9, 2)), (v(13, 3), v(9, 3)),
    (v(13, 4), v(9, 4)),
];

/// Architectures by number, the first known release that offers them, and the first that does not.
#[rustfmt::skip]
const ARCHS: &[(&[u16], Version, Option<Version>)] = &[
    (&[20, 21], v(7, 0), Some(v(9, 0))),
    (&[30, 32], v(7, 0), Some(v(11, 0))),
    (&[35, 37], v(7, 0), Some(v(12, 0))),
    (&[50, 52, 53], v(7, 0), Some(v(13, 0))),
    (&[60, 61, 62], v(8, 0), Some(v(13, 0))),
    (&[70], v(9, 0), Some(v(13, 0))),
    (&[72], v(9, 1), Some(v(13, 0))),
    (&[75], v(10, 0), None),
    (&[80], v(11, 0), None),
    (&[86], v(11, 1), None),
    (&[87], v(11, 4), None),
    (&[89, 90], v(11, 8), None),
    (&[100, 120], v(12, 8), None),
    (&[101], v(12, 8), Some(v(13, 0))),
    (&[103, 121], v(12, 9), None),
    (&[88, 110], v(13, 0), None),
    (&[107], v(13, 4), None),
];

/// The first release that assembles no `.address_size 32`.
pub(crate) const PTR32_DROPPED: Version = v(12, 1);
/// The first architecture without 32-bit addressing in any release.
pub(crate) const FIRST_64_BIT_ONLY: Arch = Arch::sm(90);

/// The releases that offer an architecture.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Lifetime {
    pub(crate) first: Version,
    /// The first release without it.
    pub(crate) dropped: Option<Version>,
}

pub(crate) fn first_with_isa(isa: Version) -> Option<Version> {
    RELEASES.iter().find(|&&(_, newest)| newest >= isa).map(|&(release, _)| release)
}

/// Whether `isa` exists. There is no 8.9, although it is below 9.0.
pub(crate) fn knows_isa(isa: Version) -> bool {
    RELEASES.iter().any(|&(_, newest)| newest.major == isa.major && newest >= isa)
}

/// Every known architecture without a suffix, in no particular order.
pub(crate) fn portable_archs() -> impl Iterator<Item = Arch> {
    ARCHS.iter().flat_map(|(numbers, ..)| numbers.iter().copied().map(Arch::sm))
}

/// `None` for an architecture that no known release offers.
pub(crate) fn lifetime(arch: Arch) -> Option<Lifetime> {
    let &(_, first, dropped) = ARCHS.iter().find(|(numbers, ..)| numbers.contains(&arch.number))?;
    let first = if arch.is_portable() {
        first
    } else if arch.is_family() {
        (arch.number >= 100).then_some(first.max(v(12, 9)))?
    } else {
        (arch.number >= 90).then_some(first.max(v(12, 0)))?
    };
    Some(Lifetime { first, dropped })
}

/// What a release assembles for without `-arch`.
pub(crate) fn default_arch(series: Version) -> Arch {
    Arch::sm(match series.major {
        ..9 => 20,
        9 | 10 => 30,
        11 | 12 => 52,
        _ => 75,
    })
}

/// What probing each known release would find, from the oldest on. None of them can be called.
pub(crate) fn all() -> impl Iterator<Item = Ptxas> {
    RELEASES.iter().map(|&(series, isa)| {
        let numbers = ARCHS.iter().flat_map(|(numbers, ..)| *numbers);
        let names =
            numbers.flat_map(|number| ["", "f", "a"].map(|suffix| format!("sm_{number}{suffix}")));
        let is_offered = |arch: &Arch| {
            lifetime(*arch).is_some_and(|life| {
                life.first <= series && life.dropped.is_none_or(|end| series < end)
            })
        };
        let mut archs: Vec<Arch> = names.flat_map(|name| name.parse()).filter(is_offered).collect();
        archs.sort_unstable();
        Ptxas {
            path: Default::default(),
            release: Release { series, build: 0 },
            isa,
            archs,
            ptr32: series < PTR32_DROPPED,
            executable: None,
        }
    })
}

#[cfg(test)]
mod tests {
    use super::super::toolchain::Tool;
    use super::*;
    use crate::cache::Cache;

    #[test]
    fn it_agrees_with_the_installed_releases() {
        for installed in Tool::Ptxas.installed() {
            let series = installed.release.series;
            if let Some(known) = all().find(|known| known.release.series == series) {
                let real = Ptxas::probe(&installed.path, &Cache::disabled()).unwrap();
                let facts = |ptxas: Ptxas| (ptxas.isa, ptxas.archs, ptxas.ptr32);
                assert_eq!(facts(known), facts(real), "ptxas {series}");
            }
        }
    }
}
