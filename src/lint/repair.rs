//! Chooses the `-arch` and the guard for a call of ptxas.
//!
//! A repair never takes a line away from a release under which it works, and keeps what the old
//! guard says beyond that, since it may keep out a release with a bug.

use super::Policy;
use super::releases::{self, Job, Name, Release};
use crate::ptx::{Arch, Version};
use crate::ptxas::{Cause, Vocabulary, history};
use crate::script::Condition;

/// What to change on a line. `None` leaves that part as it is.
#[derive(Debug, Default, PartialEq, Eq)]
pub(super) struct Repair {
    pub(super) arch: Option<Arch>,
    pub(super) guard: Option<String>,
}

/// A line as it stands.
pub(super) struct Line<'a> {
    pub(super) job: &'a Job,
    /// The `-arch` values that a new one would not replace, because a substitution brings them.
    pub(super) fixed_archs: &'a [Arch],
    pub(super) guard: Option<&'a Condition>,
    /// The releases that the test as a whole runs under.
    pub(super) releases: Vec<&'static Release>,
    /// Whether it is yet to be written, and so runs nowhere.
    pub(super) is_new: bool,
}

impl Line<'_> {
    /// `None` if no release can do the job.
    pub(super) fn repair(&self, policy: &Policy) -> Option<Repair> {
        let old_terms = match self.guard {
            Some(Condition::All(terms)) => terms.iter().collect(),
            guard => Vec::from_iter(guard),
        };
        let is_about_ptxas =
            |term: &Condition| term.names().iter().all(|name| Name::parse(name).is_some());
        let other_terms = old_terms.iter().copied().filter(|term| !is_about_ptxas(term)).collect();
        let (mut kept, arch, job) =
            [old_terms.clone(), other_terms].into_iter().find_map(|terms| {
                let (arch, job) = self.choose_arch(&self.admitted(&terms))?;
                Some((terms, arch, job))
            })?;
        let is_sound = self.admitted(&kept).iter().all(|release| release.obstacle(&job).is_none());
        if is_sound && kept.len() == old_terms.len() && !self.is_new {
            return Some(Repair { arch, guard: None });
        }

        let mut terms = needed_terms(&job, policy);
        let needed: Vec<_> = terms.iter().filter_map(|term| Condition::parse(term).ok()).collect();
        let adds_nothing = |term: &Condition| {
            let meeting = policy.releases.iter().filter(|release| meets(release, needed.iter()));
            is_about_ptxas(term)
                && meeting.into_iter().all(|release| meets(release, [term].into_iter()))
        };
        kept.retain(|term| !adds_nothing(term));
        let kept_ptxas: Vec<_> = kept.iter().filter(|term| is_about_ptxas(term)).collect();
        // `ptxas-12.0` says all that `ptxas` does, and `!ptxas-12.0` all that `!ptxas-13.0` does.
        let is_implied = |term: &Condition| {
            let is_release = term
                .names()
                .iter()
                .all(|name| matches!(Name::parse(name), Some(Name::Present | Name::Release(_))));
            let mut machines = policy.releases.iter().map(Some).chain([None]);
            let implies = |machine| {
                !kept_ptxas.iter().all(|old| releases::can_be(true, old, machine))
                    || releases::can_be(true, term, machine)
            };
            is_release && !kept_ptxas.is_empty() && machines.all(implies)
        };
        terms = needed.iter().filter(|term| !is_implied(term)).map(Condition::to_string).collect();
        terms.extend(kept.iter().map(|term| match term {
            Condition::Any(_) => format!("({term})"),
            _ => term.to_string(),
        }));
        terms.sort_by_key(|term| term.starts_with('!'));
        Some(Repair { arch, guard: Some(terms.join(" && ")) })
    }

    fn admitted(&self, terms: &[&Condition]) -> Vec<&'static Release> {
        self.releases
            .iter()
            .copied()
            .filter(|release| meets(release, terms.iter().copied()))
            .collect()
    }

    /// The new `-arch`, if one is needed, and the job with it.
    fn choose_arch(&self, admitted: &[&Release]) -> Option<(Option<Arch>, Job)> {
        let able = |job: &Job| -> Vec<Version> {
            admitted
                .iter()
                .filter(|release| release.obstacle(job).is_none())
                .map(|release| release.series())
                .collect()
        };
        let mut working = able(self.job);
        let misfits = admitted
            .iter()
            .any(|release| matches!(release.obstacle(self.job), Some(Cause::WrongArch { .. })));
        if !misfits && !working.is_empty() {
            return Some((None, self.job.clone()));
        } else if self.is_new {
            working.clear();
        }
        let candidate =
            |arch: Arch| {
                let job = Job { archs: [self.fixed_archs, &[arch]].concat(), ..self.job.clone() };
                let able = able(&job);
                (!able.is_empty() && working.iter().all(|series| able.contains(series)))
                    .then_some((able.len(), arch, job))
            };
        let mut offered: Vec<_> =
            admitted.iter().flat_map(|release| &release.ptxas.archs).copied().collect();
        offered.sort_unstable();
        offered.dedup();
        let widest =
            || offered.into_iter().rev().filter_map(candidate).max_by_key(|(reach, ..)| *reach);
        let (_, arch, job) = candidate(self.job.target).or_else(widest)?;
        Some((Some(arch), job))
    }
}

fn meets<'a>(release: &Release, mut terms: impl Iterator<Item = &'a Condition>) -> bool {
    terms.all(|term| releases::can_be(true, term, Some(release)))
}

/// The terms of a guard that admits the releases which can do the job, and no others.
fn needed_terms(job: &Job, policy: &Policy) -> Vec<String> {
    let oldest = &policy.releases[0];
    if policy.vocabulary() == Vocabulary::Capabilities {
        let archs = job.archs.iter().map(|arch| format!("ptxas-{arch}"));
        let isa = (job.isa > oldest.ptxas.isa).then(|| Vocabulary::Capabilities.isa_guard(job.isa));
        let ptr32 = job.is_32_bit.then(|| Vocabulary::Capabilities.ptr32_guard());
        let terms: Vec<_> = archs.chain(isa).chain(ptr32).collect();
        return if terms.is_empty() { vec!["ptxas".into()] } else { terms };
    }
    let all = releases::since(Version::new(0, 0));
    // The `-arch` fits by now, except as the default of a release too old to count.
    let is_able =
        |release: &Release| matches!(release.obstacle(job), None | Some(Cause::WrongArch { .. }));
    let last = all.iter().rposition(is_able).unwrap_or_default();
    let first =
        all[..last].iter().rposition(|release| !is_able(release)).map_or(0, |before| before + 1);
    let first = Some(all[first].series())
        .filter(|&first| first >= oldest.series())
        .unwrap_or(history::RELEASES[0].0);
    release_terms(first, all.get(last + 1).map(Release::series))
}

/// The terms that admit the releases from `first` up to but not including `end`.
pub(super) fn release_terms(first: Version, end: Option<Version>) -> Vec<String> {
    // LLVM's configurations name no release before 9.0.
    let from = if first > Version::new(9, 0) { format!("ptxas-{first}") } else { "ptxas".into() };
    [from].into_iter().chain(end.map(|end| format!("!ptxas-{end}"))).collect()
}
