//! Lends the cores that have run out of tests to the tests that are still running.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering};

use crate::process::Group;

/// The number of jobs, out of `-j`, that nothing is using.
#[derive(Debug, Default)]
pub(crate) struct Slots(AtomicUsize);

impl Slots {
    pub(crate) fn give(&self, count: usize) {
        self.0.fetch_add(count, Ordering::Relaxed);
    }

    fn take(&self) -> bool {
        self.0
            .fetch_update(Ordering::Relaxed, Ordering::Relaxed, |free| free.checked_sub(1))
            .is_ok()
    }

    /// What doing `items` one by one would give, up to the first result that `ends` the series.
    /// Free slots work ahead, and the group of any item past the end is cancelled.
    pub(super) fn in_order<I: Sync, T: Send + Sync>(
        &self,
        items: &[I],
        parent: &Group,
        work: impl Fn(&I, &Group) -> T + Sync,
        ends: impl Fn(&T) -> bool + Sync,
    ) -> Vec<T> {
        let groups: Vec<_> = items.iter().map(|_| parent.child(None)).collect();
        let results: Vec<_> = items.iter().map(|_| OnceLock::new()).collect();
        let next = AtomicUsize::new(0);
        let take_item =
            || Some(next.fetch_add(1, Ordering::Relaxed)).filter(|&at| at < items.len());
        let do_item = |at: usize| {
            if ends(results[at].get_or_init(|| work(&items[at], &groups[at]))) {
                next.store(items.len(), Ordering::Relaxed);
                groups[at + 1..].iter().for_each(Group::cancel);
            }
        };
        std::thread::scope(|scope| {
            while let Some(at) = take_item() {
                let waiting = items.len().saturating_sub(next.load(Ordering::Relaxed));
                for _ in (0..waiting).take_while(|_| self.take()) {
                    // If no thread can be had, this one does the work.
                    let _ = std::thread::Builder::new().spawn_scoped(scope, || {
                        std::iter::from_fn(take_item).for_each(do_item);
                        self.give(1);
                    });
                }
                do_item(at);
            }
        });
        let mut results: Vec<_> = results.into_iter().map_while(OnceLock::into_inner).collect();
        results.truncate(results.iter().position(ends).map_or(usize::MAX, |at| at + 1));
        results
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Barrier;

    use super::*;

    #[test]
    fn items_overlap_and_those_after_a_failure_are_cancelled_and_dropped() {
        let (slots, all_running) = (Slots::default(), Barrier::new(3));
        slots.give(2);
        let work = |&item: &&'static str, group: &Group| {
            all_running.wait();
            while item == "hangs" && !group.is_cancelled() {
                std::thread::yield_now();
            }
            item
        };
        let results =
            slots.in_order(&["passes", "fails", "hangs"], &Group::default(), work, |&item| {
                item == "fails"
            });
        assert_eq!(results, ["passes", "fails"]);
        assert_eq!(slots.0.into_inner(), 2);
    }
}
