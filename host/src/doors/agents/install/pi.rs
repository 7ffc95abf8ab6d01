//! Pi's extension, which is toolgate's whole file.

use std::path::Path;

use anyhow::{Result, ensure};
use serde_json::json;

use super::invocation::texts;
use super::{Invocation, Problem, Survey};

const SOURCE: &str = include_str!("../../../../pi/toolgate.ts");
const COMMAND: &str = "const COMMAND: readonly string[] = ";
const HOOK_FLAGS: &str = "const HOOK_FLAGS: readonly string[] = ";

pub(super) fn is_ours(text: &str) -> bool {
    text.contains(COMMAND) && text.contains(HOOK_FLAGS)
}

/// The text that takes the place of `before`.
pub(super) fn install(file: &Path, before: Option<&str>, hook: &Invocation) -> Result<String> {
    ensure!(
        before.is_none_or(is_ours),
        "{} is an extension that toolgate did not write; rename it",
        file.display()
    );
    render(hook)
}

pub(super) fn survey(text: &str) -> Survey {
    if !is_ours(text) {
        return Survey::default();
    }
    let gate = invocation(text);
    let problem = match &gate {
        Some(hook) if render(hook).is_ok_and(|current| current.lines().eq(text.lines())) => None,
        Some(hook) => Some(Problem::grave(
            "the extension is another version's, or has been edited",
            hook.reinstall(),
        )),
        None => Some(Problem::grave(
            "the extension's command has been edited",
            "run `toolgate install pi`",
        )),
    };
    Survey { gate, problems: problem.into_iter().collect() }
}

fn render(hook: &Invocation) -> Result<String> {
    let command = texts([hook.binary.clone().into()].into_iter().chain(hook.pins()))?;
    let lists = [(COMMAND, json!(command)), (HOOK_FLAGS, json!(hook.flags()))];
    let lines = SOURCE.lines().map(|line| match lists.iter().find(|it| line.starts_with(it.0)) {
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
