//! `toolgate trust`.

use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result};

use super::terminal;
use super::view::Inert;
use crate::base::places::Places;
use crate::capabilities::facts::workspace_of;
use crate::stores::config::trust::{self, Pending};
use crate::stores::config::{Global, Scope};

#[derive(clap::Args)]
pub(super) struct Args {
    /// A folder of the repository [default: the current one]
    #[arg(long, value_name = "DIR")]
    cwd: Option<PathBuf>,

    /// Withdraw trust, so that the repository's config only tightens again
    #[arg(long)]
    revoke: bool,
}

pub(super) fn run(args: Args, places: &Places) -> Result<ExitCode> {
    let cwd = super::working_folder(args.cwd.as_ref())?;
    let cwd = cwd.canonicalize().with_context(|| format!("cannot open {}", cwd.display()))?;
    let workspace = workspace_of(&cwd, places.user_home.as_deref());
    let root = shown(workspace.as_ref().unwrap_or(&cwd));
    let scope = Scope {
        cwd,
        workspace,
        client: None,
        agent_name: None,
        read_pi_files: true,
        global: Global::Default,
    };
    let out = &mut io::stdout().lock();

    if args.revoke {
        let was_trusted = trust::revoke(places, &scope).context("cannot withdraw trust")?;
        let state = if was_trusted { "is no longer" } else { "was not" };
        writeln!(out, "The config of {root} {state} trusted.")?;
        return Ok(ExitCode::SUCCESS);
    }

    let pending = trust::pending(places, &scope)?;
    if pending.already_trusted {
        let state = if pending.files.is_empty() { "has no config to trust" } else { "is trusted" };
        writeln!(out, "{root} {state}.")?;
        return Ok(ExitCode::SUCCESS);
    }
    show(out, &pending)?;
    if !terminal::confirm("trust", "Trust it?")? {
        writeln!(out, "Nothing was trusted.")?;
        return Ok(ExitCode::FAILURE);
    }
    trust::grant(&pending).context("cannot record trust")?;
    writeln!(out, "{root} is trusted, until any of these files changes.")?;
    Ok(ExitCode::SUCCESS)
}

fn show(out: &mut impl Write, pending: &Pending) -> io::Result<()> {
    for file in &pending.files {
        writeln!(out, "{}", shown(&file.path))?;
        for line in file.text.trim_start_matches('\u{feff}').lines() {
            writeln!(out, "  | {}", Inert(&line.replace('\t', "    ")))?;
        }
    }
    for component in &pending.components {
        writeln!(out, "{}\n  component, sha256 {}", shown(&component.path), component.sha256)?;
    }
    if pending.files.is_empty() {
        writeln!(out, "The config that was trusted here has been removed.")?;
    }
    writeln!(out, "\nTrusted config can loosen your rules, load components and choose the judge.")
}

fn shown(path: &Path) -> String {
    Inert(&path.to_string_lossy()).to_string()
}
