//! Why a call of ptxas failed.

use super::{Message, Ptxas, history};
use crate::process::Exit;
use crate::ptx::{Arch, Header, Version};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Cause {
    /// ptxas found fault with the PTX itself.
    Invalid,
    /// The `.target` is above the `-arch`, or tied to another. `None` is the default `-arch`.
    WrongArch { target: Arch, arch: Option<Arch> },
    /// The `.version` is newer than this release reads.
    IsaTooNew(Version),
    /// This release does not offer the architecture yet.
    ArchMissing(Arch),
    /// This release no longer offers the architecture.
    ArchDropped(Arch),
    /// This release has no 32-bit addressing.
    Ptr32Dropped,
    /// No release has 32-bit addressing for this architecture.
    Ptr32OnArch(Option<Arch>),
    /// ptxas rejected its command line, or could not open a file.
    Usage,
    /// It ended without naming an error.
    Crashed(Exit),
}

impl Cause {
    /// Sorts a failure by the errors printed. They outrank a signal: 12.0 often dies after one.
    pub(crate) fn of(
        ptxas: &Ptxas,
        header: &Header,
        arch: Option<Arch>,
        messages: &[Message],
        exit: Exit,
    ) -> Self {
        let mut errors = messages.iter().filter(|message| message.is_error()).peekable();
        let is_internal =
            |error: &&Message| error.text.to_lowercase().contains("internal compiler error");
        if errors.peek().is_none_or(is_internal) {
            return Self::Crashed(exit);
        }
        errors.find_map(|error| Self::named_by(error, ptxas, header, arch)).unwrap_or(Self::Invalid)
    }

    fn named_by(
        error: &Message,
        ptxas: &Ptxas,
        header: &Header,
        arch: Option<Arch>,
    ) -> Option<Self> {
        let says = |words| error.text.contains(words);
        let quoted_arch = || error.quoted()?.parse::<Arch>().ok();
        if says("Unsupported .version") {
            header.isa().filter(|&isa| isa > ptxas.isa).map(Self::IsaTooNew)
        } else if says("not defined for option 'gpu-name'") {
            Some(quoted_arch().map_or(Self::Usage, |arch| Self::lacking(ptxas, arch)))
        } else if says("Unsupported .target") {
            Some(Self::lacking(ptxas, quoted_arch()?))
        } else if says("specified by .target is higher")
            || (says("with .target") && says("cannot be compiled"))
        {
            let target = header.arch()?;
            Some(match ptxas.oldest_fit(target) {
                Some(_) => Self::WrongArch { target, arch },
                None => Self::lacking(ptxas, target),
            })
        } else if says("32-Bit ABI") && says("or higher") {
            Some(Self::Ptr32OnArch(arch.or(header.arch())))
        } else if says("32-Bit compilation")
            || says("32-Bit ABI")
            || says("'32' is not defined for option 'machine'")
        {
            Some(Self::Ptr32Dropped)
        } else {
            let about_the_call = [
                "Unknown option",
                "for option '",
                "could not be opened",
                "Could not open",
                "No input file",
                "Argument expected",
            ];
            (error.line.is_none() && about_the_call.into_iter().any(says)).then_some(Self::Usage)
        }
    }

    /// The cause for an architecture that `ptxas` does not offer.
    pub(crate) fn lacking(ptxas: &Ptxas, arch: Arch) -> Self {
        let dropped = match history::lifetime(arch) {
            Some(lifetime) => lifetime.first <= ptxas.release.series,
            // These were gone before the history starts.
            None => arch.is_portable() && (10..=13).contains(&arch.number),
        };
        if dropped { Self::ArchDropped(arch) } else { Self::ArchMissing(arch) }
    }

    /// Whether another release could take the same call.
    pub(crate) fn is_unsupported(self) -> bool {
        matches!(
            self,
            Self::IsaTooNew(_) | Self::ArchMissing(_) | Self::ArchDropped(_) | Self::Ptr32Dropped
        )
    }

    /// One sentence on what is wrong.
    pub(crate) fn describe(self, ptxas: &Ptxas) -> String {
        let name = format!("ptxas {}", ptxas.release.series);
        match self {
            Self::IsaTooNew(isa) => {
                format!("{name} reads PTX up to ISA {}, and this is `.version {isa}`", ptxas.isa)
            }
            _ => self.said_of(&name),
        }
    }

    /// The same in words that hold for every release with this cause, which is called `name`.
    pub(crate) fn said_of(self, name: &str) -> String {
        match self {
            Self::Invalid => "invalid PTX".into(),
            Self::WrongArch { target, arch: None } => {
                format!("`.target {target}` is above the default `-arch` of {name}")
            }
            Self::WrongArch { target, arch: Some(arch) } if target.number > arch.number => {
                format!("`.target {target}` is above `-arch={arch}`")
            }
            Self::WrongArch { target, arch: Some(arch) } => {
                format!("`.target {target}` code cannot be assembled for `-arch={arch}`")
            }
            Self::IsaTooNew(isa) => format!("{name} is too old for PTX ISA {isa}"),
            Self::ArchMissing(arch) => match history::lifetime(arch) {
                Some(lifetime) => {
                    format!("{name} lacks {arch}, which came with {}", lifetime.first)
                }
                None => {
                    format!("{name} lacks {arch}, as does every release that ptxlit knows")
                }
            },
            Self::ArchDropped(arch) => {
                match history::lifetime(arch).and_then(|lifetime| lifetime.dropped) {
                    Some(dropped) => format!("{name} lacks {arch}, which {dropped} dropped"),
                    None => format!("{name} has dropped {arch}"),
                }
            }
            Self::Ptr32Dropped => format!("{name} no longer supports 32-bit addressing"),
            Self::Ptr32OnArch(arch) => {
                let arch = arch.unwrap_or(history::FIRST_64_BIT_ONLY);
                format!("{arch} has no 32-bit addressing, in any release of ptxas")
            }
            Self::Usage => format!("{name} rejected its command line"),
            Self::Crashed(exit) => format!("{name} crashed: it {exit}"),
        }
    }

    /// The line of the header that the cause is about.
    pub(crate) fn line(self, header: &Header) -> Option<usize> {
        let target = header.target.as_ref();
        match self {
            Self::IsaTooNew(_) => header.version.as_ref().map(|version| version.line),
            Self::WrongArch { .. } => target.map(|target| target.line),
            Self::ArchMissing(arch) | Self::ArchDropped(arch) => {
                target.filter(|target| target.value == arch).map(|target| target.line)
            }
            Self::Ptr32Dropped | Self::Ptr32OnArch(_) => {
                header.address_size.as_ref().map(|size| size.line)
            }
            Self::Invalid | Self::Usage | Self::Crashed(_) => None,
        }
    }
}
