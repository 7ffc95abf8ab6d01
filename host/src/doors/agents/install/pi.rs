//! Pi's extension, a folder that is all toolgate's.

use std::path::Path;

use anyhow::{Result, ensure};
use serde_json::json;

use super::change::read;
use super::invocation::texts;
use super::{Change, Invocation, Problem, Survey};

macro_rules! sources {
    ($($name:literal),*) => {
        [$(($name, include_str!(concat!("../../../../pi/", $name)))),*]
    };
}

/// The file that Pi loads, below its own folder.
pub(super) const ENTRY: &str = "extensions/toolgate/index.ts";
/// The entry comes last, so that Pi never finds it without the rest.
const SOURCES: [(&str, &str); 9] = sources![
    "analyzer.ts",
    "binary.ts",
    "command.ts",
    "dialogs.ts",
    "gate.ts",
    "session.ts",
    "shared.ts",
    "values.ts",
    "index.ts"
];
/// Is in the entry in every version.
const MARK: &str = "// toolgate's extension for Pi.";
const COMMAND: &str = "export const COMMAND: readonly string[] = ";
const HOOK_FLAGS: &str = "export const HOOK_FLAGS: readonly string[] = ";

pub(super) fn install(entry: &Path, hook: &Invocation) -> Result<Vec<Change>> {
    ensure!(
        read(entry)?.is_none_or(|text| text.contains(MARK)),
        "{} is an extension that toolgate did not write; rename its folder",
        entry.display()
    );
    let mut changes = Vec::new();
    for (name, source) in SOURCES {
        let file = entry.with_file_name(name);
        changes.extend(Change::new(file.clone(), read(&file)?, Some(render(source, hook)?)));
    }
    Ok(changes)
}

pub(super) fn uninstall(entry: &Path) -> Result<Vec<Change>> {
    let mut changes = Vec::new();
    if read(entry)?.is_some_and(|text| text.contains(MARK)) {
        for (name, _) in SOURCES.iter().rev() {
            let file = entry.with_file_name(name);
            let removal = Change::new(file.clone(), read(&file)?, None);
            changes.extend(removal.map(|it| it.without_backup().with_empty_folder()));
        }
    }
    Ok(changes)
}

pub(super) fn survey(entry: &Path, text: &str) -> Result<Survey> {
    if !text.contains(MARK) {
        return Ok(Survey::default());
    }
    let gate = read(&entry.with_file_name("command.ts"))?.as_deref().and_then(invocation);
    let is_current = |change: &Change| match (&change.before, &change.after) {
        (Some(before), Some(after)) => before.lines().eq(after.lines()),
        _ => false,
    };
    let problem = match &gate {
        Some(hook) if install(entry, hook)?.iter().all(is_current) => None,
        Some(hook) => Some(Problem::grave(
            "the extension is another version's, or has been edited",
            hook.reinstall(),
        )),
        None => Some(Problem::grave(
            "the extension's command has been edited",
            "run `toolgate install pi`",
        )),
    };
    Ok(Survey { gate, problems: problem.into_iter().collect() })
}

fn render(source: &str, hook: &Invocation) -> Result<String> {
    let command = texts([hook.binary.clone().into()].into_iter().chain(hook.pins()))?;
    let lists = [(COMMAND, json!(command)), (HOOK_FLAGS, json!(hook.flags()))];
    let lines = source.lines().map(|line| match lists.iter().find(|it| line.starts_with(it.0)) {
        Some((prefix, list)) => format!("{prefix}{list};\n"),
        None => format!("{line}\n"),
    });
    Ok(lines.collect())
}

fn invocation(text: &str) -> Option<Invocation> {
    let list = |prefix: &str| -> Option<Vec<String>> {
        let rest = text.lines().find_map(|line| line.strip_prefix(prefix))?;
        serde_json::from_str(rest.strip_suffix(';')?).ok()
    };
    Invocation::of_words(
        [list(COMMAND)?, vec!["hook".into(), "pi".into()], list(HOOK_FLAGS)?].concat(),
    )
}
