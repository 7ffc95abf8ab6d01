//! `toolgate import`.

use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Result, ensure};
use serde_json::json;

use super::view::{self, Inert};
use crate::base::places::Places;
use crate::base::text_file;
use crate::base::verdict::Verdict;
use crate::doors::agents::Agent;
use crate::doors::agents::import::{AGENTS, Import, Merged, Note, Outcome};
use crate::doors::agents::install::{Change, Target};
use crate::stores::config::edit::ConfigFile;

#[derive(clap::Args)]
pub(super) struct Args {
    /// Whose rules to read [default: every agent's]
    #[arg(value_name = "AGENT")]
    agents: Vec<Agent>,

    /// Read this file in place of the user's own. May be repeated
    #[arg(long, value_name = "FILE")]
    from: Vec<PathBuf>,

    /// Add the rules to your config, and keep a backup of it
    #[arg(long)]
    write: bool,

    /// Print the config and the notes as one JSON object
    #[arg(long)]
    json: bool,

    #[arg(from_global)]
    user_home: Option<PathBuf>,
}

pub(super) fn run(args: &Args, places: &Places) -> Result<ExitCode> {
    let import = read(args, places)?;
    let mut backup = None;
    let merged = if args.write {
        let file = ConfigFile::lock(&places.config_file)?;
        let merged = import.merge(places, file.text())?;
        if merged.added > 0 {
            merged.for_pi.as_ref().map(Change::apply).transpose()?;
            let (before, after) = (file.text().map(String::from), Some(merged.text.clone()));
            let change = Change::new(places.config_file.clone(), before, after);
            backup = change.map(|it| it.apply()).transpose()?.flatten();
        }
        merged
    } else {
        import.merge(&Places { pi_agent: None, ..places.clone() }, None)?
    };

    let (Merged { text, added, notes, .. }, mut out) = (&merged, io::stdout().lock());
    let text = if text.trim().is_empty() { "{}\n" } else { text };
    let config_file = places.config_file.display().to_string();
    if args.json {
        let files: Vec<_> = import.files().iter().map(|it| it.to_string_lossy()).collect();
        let report = json!({
            "files": files,
            "config": text_file::jsonc(text)?,
            "added": added,
            "notes": notes,
            "written": (args.write && *added > 0).then_some(&config_file),
            "backup": backup.map(|it| it.display().to_string()),
        });
        view::json_line(&mut out, &report)?;
        return Ok(ExitCode::SUCCESS);
    }

    if !args.write {
        write!(out, "{}", escaped(text))?;
    } else if *added == 0 {
        writeln!(out, "Nothing to add to {}", Inert(&config_file))?;
    } else {
        writeln!(out, "Added {added} entries to {}", Inert(&config_file))?;
    }
    if let Some(backup) = backup {
        writeln!(out, "The old config is in {}", Inert(&backup.display().to_string()))?;
    }
    tell(&merged)?;
    Ok(ExitCode::SUCCESS)
}

fn read(args: &Args, places: &Places) -> Result<Import> {
    ensure!(
        !args.agents.contains(&Agent::Pi),
        "Pi's rules need no import: toolgate reads them where they are"
    );
    ensure!(args.from.is_empty() || args.agents.len() < 2, "with --from, name only one agent");
    let target = |agent| Target::find(agent, places, args.user_home.is_none());
    let mut import = Import::new(places);
    for file in &args.from {
        let claude = target(Agent::Claude).ok().map(|it| it.folder);
        import.read_file(args.agents.first().copied(), file, claude.as_deref())?;
    }
    let mut folders = Vec::new();
    let is_wanted = |it: &Agent| args.agents.is_empty() || args.agents.contains(it);
    for agent in AGENTS.into_iter().filter(|it| args.from.is_empty() && is_wanted(it)) {
        let (target, before) = (target(agent)?, import.files().len());
        import.read_user(&target)?;
        if import.files().len() == before {
            folders.push(target.folder.display().to_string());
        }
    }
    let missing = format!("no rules found in {}; name a file with --from", folders.join(", "));
    ensure!(!import.files().is_empty(), missing);
    if !args.agents.is_empty() && !folders.is_empty() {
        view::tell("warning", &missing);
    }
    Ok(import)
}

fn tell(Merged { notes, has_no_preset, for_pi, .. }: &Merged) -> io::Result<()> {
    let mut out = io::stderr().lock();
    for Note { place, verdict, outcome, why } in notes {
        let outcome = match outcome {
            Outcome::Skipped => "skipped",
            Outcome::Narrowed => "narrowed",
            Outcome::Widened => "widened",
        };
        let kind = verdict.map_or(String::new(), |verdict| format!("{verdict} "));
        writeln!(out, "{}", Inert(&format!("{place}: {outcome} {kind}{}: {why}", place.rule)))?;
    }
    let is_gap = |it: &Note| it.verdict > Some(Verdict::Allow) && it.outcome != Outcome::Widened;
    if notes.iter().any(is_gap) {
        view::tell("warning", "not every ask and deny was converted; keep the agent's own rules");
    }
    if let Some(Change { file, .. }) = for_pi {
        view::tell("note", &format!("{} keeps the preset `none` for Pi alone", file.display()));
    }
    if *has_no_preset {
        view::tell("note", "your preset is `none`, so in every agent what no rule matches asks");
    }
    Ok(())
}

/// JSON in which no character can act on a terminal.
fn escaped(json: &str) -> String {
    let mut text = String::new();
    for c in json.chars() {
        if c == '\n' || matches!(c, ' '..='~') || c.escape_debug().len() == 1 {
            text.push(c);
        } else {
            text.extend(c.encode_utf16(&mut [0; 2]).iter().map(|unit| format!("\\u{unit:04x}")));
        }
    }
    text
}
