//! Brace expansion: `{a,b}` and `{1..3}`.

use super::Part;

const MAX_WORDS: usize = 1024;
const MAX_BRACES: usize = 256;

#[derive(Clone)]
pub enum Piece<'a> {
    Part(&'a Part),
    /// An item of a sequence.
    Item(String),
}

/// The words that a word stands for, or `None` if they are too many.
pub fn expand(word: &[Part]) -> Option<Vec<Vec<Piece<'_>>>> {
    let mut pending = vec![word.iter().map(Piece::Part).collect::<Vec<_>>()];
    match word.iter().filter(|part| matches!(part, Part::Brace('{'))).count() {
        0 => return Some(pending),
        braces if braces > MAX_BRACES => return None,
        _ => {}
    }
    let mut words = Vec::new();
    while let Some(word) = pending.pop() {
        let Some((open, close, choices)) = (0..word.len()).find_map(|open| group(&word, open))
        else {
            words.push(word);
            continue;
        };
        if words.len() + pending.len() + choices.len() > MAX_WORDS {
            return None;
        }
        pending.extend(
            choices.iter().rev().map(|choice| [&word[..open], choice, &word[close + 1..]].concat()),
        );
    }
    Some(words)
}

/// The group that opens at `open`: its ends and its choices.
fn group<'a>(word: &[Piece<'a>], open: usize) -> Option<(usize, usize, Vec<Vec<Piece<'a>>>)> {
    let Piece::Part(Part::Brace('{')) = word[open] else { return None };
    let (mut depth, mut start, mut choices) = (0, open + 1, Vec::new());
    for (at, piece) in word.iter().enumerate().skip(start) {
        match (piece, depth) {
            (Piece::Part(Part::Brace('}')), 0) if choices.is_empty() => {
                let [Piece::Part(Part::Text { text, quoted: false })] = &word[start..at] else {
                    return None;
                };
                return Some((
                    open,
                    at,
                    sequence(text)?.map(|item| vec![Piece::Item(item)]).collect(),
                ));
            }
            (Piece::Part(Part::Brace(end @ (',' | '}'))), 0) => {
                choices.push(word[start..at].to_vec());
                start = at + 1;
                if *end == '}' {
                    return Some((open, at, choices));
                }
            }
            (Piece::Part(Part::Brace('{')), _) => depth += 1,
            (Piece::Part(Part::Brace('}')), _) => depth -= 1,
            _ => {}
        }
    }
    None
}

fn sequence(text: &str) -> Option<impl Iterator<Item = String>> {
    let (from, rest) = text.split_once("..")?;
    let (to, step) = rest.split_once("..").unwrap_or((rest, "1"));
    let step = usize::try_from(step.parse::<i32>().ok()?.unsigned_abs()).ok()?.max(1);
    let letters =
        [from, to].iter().all(|end| matches!(end.as_bytes(), [c] if c.is_ascii_alphabetic()));
    let value =
        |end: &str| if letters { end.bytes().next().map(i64::from) } else { end.parse().ok() };
    let padded = [from, to].iter().any(|end| end.len() > 1 && end.starts_with('0'));
    let width = if padded { from.len().max(to.len()) } else { 0 };
    let (from, to): (i64, i64) = (value(from)?, value(to)?);
    let values = (0..=from.abs_diff(to)).step_by(step).take(MAX_WORDS + 1);
    Some(values.map(move |by| {
        let value = if from <= to {
            from.wrapping_add_unsigned(by)
        } else {
            from.wrapping_sub_unsigned(by)
        };
        if letters { char::from(value as u8).to_string() } else { format!("{value:0width$}") }
    }))
}
