//! Inline code in another language. It is `unknown` at best; this only looks for what raises it.
//! Strings are not skipped, because a mistake in finding their ends would hide real code.

use super::Run;
use crate::effect::effects;
use crate::files::Use;
use crate::path;
use crate::shell::{Arg, variables};
use crate::tables::lists;
use toolgate_policy::Access;

const MAX_LITERALS: usize = 200;

pub fn scan(run: &mut Run, code: &str) {
    run.op.add(&effects::CODE_INLINE, "");
    let (mut deletes, mut spawns, mut writes) = (None, None, false);
    let is_word = |c: char| c.is_alphanumeric() || c == '_';
    let renames_os = code.contains("os as ")
        || code.contains("from os import")
        || code.contains("\"os\")")
        || code.contains("'os')");
    let mut rest = code;
    while let Some(start) = rest.find(is_word) {
        let before = &code[..code.len() - rest.len() + start];
        let word;
        (word, rest) = rest[start..]
            .split_at(rest[start..].find(|c| !is_word(c)).unwrap_or(rest.len() - start));
        let owner = before
            .strip_suffix('.')
            .map(|it| it.rsplit(|c| !is_word(c)).next().unwrap_or_default());
        let called = rest.trim_start_matches([' ', '\t']).starts_with(['(', '"', '\'', '$', '@']);
        let name = format!("{}.{word}{}", owner.unwrap_or("-"), if called { "(" } else { "" });
        if lists::CODE_DELETES.matches(&name) || renames_os && word == "remove" {
            deletes = deletes.or(Some(word));
        } else if lists::CODE_SPAWNS.matches(&name) && !lists::CODE_HARMLESS.matches(&name) {
            spawns = spawns.or(Some(word));
        } else if lists::CODE_ENVIRONMENT.matches(&name) {
            environment(run, rest);
        }
        writes |= lists::CODE_WRITES.matches(&name);
    }
    let backticks = ["perl", "ruby", "php"].iter().any(|it| run.op.name.starts_with(it))
        && (code.contains('`') || code.contains("%x"));
    let spawns = spawns
        .or(backticks.then_some("backticks"))
        .or(code.contains("$`").then_some("a shell template"));
    if let Some(word) = deletes {
        run.op.add(&effects::CODE_DELETE, word);
    }
    let literals = literals(code);
    if let Some(word) = spawns {
        run.op.add(&effects::CODE_SPAWN, word);
        run.guess(&literals);
    }
    writes |= literals
        .iter()
        .any(|it| ["w", "wb", "w+", "wt", "a", "ab", ">", ">>"].contains(&it.text.as_str()));
    // Code that reads and writes is taken to be editing.
    let how = if code.contains("read") { Use::Edit } else { Use::Write };
    for literal in literals.iter().filter(|it| {
        !it.text.contains(char::is_whitespace) && it.text.contains(char::is_alphabetic)
    }) {
        let (disk, cwd) = (&mut run.analysis.disk, run.state.cwd.as_deref());
        let mark = run.op.paths.len();
        disk.mention(run.op, literal, cwd);
        let named = run.op.paths[mark..]
            .iter()
            .find(|it| it.access == Access::Read)
            .map(|it| it.place.clone());
        let bare = || {
            disk.locate(&literal.text, cwd, true)
                .filter(|it| it.exists() && !path::looks_like_path(&literal.text))
        };
        if let Some(place) =
            writes.then(|| named.or_else(bare)).flatten().filter(|it| !it.is_folder())
        {
            disk.touch_place(run.op, place, how);
        }
    }
}

/// Looking up one harmless name is fine. Anything else may print a credential.
fn environment(run: &mut Run, after: &str) {
    let after = after
        .trim_start_matches(".get")
        .trim_start_matches(".setdefault")
        .trim_start_matches(".fetch");
    let key = after.strip_prefix('.').or_else(|| {
        after.strip_prefix(['[', '(', '{']).map(|it| it.trim_start_matches(['"', '\'']))
    });
    let name = key.and_then(|key| key.split(|c: char| !c.is_alphanumeric() && c != '_').next());
    match name.filter(|name| !name.is_empty() && !name.contains(char::is_lowercase)) {
        Some(name) if variables::is_credential(name) => run.op.add(&effects::SECRET_VARIABLE, name),
        Some(_) => {}
        None => run.op.add(&effects::SECRET_ENVIRONMENT, ""),
    }
}

/// The quoted strings that end on their own line.
fn literals(code: &str) -> Vec<Arg> {
    let mut found = Vec::new();
    for mut rest in code.lines() {
        while let Some(open) = rest.find(['"', '\'', '`']).filter(|_| found.len() < MAX_LITERALS) {
            let Some((text, after)) = rest[open + 1..].split_once(&rest[open..=open]) else {
                break;
            };
            found.push(Arg::known(text));
            rest = after;
        }
    }
    found
}
