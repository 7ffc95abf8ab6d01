//! The `if` of a table entry's `when`.

use super::options::{Declaration, Flag, Parsed};
use crate::shell::{Arg, HOLE};
use toolgate_policy::wildcard;

/// How far a condition holds. Only what is sure may lower an answer; what is possible raises it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Truth {
    No,
    /// Only if words in doubt turn out as two things at once, such as a flag and its value.
    Conceivable,
    /// Only if a word in doubt turns out that way.
    Possible,
    /// By a flag that may mean something else.
    Seen,
    Sure,
}

impl Truth {
    fn of(holds: bool) -> Self {
        if holds { Self::Sure } else { Self::No }
    }

    fn not(self) -> Self {
        match self {
            Self::No => Self::Sure,
            Self::Conceivable | Self::Possible | Self::Seen => Self::Seen,
            Self::Sure => Self::No,
        }
    }
}

/// Terms apart by spaces must all hold; a term is alternatives apart by `|`, negated by a first `!`.
pub fn holds(condition: &str, parsed: &Parsed, level: usize) -> Truth {
    let term = |term: &str| {
        let atoms = term.trim_start_matches('!').split('|');
        let truth = atoms.map(|it| atom(it, parsed, level)).max().unwrap_or(Truth::No);
        if term.starts_with('!') { truth.not() } else { truth }
    };
    let both = |a: Truth, b: Truth| {
        if (a, b) == (Truth::Possible, Truth::Possible) { Truth::Conceivable } else { a.min(b) }
    };
    condition.split(' ').map(term).reduce(both).unwrap_or(Truth::No)
}

fn atom(atom: &str, parsed: &Parsed, level: usize) -> Truth {
    let is_leaf = level + 1 == parsed.levels.len();
    if atom == "--" {
        return Truth::of(is_leaf && parsed.dashes.is_some());
    }
    if atom.starts_with('-') {
        return flag(atom, parsed, level);
    }
    if !is_leaf {
        return Truth::No;
    }
    if let Some(count) = atom.strip_prefix('#') {
        let (wanted, have) =
            (count.trim_end_matches('+').parse().unwrap_or(0), parsed.operands.len());
        let truth = Truth::of(have == wanted || have > wanted && count.ends_with('+'));
        let single = parsed.operands.iter().filter(|it| !it.is_several()).count();
        return if single < have && (single <= wanted || count.ends_with('+')) {
            truth.max(Truth::Possible)
        } else {
            truth
        };
    }
    let nth =
        atom.split_once(':').and_then(|(nth, pattern)| Some((nth.parse::<usize>().ok()?, pattern)));
    let (skip, take, pattern) =
        nth.map_or((0, usize::MAX, atom), |(nth, it)| (nth.saturating_sub(1), 1, it));
    parsed
        .operands
        .iter()
        .skip(skip)
        .take(take)
        .map(|it| fits(pattern, it))
        .max()
        .unwrap_or(Truth::No)
}

fn flag(atom: &str, parsed: &Parsed, level: usize) -> Truth {
    let (name, pattern) = atom.split_once('=').map_or((atom, None), |(name, it)| (name, Some(it)));
    let truth = |flag: &Flag| {
        let truth = match (pattern, &flag.value) {
            (Some(pattern), Some(value)) => fits(pattern, value),
            (Some(_), None) => Truth::No,
            // `--dry-run=false` is no dry run.
            (None, Some(value)) if value.is_unknown() && !flag.declaration.needs_value() => {
                Truth::Seen
            }
            (None, Some(value))
                if ["false", "f", "none", "no", "off", "0"]
                    .contains(&&*value.text.to_lowercase()) =>
            {
                Truth::Seen
            }
            (None, _) => Truth::Sure,
        };
        if flag.doubtful { truth.min(Truth::Seen) } else { truth }
    };
    let truths = parsed
        .flags
        .iter()
        .filter(|flag| flag.is(name) && flag.level.is_none_or(|it| it == level))
        .map(truth);
    // Repeated with another value, it is sure only if every one agrees.
    let found = truths
        .reduce(|a, b| if a == b { a } else { a.max(b).min(Truth::Seen) })
        .unwrap_or(Truth::No);
    // A parent's own options cannot come after its subcommand, where the word in doubt stands.
    let mut shared = parsed.levels.iter().flat_map(|it| it.shared.split(' ')).map(Declaration::new);
    let reaches =
        level + 1 == parsed.levels.len() || shared.any(|it| it.names().any(|it| it == name));
    if parsed.any_flag && reaches {
        found.max(if pattern.is_some() { Truth::Conceivable } else { Truth::Possible })
    } else {
        found
    }
}

fn fits(pattern: &str, arg: &Arg) -> Truth {
    let (pattern, text) = (pattern.to_lowercase(), arg.text.to_lowercase());
    if wildcard(&pattern, &text) {
        return if arg.is_unknown() { Truth::Seen } else { Truth::Sure };
    }
    let (start, wanted) = (
        text.split(HOLE).next().unwrap_or_default(),
        pattern.split(['*', '?']).next().unwrap_or_default(),
    );
    let could = arg.is_unknown() && (start.starts_with(wanted) || wanted.starts_with(start));
    if could { Truth::Possible } else { Truth::No }
}
