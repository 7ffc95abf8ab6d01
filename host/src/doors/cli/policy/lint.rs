//! `toolgate policy lint`.

use std::io::{self, Write};
use std::process::ExitCode;

use anyhow::Result;

use crate::base::places::Places;
use crate::doors::cli::selection::Selection;
use crate::doors::cli::view::{self, Inert};
use crate::stores::config;

#[derive(clap::Args)]
#[command(after_help = "Exit status: 0 clean, 1 a rule has no effect, 2 the config does not load.")]
pub(super) struct Args {
    #[command(flatten)]
    selection: Selection,

    /// Print one JSON object for each finding
    #[arg(long)]
    json: bool,
}

pub(super) fn run(args: Args, places: Places) -> Result<ExitCode> {
    Ok(lint(args, places).unwrap_or_else(|error| crate::doors::cli::replay::fail(&error)))
}

fn lint(args: Args, places: Places) -> Result<ExitCode> {
    let loaded = args.selection.load(&places)?;
    let lints = config::lint(loaded.with_untrusted.as_ref().unwrap_or(&loaded.trusted));
    let news =
        loaded.warnings.iter().filter(|it| !lints.iter().any(|lint| it.contains(&lint.problem)));
    news.for_each(|warning| view::tell("warning", warning));

    let out = &mut io::stdout().lock();
    for lint in &lints {
        if args.json {
            view::json_line(out, lint)?;
        } else {
            let line = format!(
                "{}: {} \"{}\": {}",
                lint.location, lint.surface, lint.pattern, lint.problem
            );
            writeln!(out, "{}", Inert(&line))?;
        }
    }
    if lints.is_empty() && !args.json {
        writeln!(out, "Every rule can take effect.")?;
    }
    Ok(if lints.is_empty() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}
