//! `%if condition %{ ... %} %else %{ ... %}`.

use super::{Condition, Features, MAX_DEPTH};

/// A stretch of a RUN line. All text borrows from the line, so its position can be recovered.
#[derive(Debug)]
pub(crate) enum Piece<'a> {
    Text(&'a str),
    If { written: &'a str, condition: Condition, then: Vec<Self>, otherwise: Vec<Self> },
}

/// Text of a RUN line that its `%if` left out.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Dropped {
    pub(crate) text: String,
    /// The part of the guard that decided it, such as "`ptxas-sm_90` is false".
    pub(crate) because: String,
}

pub(crate) fn parse(line: &str) -> Result<Vec<Piece<'_>>, String> {
    if !line.contains("%if ") {
        return Ok(vec![Piece::Text(line)]);
    }
    pieces(&mut { line }, 0)
}

/// Reads up to the end, or when nested up to and including the closing `%}`.
fn pieces<'a>(rest: &mut &'a str, depth: usize) -> Result<Vec<Piece<'a>>, String> {
    if depth > MAX_DEPTH {
        return Err(format!("`%if` nests more than {MAX_DEPTH} deep"));
    }
    let mut result = Vec::new();
    loop {
        let mut marks = rest.match_indices('%').map(|(at, _)| rest.split_at(at));
        let mark =
            marks.find(|(_, mark)| mark.starts_with("%if") || depth > 0 && mark.starts_with("%}"));
        let (text, mark) = match mark {
            Some(found) => found,
            None if depth == 0 => (*rest, ""),
            None => return Err("a `%{` of this `%if` has no `%}`".into()),
        };
        result.push(Piece::Text(text));
        if !mark.starts_with("%if") {
            *rest = mark.strip_prefix("%}").unwrap_or(mark);
            return Ok(result);
        }
        let guarded = mark.strip_prefix("%if ").ok_or("`%if` must be followed by a space")?;
        let (written, body) = guarded.split_once("%{").ok_or("`%if` has no `%{`")?;
        let condition = Condition::parse(written)?;
        *rest = body;
        let then = pieces(rest, depth + 1)?;
        let mut otherwise = Vec::new();
        if let Some(after) = rest.trim_start().strip_prefix("%else") {
            *rest = after.trim_start().strip_prefix("%{").ok_or("`%else` has no `%{`")?;
            otherwise = pieces(rest, depth + 1)?;
        }
        result.push(Piece::If { written: written.trim(), condition, then, otherwise });
    }
}

/// The text that `features` select. What they leave out is added to `dropped`.
pub(crate) fn select(pieces: &[Piece], features: &Features, dropped: &mut Vec<Dropped>) -> String {
    let mut kept = String::new();
    for piece in pieces {
        match piece {
            Piece::Text(text) => kept += text,
            Piece::If { condition, then, otherwise, .. } => {
                let (taken, left) =
                    if condition.holds(features) { (then, otherwise) } else { (otherwise, then) };
                if !left.is_empty() {
                    dropped.push(Dropped {
                        text: all_text(left),
                        because: condition.explain(features),
                    });
                }
                kept += &select(taken, features, dropped);
            }
        }
    }
    kept
}

fn all_text(pieces: &[Piece]) -> String {
    let text = |piece: &Piece| match piece {
        Piece::Text(text) => (*text).to_owned(),
        Piece::If { then, otherwise, .. } => format!("{} {}", all_text(then), all_text(otherwise)),
    };
    pieces.iter().map(text).collect()
}
