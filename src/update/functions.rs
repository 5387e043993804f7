//! Cuts llc's output into function bodies, in the form in which checks quote them.

use std::collections::HashMap;

use super::note::{Effect, Filter};

/// llc prints this comment before the brace that closes a function.
const END: &str = "// -- End function";

/// The functions that one RUN line compiled.
#[derive(Debug, Default)]
pub(super) struct Functions {
    pub(super) order: Vec<String>,
    pub(super) bodies: HashMap<String, Vec<String>>,
}

impl Functions {
    pub(super) fn cut(ptx: &str, filters: &[Filter]) -> Self {
        let mut functions = Self::default();
        let chunks = ptx.split_inclusive(END).filter_map(|chunk| chunk.strip_suffix(END));
        for (name, body) in chunks.filter_map(definition) {
            let lines = filtered(body.trim_end().lines(), filters).into_iter().map(tidy);
            functions.order.push(name.to_owned());
            functions.bodies.insert(name.to_owned(), lines.collect());
        }
        functions
    }
}

/// The name of the function that `chunk` ends with, and all after its parameters.
fn definition(chunk: &str) -> Option<(&str, &str)> {
    let starts = chunk.match_indices("\n.").map(|(at, _)| &chunk[at + 1..]);
    [chunk].into_iter().chain(starts).find_map(|text| {
        let (name, rest) = signature(text)?;
        let (_, rest) = rest.split_once(')')?;
        // One comment after the parameters belongs to the signature, even on the next line.
        let body = match rest.trim_start().strip_prefix("//") {
            Some(comment) => comment.split_once('\n')?.1,
            None => rest.strip_prefix('\n')?,
        };
        (!body.starts_with(';')).then_some((name, body))
    })
}

/// Splits `.visible .func (result) name(rest`. A declaration has its `(` on the next line.
fn signature(text: &str) -> Option<(&str, &str)> {
    const OPENINGS: [&str; 5] = [".visible ", ".weak ", ".extern ", ".func ", ".entry "];
    let opening =
        |text| OPENINGS.iter().find_map(|word| str::strip_prefix(text, word)).map(str::trim_start);
    let mut rest = std::iter::successors(opening(text), |&text| opening(text)).last()?;
    if rest.starts_with('(') {
        rest = rest.split_once(')')?.1.trim_start();
    }
    let (name, rest) = rest.split_at(rest.find(['(', ' ', '\n'])?);
    Some((name, rest.strip_prefix('(')?))
}

/// The first filter that matches a line decides. Once any filter keeps lines, the rest are dropped.
fn filtered<'a>(lines: impl Iterator<Item = &'a str>, filters: &[Filter]) -> Vec<&'a str> {
    let keeps_by_default = filters.iter().all(|filter| filter.effect != Effect::Keep);
    let mut kept = Vec::new();
    for line in lines {
        let matches = |filter: &&Filter| filter.regex.is_match(line).unwrap_or(false);
        let (stops, others): (Vec<_>, Vec<_>) =
            filters.iter().filter(matches).partition(|filter| filter.effect == Effect::Stop);
        if others.first().map_or(keeps_by_default, |filter| filter.effect == Effect::Keep) {
            kept.push(line);
        }
        if !stops.is_empty() {
            break;
        }
    }
    kept
}

/// A leading tab becomes two spaces, and any later run of blanks becomes one.
fn tidy(line: &str) -> String {
    let mut tidied = String::with_capacity(line.len() + 1);
    let mut after_blank = false;
    for (at, c) in line.trim_end_matches([' ', '\t']).char_indices() {
        let is_blank = matches!(c, ' ' | '\t');
        match c {
            '\t' if at == 0 => tidied += "  ",
            _ if !is_blank => tidied.push(c),
            _ if !after_blank => tidied.push(' '),
            _ => {}
        }
        after_blank = is_blank && at > 0;
    }
    tidied
}

#[cfg(test)]
mod tests {
    use super::*;

    const PTX: &str = "\
.extern .func  (.param .b32 r) declared
(
\t.param .b32 p
)
;
.visible .global .u32 g;
.visible .func  (.param .b32 r) scale(
\t.param .b32 p
)          // @scale
{
\tmov.b32 \t%r1,  2;

        // kept
\tret;
           // -- End function
}
.entry empty()
.maxntid 32
{
           // -- End function
}
";

    #[test]
    fn bodies_run_from_the_parameters_to_the_end_mark() {
        let functions = Functions::cut(PTX, &[]);
        assert_eq!(functions.order, ["scale", "empty"]);
        assert_eq!(
            functions.bodies["scale"],
            ["{", "  mov.b32 %r1, 2;", "", "  // kept", "  ret;"]
        );
        assert_eq!(functions.bodies["empty"], [".maxntid 32", "{"]);
    }

    #[test]
    fn the_first_matching_filter_decides() {
        let body = |filters: &[(Effect, &str)]| {
            let filter = |&(effect, pattern)| Filter {
                effect,
                regex: fancy_regex::Regex::new(pattern).unwrap(),
            };
            Functions::cut(PTX, &filters.iter().map(filter).collect::<Vec<_>>()).bodies["scale"]
                .join("|")
        };
        assert_eq!(body(&[(Effect::Drop, "mov"), (Effect::Keep, ";")]), "  ret;");
        assert_eq!(body(&[(Effect::Stop, "mov")]), "{|  mov.b32 %r1, 2;");
    }

    proptest::proptest! {
        #![proptest_config(crate::testing::seeded(512))]

        #[test]
        fn any_text_yields_only_names_that_it_holds(
            ptx in r"(\.func |\.visible |\(|\)|\n|f|é|;|//| |// -- End function){0,24}",
        ) {
            let names = Functions::cut(&ptx, &[]).order;
            let is_there = |name: &String| ptx.contains(&format!("{name}("));
            proptest::prop_assert!(names.iter().all(is_there));
        }
    }
}
