//! The releases of ptxas that guards are judged by. None of them needs to be installed.

use std::sync::LazyLock;

use crate::ptx::{Arch, Header, Version};
use crate::ptxas::{Cause, Ptxas, Vocabulary, history};
use crate::script::{Condition, Features};

/// Guards need not keep out releases before this one, unless the suite says so.
pub(super) const OLDEST: Version = Version::new(11, 0);

pub(super) struct Release {
    pub(super) ptxas: Ptxas,
    pub(super) features: Features,
}

/// Every known release from `oldest` on. The newest is always among them.
pub(super) fn since(oldest: Version) -> &'static [Release] {
    static ALL: LazyLock<Vec<Release>> = LazyLock::new(|| {
        let release =
            |ptxas: Ptxas| Release { features: ptxas.features().into_iter().collect(), ptxas };
        history::all().map(release).collect()
    });
    &ALL[ALL.partition_point(|release| release.series() < oldest).min(ALL.len() - 1)..]
}

fn newest() -> &'static Ptxas {
    &since(Version::new(u16::MAX, 0))[0].ptxas
}

/// A feature that ptxas defines.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Name {
    Present,
    Release(Version),
    Isa(Version),
    Arch(Arch),
    Ptr32,
}

impl Name {
    pub(super) fn parse(name: &str) -> Option<Self> {
        match name.strip_prefix("ptxas")? {
            "" => Some(Self::Present),
            "-ptr32" => Some(Self::Ptr32),
            rest if rest.starts_with("-sm_") => rest[1..].parse().ok().map(Self::Arch),
            rest => match rest.strip_prefix("-isa-") {
                Some(isa) => Version::parse(isa).map(Self::Isa),
                None => Version::parse(rest.strip_prefix('-')?).map(Self::Release),
            },
        }
    }

    pub(super) fn vocabulary(self) -> Option<Vocabulary> {
        match self {
            Self::Present => None,
            Self::Release(_) => Some(Vocabulary::Releases),
            _ => Some(Vocabulary::Capabilities),
        }
    }

    /// Whether no known release has it, but one soon to come may.
    pub(super) fn is_upcoming(self) -> bool {
        let is_next =
            |version: Version, known: Version| version > known && version.major <= known.major + 1;
        let highest = newest().archs.last().map_or(0, |arch| arch.number);
        match self {
            Self::Release(series) => is_next(series, newest().release.series),
            Self::Isa(isa) => is_next(isa, newest().isa),
            Self::Arch(arch) => {
                history::lifetime(arch).is_none() && (100..2 * highest).contains(&arch.number)
            }
            Self::Present | Self::Ptr32 => false,
        }
    }
}

/// Whether `condition` can have `value` under `release`, or without a ptxas. Other features
/// differ between machines, so they can be anything.
pub(super) fn can_be(value: bool, condition: &Condition, release: Option<&Release>) -> bool {
    let none = Features::new();
    let is_so = || condition.holds(release.map_or(&none, |release| &release.features)) == value;
    match condition {
        Condition::Not(inner) => can_be(!value, inner, release),
        Condition::All(parts) | Condition::Any(parts) => {
            match matches!(condition, Condition::All(_)) == value {
                true => parts.iter().all(|part| can_be(value, part, release)),
                false => parts.iter().any(|part| can_be(value, part, release)),
            }
        }
        Condition::Feature(name) => Name::parse(name).is_none() || is_so(),
        Condition::Pattern(name, _) => !name.starts_with("ptxas") || is_so(),
    }
}

/// A call of ptxas, as far as it decides which releases can carry it out.
#[derive(Clone, Debug)]
pub(super) struct Job {
    pub(super) isa: Version,
    pub(super) target: Arch,
    pub(super) is_32_bit: bool,
    /// Each `-arch` on the line. The last counts, but a release must know them all.
    pub(super) archs: Vec<Arch>,
    /// The major version of the suite's LLVM, if the line calls `%ptxas-verify`.
    pub(super) verify_of_llvm: Option<u32>,
}

impl Job {
    /// `None` for text that is no PTX.
    pub(super) fn new(ptx: &[u8], archs: Vec<Arch>, verify_of_llvm: Option<u32>) -> Option<Self> {
        let header = Header::parse(ptx);
        Some(Self {
            isa: header.isa()?,
            target: header.arch()?,
            is_32_bit: header.is_32_bit(),
            archs,
            verify_of_llvm,
        })
    }

    pub(super) fn is_upcoming(&self) -> bool {
        Name::Isa(self.isa).is_upcoming()
            || self.archs.iter().chain([&self.target]).any(|&arch| Name::Arch(arch).is_upcoming())
    }
}

impl Release {
    pub(super) fn series(&self) -> Version {
        self.ptxas.release.series
    }

    /// Why this release cannot do the job, if it cannot.
    pub(super) fn obstacle(&self, job: &Job) -> Option<Cause> {
        let ptxas = &self.ptxas;
        let given = job.archs.last().copied().or(ptxas.verify_arch(job.verify_of_llvm));
        let arch = given.unwrap_or(history::default_arch(self.series()));
        if job.is_32_bit && arch.max(job.target) >= history::FIRST_64_BIT_ONLY {
            Some(Cause::Ptr32OnArch(Some(arch.max(job.target))))
        } else if job.isa > ptxas.isa {
            Some(Cause::IsaTooNew(job.isa))
        } else if job.is_32_bit && !ptxas.ptr32 {
            Some(Cause::Ptr32Dropped)
        } else if ptxas.oldest_fit(job.target).is_none() {
            Some(Cause::lacking(ptxas, job.target))
        } else if let Some(&missing) = job.archs.iter().find(|&&arch| !ptxas.offers(arch)) {
            Some(Cause::lacking(ptxas, missing))
        } else {
            (!job.target.fits(arch)).then_some(Cause::WrongArch { target: job.target, arch: given })
        }
    }
}
