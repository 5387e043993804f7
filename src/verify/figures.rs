//! What a kernel uses together with the functions that it calls.
//!
//! A kernel's own line of `ptxas -v` leaves out its callees' spills, shows a stack of 0 under
//! recursion, and knows nothing of what a linker or a launch will add.

use std::collections::BTreeMap;
use std::fmt;

use foldhash::{HashMap, HashSet};
use regex::Regex;
use serde::{Deserialize, Serialize};

use super::statistics::{Entry, Frame, Statistics};
use crate::ptx::{Function, Outline, demangle};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum Resource {
    Registers,
    /// Bytes of spill stores.
    Spills,
    Stack,
    Shared,
    Constant,
}

impl Resource {
    pub(super) const ALL: [Self; 5] =
        [Self::Registers, Self::Spills, Self::Stack, Self::Shared, Self::Constant];

    pub(super) fn name(self) -> &'static str {
        match self {
            Self::Registers => "registers",
            Self::Spills => "spills",
            Self::Stack => "stack",
            Self::Shared => "shared",
            Self::Constant => "constant",
        }
    }

    /// What a kernel does with `amount`, as in "uses 40 registers".
    pub(super) fn predicate(self, amount: impl fmt::Display) -> String {
        match self {
            Self::Registers => format!("uses {amount} registers"),
            Self::Spills => format!("spills {amount} bytes"),
            Self::Stack => format!("uses {amount} bytes of stack"),
            Self::Shared | Self::Constant => {
                format!("uses {amount} bytes of {} memory", self.name())
            }
        }
    }
}

/// Why a figure is only a lower bound.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "kebab-case")]
pub(super) enum Bound {
    Recursion,
    IndirectCall,
    Alloca,
    SeparateCompilation,
    DynamicShared,
}

impl fmt::Display for Bound {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Recursion => "recursion leaves the stack without a bound",
            Self::IndirectCall => "a call through a pointer leaves the stack without a bound",
            Self::Alloca => "`alloca` grows the stack at run time",
            Self::SeparateCompilation => "under `-c`, the linker adds callees and variables",
            Self::DynamicShared => "dynamic shared memory gets its size at launch",
        })
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Figure {
    pub(super) value: u64,
    pub(super) bound: Option<Bound>,
}

/// The value, and a `+` if it is a lower bound.
impl fmt::Display for Figure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{}", self.value, if self.bound.is_some() { "+" } else { "" })
    }
}

/// A kernel, or under `-c` a function that no kernel of the file calls.
#[derive(Clone, Debug)]
pub(super) struct Kernel {
    pub(super) name: String,
    pub(super) demangled: String,
    pub(super) is_function: bool,
    pub(super) line: Option<usize>,
    /// ptxas gives only spills and stack for a function.
    pub(super) figures: BTreeMap<Resource, Figure>,
    pub(super) spill_loads: u64,
    /// The called functions that spill, and how much.
    pub(super) spilling_callees: Vec<(String, u64)>,
}

impl Kernel {
    pub(super) fn matches(&self, pattern: &Regex) -> bool {
        pattern.is_match(&self.name) || pattern.is_match(&self.demangled)
    }

    /// "kernel `name`".
    pub(super) fn title(&self) -> String {
        format!("{} `{}`", if self.is_function { "function" } else { "kernel" }, self.demangled)
    }
}

/// The kernels of one call, in the order of the file.
pub(super) fn measure(
    statistics: &Statistics,
    outline: &Outline<'_>,
    is_separate: bool,
) -> Vec<Kernel> {
    let module = Module { statistics, outline, is_separate };
    let mut called = HashSet::default();
    let mut kernels = Vec::new();
    for entry in &statistics.entries {
        let reach = module.reach(&entry.name, Some(entry));
        kernels.push(module.kernel(&entry.name, Some(entry), &reach));
        called.extend(reach.functions.iter().map(|function| function.name));
    }
    for function in outline.functions.iter().filter(|_| is_separate) {
        if !called.contains(function.name) && statistics.frames.contains_key(function.name) {
            kernels.push(module.kernel(function.name, None, &module.reach(function.name, None)));
        }
    }
    kernels.sort_by_key(|kernel| kernel.line);
    kernels
}

struct Module<'a> {
    statistics: &'a Statistics,
    outline: &'a Outline<'a>,
    is_separate: bool,
}

/// What a function can get to by calls, itself included. A call through a pointer can lead to
/// any function whose address is taken.
#[derive(Default)]
struct Reach<'a> {
    functions: Vec<&'a Function<'a>>,
    /// The stack that each needs with its callees. `None` while it is being explored.
    depths: HashMap<&'a str, Option<u64>>,
    /// The frames of the deepest chain of calls by name.
    stack: u64,
    is_recursive: bool,
    calls_undefined: bool,
}

impl Reach<'_> {
    fn any(&self, has: fn(&Function<'_>) -> bool) -> bool {
        self.functions.iter().any(|function| has(function))
    }
}

impl<'a> Module<'a> {
    /// That of the copy made for `entry`, if there is one. An inlined function has none.
    fn frame(&self, name: &str, entry: Option<&Entry>) -> Frame {
        let own = entry.and_then(|entry| entry.frames.get(name));
        own.or(self.statistics.frames.get(name)).copied().unwrap_or_default()
    }

    fn reach(&self, root: &str, entry: Option<&Entry>) -> Reach<'a> {
        let mut reach = Reach::default();
        if let Some(function) = self.outline.get(root) {
            self.explore(function, entry, &mut reach);
            reach.stack = reach.depths[function.name].unwrap_or(0);
        }
        if reach.any(|function| function.calls_through_pointer) {
            let functions = self.outline.functions.iter();
            for pointee in
                functions.filter(|function| function.is_address_taken && !function.is_kernel)
            {
                self.explore(pointee, entry, &mut reach);
            }
        }
        reach
    }

    /// A depth-first search, with a stack of its own since chains of calls can be long.
    fn explore(&self, root: &'a Function<'a>, entry: Option<&Entry>, reach: &mut Reach<'a>) {
        let mut pending = vec![(root, false)];
        while let Some((function, is_explored)) = pending.pop() {
            let callees = function.callees.iter().filter_map(|callee| self.outline.get(callee));
            if is_explored {
                let deepest =
                    callees.filter_map(|callee| *reach.depths.get(callee.name)?).max().unwrap_or(0);
                let own = self.frame(function.name, entry).stack;
                reach.depths.insert(function.name, Some(own.saturating_add(deepest)));
            } else if let Some(depth) = reach.depths.get(function.name) {
                reach.is_recursive |= depth.is_none();
            } else {
                reach.depths.insert(function.name, None);
                reach.functions.push(function);
                reach.calls_undefined |= callees.clone().count() < function.callees.len();
                pending.push((function, true));
                pending.extend(callees.map(|callee| (callee, false)));
            }
        }
    }

    /// Each function that may run for `name`, with its frame.
    fn frames(
        &self,
        name: &'a str,
        entry: Option<&'a Entry>,
        reach: &Reach<'a>,
    ) -> BTreeMap<&'a str, Frame> {
        // Such as the slow path of a division, which ptxas adds itself.
        let helpers = entry
            .into_iter()
            .flat_map(|entry| entry.frames.keys())
            .filter(|name| self.outline.get(name).is_none());
        let names = reach.functions.iter().map(|function| function.name);
        let names = names.chain(helpers.map(String::as_str)).chain([name]);
        names.map(|name| (name, self.frame(name, entry))).collect()
    }

    fn kernel(&self, name: &'a str, entry: Option<&'a Entry>, reach: &Reach<'a>) -> Kernel {
        let linked = |needs_linker: bool| {
            (self.is_separate && needs_linker).then_some(Bound::SeparateCompilation)
        };
        let is_indirect = reach.any(|function| function.calls_through_pointer);
        let calls = is_indirect || reach.any(|function| !function.callees.is_empty());
        let unknown_callee = linked(is_indirect || reach.calls_undefined);
        let stack_bound = (reach.is_recursive.then_some(Bound::Recursion))
            .or(is_indirect.then_some(Bound::IndirectCall))
            .or(reach.any(|function| function.grows_stack).then_some(Bound::Alloca))
            .or(linked(calls));
        let shared_bound =
            (reach.any(|function| function.uses_dynamic_shared).then_some(Bound::DynamicShared))
                .or(linked(calls || reach.any(|function| function.uses_outer_shared)));

        let frames = self.frames(name, entry, reach);
        let cumulative = entry.map_or(0, |entry| entry.cumulative_stack);
        let figures = [
            (Resource::Registers, entry.and_then(|entry| entry.registers), linked(calls)),
            (Resource::Spills, Some(frames.values().map(Frame::spilled).sum()), unknown_callee),
            (
                Resource::Stack,
                Some(reach.stack.max(cumulative).max(frames[name].stack)),
                stack_bound,
            ),
            (Resource::Shared, entry.map(|entry| entry.shared), shared_bound),
            (
                Resource::Constant,
                entry.map(|entry| entry.constant + self.statistics.constant),
                unknown_callee,
            ),
        ];
        let callees =
            frames.iter().filter(|&(&callee, frame)| callee != name && frame.spilled() > 0);
        Kernel {
            name: name.into(),
            demangled: demangle(name),
            is_function: entry.is_none(),
            line: self.outline.get(name).map(|function| *function.lines.start()),
            figures: figures
                .into_iter()
                .filter_map(|(resource, value, bound)| {
                    Some((resource, Figure { value: value?, bound }))
                })
                .collect(),
            spill_loads: frames.values().map(|frame| frame.spill_loads).sum(),
            spilling_callees: callees
                .map(|(callee, frame)| (demangle(callee), frame.spilled()))
                .collect(),
        }
    }
}
