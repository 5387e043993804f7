//! Holds back a fix of a condition's spelling if the condition would then keep a ptxas line from a
//! release that runs it now. The author may well mean that, but has to say so.

use super::finding::{self, Finding};
use super::releases::Release;
use super::source::Source;
use super::{Policy, Rule, keywords};
use crate::inspect::Workshop;

pub(super) fn withhold_narrowing(
    source: &Source,
    policy: &Policy,
    workshop: &Workshop,
    findings: &mut [Finding],
) {
    let respells_condition = |finding: &&mut Finding| {
        finding.is_fixable()
            && (matches!(finding.rule, Rule::UnknownFeature | Rule::GuardVocabulary)
                || keywords::mended_by(finding).is_some())
    };
    let mut suspects: Vec<_> = findings.iter_mut().filter(respells_condition).collect();
    if suspects.is_empty() || !source.commands.calls().any(|call| call.runs_ptxas()) {
        return;
    }
    let reach = |source: &Source| -> Vec<_> {
        let releases = policy.releases.iter();
        releases
            .map(|release| ptxas_calls(source, release))
            .collect()
    };
    let before = reach(source);
    for finding in &mut suspects {
        let contents = finding::apply(source.contents, std::slice::from_ref(finding));
        let Ok(mended) = Source::read(source.test, &contents, workshop) else {
            continue;
        };
        let mut counts = policy
            .releases
            .iter()
            .zip(before.iter().zip(reach(&mended)));
        if let Some((release, _)) = counts.rfind(|(_, (before, after))| after < before) {
            let series = release.series();
            finding.withhold_fix(&format!("ptxas {series} then gets less of this test"));
        }
    }
}

/// How many calls of ptxas run under `release`, in a test that is expected to pass.
fn ptxas_calls(source: &Source, release: &Release) -> usize {
    let mut features = source.test.config.vocabulary.features.clone();
    features.extend(release.features.iter().cloned());
    let script = &source.script;
    if script.unmet_requirement(&features).is_some()
        || script.exclusion(&features).is_some()
        || script.expects_failure(&features)
    {
        return 0;
    }
    let runs = source.commands.calls().filter(|call| {
        let mut guards = call.command.guards.iter();
        call.runs_ptxas() && guards.all(|(condition, value)| condition.holds(&features) == *value)
    });
    runs.count()
}
