//! SQL, and the commands of database shells.

use super::Run;
use crate::effect::{Cause, Effect, effects};
use crate::tables::lists;

pub fn scan(run: &mut Run, text: &str) {
    scan_for_drops(run, text);
    // Dialects differ on whether a backslash escapes a quote, so both readings count.
    for statement in [false, true].into_iter().flat_map(|backslash| statements(text, backslash)) {
        let first = statement.first().map_or("", String::as_str);
        // `\g file`, a pipe or backticks after a shell's own command, and MySQL's unmarked ones.
        let redirects = first == "\\g" && statement.len() > 1
            || matches!(first, "system" | "source" | "tee" | "pager");
        let escape = statement.iter().find(|word| lists::SQL_ESCAPES.matches(word) || *word == "`");
        if let Some(word) = escape.or(statement.first().filter(|_| redirects)) {
            run.op.add(&effects::CODE_SPAWN, word);
        } else if statement.iter().any(|word| lists::SQL_DESTROYS.contains(word))
            && !is_definition(&statement)
        {
            run.op.add(&effects::DATABASE_DROP, first);
        } else if !lists::SQL_READS.matches(first)
            || statement
                .iter()
                .any(|word| word == "insert" || word == "into" || word == "=" && first == "pragma")
        {
            run.op.effects.push(Effect {
                cause: Cause::Flags,
                ..Effect::new(&effects::DATABASE_WRITE, first)
            });
        }
    }
}

/// For text that may be prose: only a statement that plainly starts by destroying counts.
pub fn scan_for_drops(run: &mut Run, text: &str) {
    for statement in statements(text, false) {
        if let [verb, object, _, ..] = statement.as_slice()
            && lists::SQL_DROPS.contains(&format!("{verb}-{object}"))
        {
            run.op.add(&effects::DATABASE_DROP, verb);
        }
    }
}

/// In `ON DELETE CASCADE`, `GRANT UPDATE` and `FOR UPDATE` the word is no command.
fn is_definition(statement: &[String]) -> bool {
    let destroys = |at: &usize| lists::SQL_DESTROYS.contains(&statement[*at]);
    let qualified = |at: usize| {
        statement[..at]
            .last()
            .is_some_and(|it| ["on", "for", "before", "after"].contains(&it.as_str()))
    };
    statement.first().is_some_and(|first| first == "grant")
        || (0..statement.len()).filter(destroys).all(qualified)
}

/// The lower-case words of each statement, less strings and comments. A shell's own command keeps
/// its `.` or `\`, and is a statement of its own.
fn statements(text: &str, backslash_escapes: bool) -> Vec<Vec<String>> {
    let (mut statements, mut words, mut rest) = (Vec::new(), Vec::new(), text);
    let (mut line_start, mut meta) = (true, false);
    while let Some(c) = rest.chars().next() {
        let through = |end: &str, from: usize| {
            rest[from..].find(end).map_or(rest.len(), |at| from + at + end.len())
        };
        let length = match c {
            '\'' | '"' | '`' if !meta => {
                let mut escaped = false;
                let end = rest[1..].find(|it| {
                    let ends = it == c && !escaped;
                    escaped = backslash_escapes && it == '\\' && !escaped;
                    ends
                });
                words.push("?".into());
                end.map_or(1, |end| end + 2)
            }
            '-' if rest.starts_with("-- ") => rest.find('\n').unwrap_or(rest.len()),
            // MySQL runs what is in `/*! … */`.
            '/' if rest.starts_with("/*") && !rest.starts_with("/*!") => through("*/", 2),
            ';' | '\n' if c == ';' || meta => {
                statements.push(std::mem::take(&mut words));
                meta = false;
                1
            }
            _ if c == '\\' || c == '.' && line_start || c.is_alphabetic() || c == '_' => {
                let start = c.len_utf8();
                let end = rest[start..]
                    .find(|c: char| !c.is_alphanumeric() && !"_!".contains(c))
                    .map_or(rest.len(), |at| start + at);
                if c == '\\' || c == '.' {
                    statements.push(std::mem::take(&mut words));
                    meta = true;
                }
                words.push(rest[..end].to_lowercase());
                end
            }
            '|' | '`' if meta => {
                words.push("`".into());
                1
            }
            '=' | '*' => {
                words.push(c.into());
                1
            }
            _ => c.len_utf8(),
        };
        line_start = c == '\n' || line_start && c.is_whitespace();
        rest = &rest[length..];
    }
    statements.push(words);
    statements.retain(|words| !words.is_empty());
    statements
}
