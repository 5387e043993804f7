//! Holds back a fix of a condition's spelling if the condition would then keep a ptxas line from a
//! release that runs it now. The author may well mean that, but has to say so.

use std::collections::BTreeSet;

use super::finding::{self, Finding};
use super::releases::Release;
use super::source::Source;
use super::{Policy, Rule, keywords, trial};
use crate::inspect::{Call, Workshop};

pub(super) fn withhold_narrowing(
    source: &Source,
    policy: &Policy,
    workshop: &Workshop,
    findings: &mut [Finding],
) {
    let is_suspect = |finding: &Finding| {
        finding.is_fixable()
            && (matches!(finding.rule, Rule::UnknownFeature | Rule::GuardVocabulary)
                || keywords::mended_by(finding).is_some())
    };
    if !findings.iter().any(is_suspect) || !source.commands.calls().any(|call| call.runs_ptxas()) {
        return;
    }
    let before: Vec<_> =
        (policy.releases.iter()).map(|release| (release, ptxas_lines(source, release))).collect();
    trial::sift(findings, is_suspect, |fixes| {
        let contents = finding::apply(source.contents, fixes);
        let mended = Source::read(source.test, &contents, workshop).ok()?;
        let (release, _) = (before.iter())
            .rfind(|(release, lines)| !lines.is_subset(&ptxas_lines(&mended, release)))?;
        Some(format!("ptxas {} then gets less of this test", release.series()))
    });
}

/// The lines that call ptxas under `release`, in a test that is expected to pass.
fn ptxas_lines(source: &Source, release: &Release) -> BTreeSet<usize> {
    let mut features = source.test.config.vocabulary.features.clone();
    features.extend(release.features.iter().cloned());
    let script = &source.script;
    if script.unmet_requirement(&features).is_some()
        || script.exclusion(&features).is_some()
        || script.expects_failure(&features)
    {
        return BTreeSet::new();
    }
    let runs = source.commands.calls().filter(|call| {
        let mut guards = call.command.guards.iter();
        call.runs_ptxas() && guards.all(|(condition, value)| condition.holds(&features) == *value)
    });
    runs.map(Call::line).collect()
}
