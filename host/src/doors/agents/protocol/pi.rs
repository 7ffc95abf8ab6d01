//! Pi, through toolgate's own extension. The two trade JSON lines, so that the hook can have the
//! extension show its dialogs. `docs/pi.md` has the messages.

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde_json::{Value, json};

use super::{Call, Event, Evidence, Prompt, Reply, folder, globs, object, paths, text, transcript};
use crate::parts::asking::{Console, Lines, Wanted};

pub(super) fn session(payload: &Value) -> Option<&str> {
    payload["ctx"]["sessionId"].as_str().or(payload["ctx"]["sessionFile"].as_str())
}

pub(super) fn decode(payload: &Value) -> Result<Event> {
    let (event, ctx) = (object(payload, "event")?, object(payload, "ctx")?);
    let has_dialogs = ctx["hasUI"] == true && payload["dialogs"] == true;
    let tool = match text(event, "type")? {
        "tool_call" => {
            let name = text(event, "toolName")?;
            (name.to_owned(), as_run(name, object(event, "input")?.clone(), &folder(ctx, "cwd")?))
        }
        "tool_result" => return Ok(Event::Ran(event["toolCallId"].clone())),
        "session_start" if has_dialogs => return Ok(Event::Listen),
        "input" => {
            let typed = text(event, "text")?;
            // As in Pi, only a space ends the name: `a\tb` must not get the rule of `a`.
            match typed.strip_prefix("/skill:").and_then(|rest| rest.split(' ').next()) {
                Some(name) => ("skill".to_owned(), json!({ "name": name })),
                None if event["source"] == "extension" => return Ok(Event::Other),
                None => return Ok(Event::Prompt(typed.to_owned())),
            }
        }
        _ => return Ok(Event::Other),
    };
    let evidence = match &ctx["turns"] {
        Value::Null => transcript(&ctx["sessionFile"]),
        turns => Evidence::Turns(serde_json::from_value(turns.clone()).context("`turns`")?),
    };
    Ok(Event::Call(Box::new(Call {
        agent: ctx["agent"].as_str().map(String::from),
        evidence,
        prompt: if has_dialogs { Prompt::Dialog } else { Prompt::Never },
        ..Call::new(event["toolCallId"].clone(), tool, folder(ctx, "cwd")?)
    })))
}

/// The input, spelt so that the gate finds the files that the tool will.
fn as_run(tool: &str, mut input: Value, cwd: &Path) -> Value {
    let path = match tool {
        "read" | "write" | "edit" | "grep" | "find" | "ls" => {
            input["path"].as_str().and_then(|typed| respelt(typed, cwd, tool == "read"))
        }
        "read_mcp_resource" => input["uri"].as_str().and_then(paths::of_url),
        _ => None,
    };
    if let Some(path) = path {
        input["path"] = path.to_string_lossy().into();
    }
    let choices = input["glob"].as_str().filter(|it| tool == "grep" && it.contains('{'));
    if let Some(glob) = globs::filter(choices) {
        input["glob"] = glob.into();
    }
    input
}

/// The file, where it is not simply the one that `typed` names. The gate knows of `@` and `~`.
fn respelt(typed: &str, cwd: &Path, is_read: bool) -> Option<PathBuf> {
    let is_wide_space = |it| {
        matches!(it, '\u{a0}' | '\u{2000}'..='\u{200a}' | '\u{202f}' | '\u{205f}' | '\u{3000}')
    };
    let spaced = typed.replace(is_wide_space, " ");
    let bare = spaced.strip_prefix('@').unwrap_or(&spaced);
    let of_url = paths::of_url(bare).filter(|_| bare.starts_with("file://"));
    let is_odd =
        of_url.is_some() || spaced != typed || paths::climbs(bare) || bare.starts_with('$');
    let path = of_url.unwrap_or_else(|| paths::expanded(cwd, bare));
    let other = if is_read && !path.exists() { look_alike(&path) } else { None };
    other.or(is_odd.then_some(path))
}

/// For a missing file, `read` tries the spellings that macOS gives its screenshots.
fn look_alike(path: &Path) -> Option<PathBuf> {
    let path = path.to_str()?;
    let times = ["AM", "Am", "aM", "am", "PM", "Pm", "pM", "pm"];
    let narrow = times.iter().fold(path.to_owned(), |path, time| {
        path.replace(&format!(" {time}."), &format!("\u{202f}{time}."))
    });
    let decomposed = gix::utils::str::decompose(path.into()).into_owned();
    let [curly, both] = [path, &decomposed].map(|it| it.replace('\'', "\u{2019}"));
    [narrow, decomposed, curly, both].into_iter().map(PathBuf::from).find(|it| it.exists())
}

pub(super) fn encode(reply: Reply) -> Value {
    match reply {
        Reply::Allow(_) | Reply::NoOpinion => json!({ "block": false }),
        Reply::Ask(reason) | Reply::Deny(reason) => json!({ "block": true, "reason": reason }),
    }
}

/// Pi's dialogs, at the other end of standard input and output.
pub(crate) struct Dialogs(pub(crate) Lines);

impl Dialogs {
    fn ask(&self, question: &Value, wanted: Wanted) -> Result<Option<String>> {
        writeln!(io::stdout(), "{question}")?;
        let Some(line) = self.0.next(wanted)? else {
            writeln!(io::stdout(), "{}", json!({ "dismiss": true }))?;
            // Every question gets one answer, which must not be taken for that of the next.
            self.0.skip_one();
            return Ok(None);
        };
        let reply: Value =
            serde_json::from_str(&line).context("the dialog's answer is not JSON")?;
        Ok(reply["answer"].as_str().map(String::from))
    }
}

impl Console for Dialogs {
    fn select(&self, title: &str, options: &[String], wanted: Wanted) -> Result<Option<usize>> {
        let answer =
            self.ask(&json!({ "select": { "title": title, "options": options } }), wanted)?;
        Ok(answer.and_then(|answer| options.iter().position(|option| *option == answer)))
    }

    fn input(&self, title: &str, wanted: Wanted) -> Result<Option<String>> {
        self.ask(&json!({ "input": { "title": title } }), wanted)
    }

    fn notify(&self, text: &str) -> Result<()> {
        Ok(writeln!(io::stdout(), "{}", json!({ "notify": text }))?)
    }

    fn is_closed(&self) -> bool {
        self.0.is_closed()
    }
}
