//! What in an agent's other settings keeps a sound registration from working.

use std::path::{Path, PathBuf};

use gix::glob::wildmatch;
use gix::glob::wildmatch::Mode;
use jsonc_parser::ParseOptions;
use serde_json::Value;

use super::change::read;
use super::pi::ENTRY;
use super::{Problem, Target};
use crate::base::text_file;
use crate::doors::agents::Agent;

/// JSON as Gemini CLI reads it.
const WITH_COMMENTS: ParseOptions =
    ParseOptions { allow_trailing_commas: false, ..text_file::JSONC };

/// The obstacles in the user's settings, and in those of the `project` folders.
pub(super) fn find(target: &Target, project: &[&Path]) -> Vec<Problem> {
    let (own, theirs): (_, &[_]) = match target.agent {
        Agent::Claude => {
            ("settings.json", &[".claude/settings.json", ".claude/settings.local.json"])
        }
        Agent::Codex => ("config.toml", &[".codex/config.toml"]),
        Agent::Gemini => ("settings.json", &[".gemini/settings.json"]),
        Agent::Pi => ("settings.json", &[".pi/settings.json"]),
    };
    let own = target.folder.join(own);
    let theirs = project.iter().flat_map(|folder| theirs.iter().map(|name| folder.join(name)));
    let files: Vec<PathBuf> =
        [own.clone()].into_iter().chain(theirs.filter(|it| *it != own)).collect();

    let mut problems: Vec<_> = unreadable(target).into_iter().collect();
    for file in &files {
        let settings = document(file);
        if let Some(switch) = switch(target, &settings, *file == own) {
            problems.push(Problem::grave(
                format_args!("{} switches the hook off", file.display()),
                format_args!("remove {switch} there"),
            ));
        }
        if target.agent == Agent::Pi {
            problems.extend(second_gate(file, &settings, *file == own));
        }
    }
    problems
}

/// A JSON or TOML file's content. One that is missing or broken sets nothing.
pub(super) fn document(file: &Path) -> Value {
    let text = read(file).ok().flatten().unwrap_or_default();
    match file.extension() {
        Some(extension) if extension == "toml" => toml::from_str(&text).unwrap_or_default(),
        _ => text_file::jsonc(&text).unwrap_or_default(),
    }
}

/// toolgate edits JSON with comments and the like, but each agent takes less.
fn unreadable(target: &Target) -> Option<Problem> {
    let file = target.file();
    let text = read(&file).ok()??;
    let strict = |text| serde_json::from_str::<Value>(text).map_err(|error| error.to_string());
    let (cause, fix) = match target.agent {
        Agent::Pi => return None,
        _ if text.trim().is_empty() => return None,
        Agent::Codex | Agent::Gemini if text.starts_with('\u{feff}') => {
            ("it starts with a byte order mark".into(), "save it as UTF-8 without one")
        }
        Agent::Gemini => {
            let parsed = jsonc_parser::parse_to_serde_value::<Value>(&text, &WITH_COMMENTS);
            (parsed.err()?.to_string(), "correct the JSON there")
        }
        agent => match strict(text.trim_start_matches('\u{feff}')) {
            Err(error) => (error, "make it plain JSON, with no comment or trailing comma"),
            Ok(Value::Object(keys)) if agent == Agent::Codex => {
                let key = keys.keys().find(|key| *key != "hooks" && *key != "description")?;
                (format!("it has the unknown key `{key}`"), "remove that key")
            }
            Ok(_) => return None,
        },
    };
    let (agent, file) = (target.agent.title(), file.display());
    Some(Problem::grave(format_args!("{agent} loads nothing from {file} ({cause})"), fix))
}

/// The setting that switches toolgate off.
fn switch(target: &Target, settings: &Value, is_users: bool) -> Option<String> {
    match target.agent {
        Agent::Claude => (settings["disableAllHooks"] == true).then(|| "`disableAllHooks`".into()),
        Agent::Codex => (["hooks", "codex_hooks"].iter())
            .find(|key| settings["features"][key] == false)
            .map(|key| format!("`{key} = false` from `[features]`")),
        Agent::Gemini if settings["hooksConfig"]["enabled"] == false => {
            Some("`hooksConfig.enabled`".into())
        }
        Agent::Gemini => {
            // A hook goes by its name, which the user may have changed, else by its command.
            let registered = document(&target.file());
            let handlers =
                items(&registered["hooks"]["BeforeTool"]).flat_map(|it| items(&it["hooks"]));
            let names: Vec<_> = handlers
                .filter(|it| {
                    it["command"].as_str().and_then(super::Invocation::of_command).is_some()
                })
                .filter_map(|it| it["name"].as_str().or(it["command"].as_str()))
                .collect();
            texts(&settings["hooksConfig"]["disabled"])
                .find(|name| *name == "toolgate" || names.contains(name))
                .map(|name| format!("\"{name}\" from `hooksConfig.disabled`"))
        }
        Agent::Pi if is_users => {
            let file = target.file().to_string_lossy().into_owned();
            let with = |sign: char, names_ours: &dyn Fn(&str) -> bool| {
                let is_ours = |path: &str| names_ours(path.trim_start_matches("./"));
                texts(&settings["extensions"]).find(|it| it.strip_prefix(sign).is_some_and(is_ours))
            };
            let is_path = |path: &str| path == ENTRY || path == file;
            let matches = |glob: &str| {
                [ENTRY, "index.ts", &file]
                    .into_iter()
                    .any(|name| wildmatch(glob.into(), name.into(), Mode::NO_MATCH_SLASH_LITERAL))
            };
            let excluded = with('!', &matches).filter(|_| with('+', &is_path).is_none());
            with('-', &is_path).or(excluded).map(|entry| format!("\"{entry}\" from `extensions`"))
        }
        Agent::Pi => None,
    }
}

/// pi-permission-system, whose config toolgate reads, would put each ask a second time.
fn second_gate(file: &Path, settings: &Value, is_users: bool) -> Option<Problem> {
    const NAME: &str = "pi-permission-system";
    let package = items(&settings["packages"])
        .filter_map(|package| package.as_str().or(package["source"].as_str()))
        .find(|source| source.contains(NAME));
    // Its config is in this folder in any case, so only code there is a sign.
    let folder = file.with_file_name("extensions").join(NAME);
    let fix = match package {
        Some(source) => {
            let scope = if is_users { "" } else { "-l " };
            format!("run `pi remove {scope}{}`", shlex::try_quote(source).ok()?)
        }
        None if ["package.json", "index.ts", "index.js"]
            .iter()
            .any(|it| folder.join(it).exists()) =>
        {
            format!("remove all but config.json from {}", folder.display())
        }
        None => return None,
    };
    Some(Problem::minor(format_args!("{NAME} is installed too, so you would be asked twice"), fix))
}

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

fn texts(list: &Value) -> impl Iterator<Item = &str> {
    items(list).filter_map(Value::as_str)
}
