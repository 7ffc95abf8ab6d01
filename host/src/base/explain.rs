//! Calls and decisions as a person reads them.

use std::io::{self, Write};

use serde_json::Value;

use crate::base::decision::{Decision, Hold, Operation, Source};
use crate::base::inert::Inert;
use crate::base::verdict::Verdict;

/// Characters shown of a call in a list, where one line stands for it.
const CALL_WIDTH: usize = 200;

/// A call in a line.
pub(crate) fn call(tool: &str, input: &Value) -> String {
    let mut text = match (input["command"].as_str(), input["path"].as_str()) {
        (Some(command), _) if tool == "bash" => command.to_owned(),
        (None, Some(path)) => format!("{tool}: {path}"),
        _ => format!("{tool}: {input}"),
    };
    if let Some((end, _)) = text.char_indices().nth(CALL_WIDTH) {
        text.replace_range(end.., "…");
    }
    text
}

/// A decision in two lines.
pub(crate) fn summary(out: &mut impl Write, call: &str, decision: &Decision) -> io::Result<()> {
    writeln!(out, "{:<5}  {}", decision.verdict, Inert(call))?;
    writeln!(out, "       {} [{}]", Inert(&decision.reason), attribution(decision))
}

/// A decision, and then each operation with the rule that decided it.
pub(crate) fn explain(out: &mut impl Write, decision: &Decision) -> io::Result<()> {
    let Decision { verdict, reason, operations, .. } = decision;
    writeln!(out, "{verdict}: {} [{}]", Inert(reason), attribution(decision))?;
    for Operation { intent, ruling, .. } in operations {
        writeln!(out, "\n  {:<5}  {}", ruling.verdict, Inert(&intent.text))?;
        let mut row = |name: &str, text: &str| writeln!(out, "         {name:<8} {}", Inert(text));
        if !intent.effects.is_empty() {
            row("effects", &intent.effects.join(", "))?;
        }
        for (access, path) in &intent.paths {
            row(access, path)?;
        }
        row("rule", &source(&ruling.source))?;
        row("reason", &ruling.reason)?;
        match ruling.hold {
            Some(Hold::Judge) => row("for", "the judge or a person")?,
            Some(Hold::Person | Hold::Floor) => row("for", "a person")?,
            Some(Hold::Exact) => row("for", "a person, even in yoloMode")?,
            None => {}
        }
    }
    Ok(())
}

fn attribution(decision: &Decision) -> String {
    match decision.verdict {
        Verdict::Ask if decision.delegable => format!("{}, delegable", decision.origin),
        Verdict::Ask => format!("{}, needs a person", decision.origin),
        Verdict::Allow | Verdict::Deny => decision.origin.to_string(),
    }
}

fn source(source: &Source) -> String {
    match source {
        Source::Rule { surface, pattern, location } => {
            format!("{surface} \"{pattern}\" at {location}")
        }
        Source::Preset => "the preset (built in)".into(),
        Source::Floor => "the floor (built in)".into(),
        Source::Baseline => "MCP discovery (built in)".into(),
        Source::Parent => "the parent service's policy".into(),
        Source::Component { path } => format!("the component {path}"),
    }
}
