//! Pi, through toolgate's own extension. The two trade JSON lines, so that the hook can have the
//! extension show its dialogs. `docs/pi.md` has the messages.

use std::io::{self, Write};

use anyhow::{Context, Result};
use serde_json::{Value, json};

use super::{Call, Event, Evidence, Prompt, Reply, folder, object, text, transcript};
use crate::doors::agents::hook::{Console, Lines, Wanted};

pub(super) fn session(payload: &Value) -> Option<&str> {
    payload["ctx"]["sessionId"].as_str().or(payload["ctx"]["sessionFile"].as_str())
}

pub(super) fn decode(payload: &Value) -> Result<Event> {
    let (event, ctx) = (object(payload, "event")?, object(payload, "ctx")?);
    let has_dialogs = ctx["hasUI"] == true && payload["dialogs"] == true;
    let tool = match text(event, "type")? {
        "tool_call" => (text(event, "toolName")?.to_owned(), object(event, "input")?.clone()),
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
