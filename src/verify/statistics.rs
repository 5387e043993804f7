//! What `ptxas -v` says about each function.

use foldhash::HashMap;

use crate::ptxas::{Message, Severity};

/// The "Function properties" of one function, in bytes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Frame {
    pub(super) stack: u64,
    pub(super) spill_stores: u64,
    pub(super) spill_loads: u64,
}

impl Frame {
    /// The stores or, so that a spill never shows as 0, the loads where ptxas lists only those.
    pub(super) fn spilled(&self) -> u64 {
        if self.spill_stores > 0 { self.spill_stores } else { self.spill_loads }
    }
}

/// What follows "Compiling entry function".
#[derive(Debug, Default)]
pub(super) struct Entry {
    pub(super) name: String,
    pub(super) registers: Option<u64>,
    pub(super) cumulative_stack: u64,
    pub(super) shared: u64,
    pub(super) constant: u64,
    /// The kernel's own, and those of the copies of functions that were compiled for it.
    pub(super) frames: HashMap<String, Frame>,
}

#[derive(Debug, Default)]
pub(super) struct Statistics {
    pub(super) entries: Vec<Entry>,
    /// For each function, the largest figures among its copies.
    pub(super) frames: HashMap<String, Frame>,
    /// The file's own `.const` variables.
    pub(super) constant: u64,
}

impl Statistics {
    /// Takes the statistics out of `messages`, and returns the rest with them.
    pub(super) fn extract(mut messages: Vec<Message>) -> (Self, Vec<Message>) {
        let mut statistics = Self::default();
        messages
            .retain(|message| message.severity != Severity::Info || !statistics.absorb(message));
        (statistics, messages)
    }

    pub(super) fn is_empty(&self) -> bool {
        self.entries.is_empty() && self.frames.is_empty()
    }

    fn absorb(&mut self, message: &Message) -> bool {
        let text = message.text.as_str();
        if text.starts_with("Compiling entry function") {
            self.entries.push(Entry {
                name: message.quoted().unwrap_or_default().into(),
                ..Entry::default()
            });
        } else if let Some((name, text)) =
            text.strip_prefix("Function properties for ").and_then(|rest| rest.split_once('\n'))
        {
            let frame = Frame {
                stack: sum(text, "bytes stack frame"),
                spill_stores: sum(text, "bytes spill stores"),
                spill_loads: sum(text, "bytes spill loads"),
            };
            if let Some(entry) = self.entries.last_mut() {
                entry.frames.insert(name.into(), frame);
            }
            let largest = self.frames.entry(name.into()).or_default();
            largest.stack = largest.stack.max(frame.stack);
            largest.spill_stores = largest.spill_stores.max(frame.spill_stores);
            largest.spill_loads = largest.spill_loads.max(frame.spill_loads);
        } else if let (Some(text), Some(entry)) =
            (text.strip_prefix("Used "), self.entries.last_mut())
        {
            entry.registers = text.contains(" registers").then(|| sum(text, "registers"));
            entry.cumulative_stack = sum(text, "bytes cumulative stack size");
            entry.shared = sum(text, "bytes smem");
            entry.constant = sum(text, "bytes cmem[");
        } else if text.contains(" bytes gmem") {
            self.constant = sum(text, "bytes cmem[3]");
        } else {
            return text.starts_with("Compile time");
        }
        true
    }
}

/// Adds up the numbers before `unit` in a list such as "8 bytes cmem[0], 16+8 bytes cmem[2]".
fn sum(list: &str, unit: &str) -> u64 {
    let items = list.split(',').filter_map(|item| item.trim().split_once(' '));
    let numbers =
        items.filter(|(_, rest)| rest.starts_with(unit)).flat_map(|(number, _)| number.split('+'));
    // Some releases print a spill as a negative number.
    numbers
        .filter_map(|number| number.parse::<i64>().ok())
        .map(i64::unsigned_abs)
        .fold(0, u64::saturating_add)
}
