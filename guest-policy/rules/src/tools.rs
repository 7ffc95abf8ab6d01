//! From a tool's name and input to operations. The names and inputs are Pi's.

use crate::effect::{Cause, Definition, Effect, effects};
use crate::files::{Scope, Selection, Use};
use crate::intent::Form;
use crate::path;
use crate::programs::{Run, patch, sql};
use crate::shell::{Analysis, Arg, Doubt, State, Stream};
use crate::tables::lists;
use crate::tables::roles::Role;
use serde_json::Value;
use toolgate_policy::Call;

pub fn analyse(analysis: &mut Analysis, call: &Call) -> Result<(), String> {
    let alias = analysis.settings.shell_tools.get(&call.tool);
    let text = |key: &str| call.input.get(key).and_then(Value::as_str);
    let state = State::in_folder(Some(&call.cwd));
    if call.tool != "bash" && alias.is_none() {
        let mut op = analysis.begin(Form::Tool, &call.tool, &state);
        op.name.clone_from(&call.tool);
        tool(&mut Run::new(analysis, &mut op, state, Stream::Empty), call)?;
        analysis.end(op);
        return Ok(());
    }
    let key = alias.map_or("command", |it| &it.command_argument);
    let command = text(key)
        .ok_or_else(|| format!("a call of `{}` needs the text `input.{key}`", call.tool))?;
    let Some(folder) = alias.and_then(|it| text(it.workdir_argument.as_deref()?)) else {
        analysis.command_line(command, state);
        return Ok(());
    };
    let mut entering = analysis.begin(Form::Setup, &format!("cd {folder}"), &state);
    let mut run = Run::new(analysis, &mut entering, state, Stream::Empty);
    run.op.add(&effects::READ, "");
    run.enter(&Arg::known(path::expand_home(folder, call.home.as_deref())), false);
    let state = run.state;
    entering.paths.iter_mut().for_each(|path| path.direct = true);
    analysis.end(entering);
    analysis.command_line(command, state);
    Ok(())
}

/// The paths that a call names, as the file tools read them.
fn paths_of(call: &Call) -> Vec<Arg> {
    let nested = call.input.get("arguments").filter(|_| call.tool == "mcp");
    let typed = [&call.input].into_iter().chain(nested).filter_map(|it| it.get("path")?.as_str());
    let expand = |typed: &str| {
        path::expand_home(typed.strip_prefix('@').unwrap_or(typed), call.home.as_deref())
    };
    typed.filter(|it| !it.is_empty()).map(|it| Arg::known(expand(it))).collect()
}

/// A file, or those that a pattern of `*` and `?` may match, hidden ones too.
fn file_or_wildcard(typed: &str, cwd: &str) -> Arg {
    let doubt = typed.contains(['*', '?']).then(|| {
        Selection::of_pattern(typed, Some(cwd)).map_or(Doubt::Words, |it| Doubt::Paths(it.into()))
    });
    Arg { doubt, ..Arg::known(typed) }
}

/// The addresses that a web tool's call names.
pub fn urls(call: &Call) -> impl Iterator<Item = &str> {
    let more = call.input.get("urls").and_then(Value::as_array).into_iter().flatten();
    call.input.get("url").into_iter().chain(more).filter_map(Value::as_str)
}

fn tool(run: &mut Run, call: &Call) -> Result<(), String> {
    let text = |key: &str| call.input.get(key).and_then(Value::as_str);
    let paths = paths_of(call);
    let named = paths.first().cloned();
    let needed = || {
        named
            .clone()
            .ok_or_else(|| format!("a call of `{}` needs the text `input.path`", call.tool))
    };
    let or_here = named.clone().unwrap_or_else(|| Arg::known("."));
    let is = |run: &mut Run, it: &'static Definition| {
        run.op.effects.push(Effect { cause: Cause::Command, ..Effect::new(it, "") })
    };
    is(run, &effects::READ);
    let touch = |run: &mut Run, file: &Arg, how| {
        run.analysis.disk.touch(run.op, file, how, Some(&call.cwd))
    };
    let several = call.input.get("paths").and_then(Value::as_array).filter(|_| call.tool == "read");
    match call.tool.as_str() {
        "read" => {
            let first = if several.is_some() { named.clone() } else { Some(needed()?) };
            let more = several.into_iter().flatten().filter_map(Value::as_str);
            for file in first.into_iter().chain(more.map(|it| file_or_wildcard(it, &call.cwd))) {
                touch(run, &file, Use::Read);
            }
        }
        "write" => touch(run, &needed()?, Use::Edit),
        "edit" => {
            // Its result shows the lines around the change.
            touch(run, &needed()?, Use::Measure);
            touch(run, &needed()?, Use::Edit);
        }
        "ls" | "find" => touch(run, &or_here, Use::Stat),
        "grep" => {
            text("pattern").into_iter().for_each(|it| run.apply(Role::Pattern, &Arg::known(it)));
            text("glob").into_iter().for_each(|it| run.apply(Role::Include, &Arg::known(it)));
            // Agents' search tools look at hidden files too.
            run.apply(Role::Search(Scope::All), &or_here);
        }
        "patch" | "apply_patch" => {
            let patch = ["patch", "command", "input"].into_iter().find_map(text);
            patch::apply(run, patch.ok_or("a call of `patch` needs the text `input.patch`")?);
        }
        "powershell" => is(run, &effects::SHELL_POWERSHELL),
        "skill" => {}
        "mcp" if call.input.get("tool").is_none() => {}
        name if lists::WEB_TOOLS.contains(name) => {
            is(run, &effects::WEB_FETCH);
            urls(call).for_each(|it| run.apply(Role::Url, &Arg::known(it)));
        }
        name if lists::BOOKKEEPING_TOOLS.contains(name) => {}
        name => {
            is(
                run,
                if name == "mcp" || name.starts_with("mcp__") {
                    &effects::MCP_CALL
                } else {
                    &effects::TOOL_CALL
                },
            );
            other_arguments(run, call);
        }
    }
    for path in &paths {
        if run.op.paths.iter().all(|it| it.place.typed != path.text) {
            touch(run, path, Use::Measure);
            run.analysis.disk.mention_guarded(run.op);
        }
    }
    if let Some(named) = &named {
        run.op.text = format!("{} {}", call.tool, named.text);
    }
    let direct = named.is_some() || several.is_some() || run.op.has(crate::effect::Class::Change);
    run.op.paths.iter_mut().for_each(|path| path.direct = direct);
    Ok(())
}

/// What an unknown tool's input shows can raise the call, as an unknown program's arguments do.
fn other_arguments(run: &mut Run, call: &Call) {
    let nested = ["arguments", "args"].into_iter().find_map(|key| call.input.get(key));
    let decoded =
        nested.and_then(Value::as_str).and_then(|json| serde_json::from_str::<Value>(json).ok());
    let Some(arguments) = decoded.as_ref().or(nested).unwrap_or(&call.input).as_object() else {
        return;
    };
    for (key, text) in
        arguments.iter().filter_map(|(key, value)| Some((key.to_lowercase(), value.as_str()?)))
    {
        match key.as_str() {
            "command" | "cmd" | "script" => run.guess(&[Arg::known(text)]),
            "sql" | "query" | "statement" => sql::scan_for_drops(run, text),
            _ if lists::PATH_ARGUMENTS.matches(&key) => run.apply(Role::Mention, &Arg::known(text)),
            _ => {}
        }
    }
    run.analysis.disk.mention_guarded(run.op);
}
