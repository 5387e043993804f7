//! The functions of a PTX file, and what each refers to.

use std::collections::BTreeSet;
use std::ops::RangeInclusive;

use foldhash::HashMap;

use super::tokens::{Token, Tokens};

/// A `.entry` or `.func` with a body.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Function<'a> {
    pub(crate) name: &'a str,
    pub(crate) is_kernel: bool,
    pub(crate) lines: RangeInclusive<usize>,
    /// What it calls by name, defined in this file or not.
    pub(crate) callees: BTreeSet<&'a str>,
    pub(crate) calls_through_pointer: bool,
    /// Whether the file names it other than to call it, so that a pointer may lead to it.
    pub(crate) is_address_taken: bool,
    /// Whether it has an `alloca` instruction.
    pub(crate) grows_stack: bool,
    /// Whether it names an `.extern .shared` array, whose size is set at launch.
    pub(crate) uses_dynamic_shared: bool,
    /// Whether it names a `.shared` variable that is declared outside of functions.
    pub(crate) uses_outer_shared: bool,
}

/// The functions that a file defines, in order.
#[derive(Debug, Default)]
pub(crate) struct Outline<'a> {
    pub(crate) functions: Vec<Function<'a>>,
    index: HashMap<&'a str, usize>,
}

/// What a name that is declared outside of functions stands for.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Symbol {
    Function { is_address_taken: bool },
    Shared { is_dynamic: bool },
}

#[derive(Default)]
struct Declared<'a>(HashMap<&'a [u8], Symbol>);

impl Declared<'_> {
    /// Notes a use of `token` other than a call.
    fn mention(&mut self, token: Token<'_>) -> Option<Symbol> {
        let symbol = token.is_name().then(|| self.0.get_mut(token.text))??;
        if let Symbol::Function { is_address_taken } = symbol {
            *is_address_taken = true;
        }
        Some(*symbol)
    }
}

impl<'a> Outline<'a> {
    pub(crate) fn of(ptx: &'a [u8]) -> Self {
        let mut outline = Self::default();
        let mut declared = Declared::default();
        let mut aliases = Vec::new();
        let mut tokens = Tokens::new(ptx);
        let mut is_extern = false;
        while let Some(token) = tokens.next() {
            match token.text {
                b".entry" | b".func" => {
                    if let Some(function) = function(token, &mut tokens, &mut declared) {
                        outline.index.insert(function.name, outline.functions.len());
                        outline.functions.push(function);
                    }
                }
                b".shared" => {
                    let names = statement(&mut tokens).filter(Token::is_name);
                    declared.0.extend(
                        names.map(|name| (name.text, Symbol::Shared { is_dynamic: is_extern })),
                    );
                }
                b".alias" => {
                    let mut names = statement(&mut tokens).filter(Token::is_name);
                    aliases.extend(names.next().zip(names.next()));
                }
                _ => drop(declared.mention(token)),
            }
            is_extern = token.text == b".extern";
        }
        for (alias, original) in aliases {
            if let Some(&position) = outline.index.get(original.as_str()) {
                outline.index.insert(alias.as_str(), position);
            }
        }
        for (name, &position) in &outline.index {
            let taken = Symbol::Function { is_address_taken: true };
            outline.functions[position].is_address_taken |=
                declared.0.get(name.as_bytes()) == Some(&taken);
        }
        outline
    }

    /// The function of this name or alias.
    pub(crate) fn get(&self, name: &str) -> Option<&Function<'a>> {
        self.index.get(name).map(|&position| &self.functions[position])
    }

    pub(crate) fn around(&self, line: usize) -> Option<&Function<'a>> {
        let position = self.functions.partition_point(|function| *function.lines.end() < line);
        self.functions.get(position).filter(|function| function.lines.contains(&line))
    }
}

/// The tokens up to the next `;`.
fn statement<'a>(tokens: &mut Tokens<'a>) -> impl Iterator<Item = Token<'a>> {
    tokens.take_while(|token| token.text != b";")
}

/// The first name outside parentheses, which is that of a function after `.func` or `call`.
fn function_name<'a>(tokens: &mut Tokens<'a>) -> Option<Token<'a>> {
    let mut depth = 0_isize;
    statement(tokens).find(|token| {
        depth += isize::from(token.text == b"(") - isize::from(token.text == b")");
        depth == 0 && token.is_name()
    })
}

/// Reads what follows `keyword`. A declaration without a body gives `None`.
fn function<'a>(
    keyword: Token<'a>,
    tokens: &mut Tokens<'a>,
    declared: &mut Declared<'a>,
) -> Option<Function<'a>> {
    let name = function_name(tokens)?;
    declared.0.entry(name.text).or_insert(Symbol::Function { is_address_taken: false });
    loop {
        match tokens.next()?.text {
            b";" => return None,
            b"{" => break,
            b".pragma" => statement(tokens).for_each(drop),
            _ => {}
        }
    }
    let mut function = Function {
        name: name.as_str(),
        is_kernel: keyword.text == b".entry",
        lines: keyword.line..=usize::MAX,
        callees: BTreeSet::new(),
        calls_through_pointer: false,
        is_address_taken: false,
        grows_stack: false,
        uses_dynamic_shared: false,
        uses_outer_shared: false,
    };
    let mut depth = 1_usize;
    let mut starts_instruction = true;
    while let Some(token) = tokens.next() {
        match token.text {
            b"{" => depth += 1,
            b"}" if depth == 1 => {
                function.lines = keyword.line..=token.line;
                break;
            }
            b"}" => depth -= 1,
            b"alloca" if starts_instruction => function.grows_stack = true,
            b"call" if starts_instruction => match function_name(tokens) {
                Some(callee)
                    if matches!(declared.0.get(callee.text), Some(Symbol::Function { .. })) =>
                {
                    function.callees.insert(callee.as_str());
                }
                _ => function.calls_through_pointer = true,
            },
            b".extern" => {
                function.uses_dynamic_shared |=
                    tokens.next().is_some_and(|space| space.text == b".shared")
            }
            _ => {
                if let Some(Symbol::Shared { is_dynamic }) = declared.mention(token) {
                    function.uses_dynamic_shared |= is_dynamic;
                    function.uses_outer_shared = true;
                }
            }
        }
        // An operand follows a comma, a bracket or a modifier, and may be named like an opcode.
        starts_instruction = !matches!(token.text[0], b',' | b'[' | b'(' | b'.');
    }
    Some(function)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    const MODULE: &str = r#".extern .func (.param .b32 r) puts(.param .b64 s);
.extern .shared .align 4 .b8 tile[];
.file 1 "a{.entry x"
.func (.param .b32 r) helper() // .entry not_this() {
{ mov.u32 a, tile; { call.uni (r), puts, (s); } }
.visible .entry kernel(.param .u64 p) .maxnreg 32 .pragma "nounroll";
{
  @p call helper;
  call (r), %rd1, (s), prototype;
  alloca.u64 a, 8;
}
"#;

    #[test]
    fn it_finds_bodies_calls_and_dynamic_memory() {
        let outline = Outline::of(MODULE.as_bytes());
        let [helper, kernel] = &outline.functions[..] else { panic!("{outline:?}") };
        assert_eq!((helper.name, &helper.callees), ("helper", &["puts"].into()));
        assert_eq!((kernel.name, &kernel.callees), ("kernel", &["helper"].into()));
        let traits = |f: &Function| {
            [f.is_kernel, f.calls_through_pointer, f.grows_stack, !f.uses_dynamic_shared]
        };
        assert_eq!((traits(helper), traits(kernel)), ([false; 4], [true; 4]));
        let around = |line| outline.around(line).map(|function| function.name);
        assert_eq!([3, 5, 11, 12].map(around), [None, Some("helper"), Some("kernel"), None]);
    }

    proptest! {
        #![proptest_config(crate::testing::seeded(256))]

        #[test]
        fn damaged_input_still_gives_functions_in_order(
            edits in prop::collection::vec((0..MODULE.len(), prop::sample::select(&b"{}();\"/*\n\xff"[..])), 0..8),
            length in 0..MODULE.len(),
        ) {
            let mut text = MODULE.as_bytes().to_vec();
            edits.into_iter().for_each(|(at, byte)| text[at] = byte);
            let outline = Outline::of(&text[..length]);
            prop_assert!(outline.functions.is_sorted_by(|a, b| a.lines.end() <= b.lines.start()));
        }
    }
}
