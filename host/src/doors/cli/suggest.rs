//! `toolgate suggest`.

use std::io::{self, Write};
use std::process::ExitCode;

use anyhow::Result;
use jiff::Timestamp;

use super::log::{moment, undamaged};
use super::terminal;
use super::view::{self, Inert};
use crate::base::limits::clip;
use crate::base::places::Places;
use crate::stores::audit::{AuditLog, short_id};
use crate::stores::config::edit;
use crate::tools::suggest::{Advice, Advisor, Rule, Suggestion, Wishes};

const EXAMPLE_BYTES: usize = 80;
/// Withheld rules that the text shows. The JSON has them all.
const WITHHELD: usize = 10;

#[derive(clap::Args)]
pub(super) struct Args {
    /// Count asks from this time on, such as 7d or 2026-01-31
    #[arg(long, value_name = "TIME", value_parser = moment)]
    since: Option<Timestamp>,

    /// Propose at most N rules
    #[arg(long, value_name = "N", default_value_t = Wishes::DEFAULT.limit)]
    limit: usize,

    /// Propose only what saves at least N calls
    #[arg(long, value_name = "N", default_value_t = Wishes::DEFAULT.min)]
    min: u64,

    /// Add the rules to your config, after a yes on the terminal
    #[arg(long)]
    apply: bool,

    /// Print the result as JSON
    #[arg(long, conflicts_with = "apply")]
    json: bool,
}

pub(super) fn run(args: &Args, places: &Places) -> Result<ExitCode> {
    let wishes = Wishes { limit: args.limit, min: args.min, since: args.since };
    let mut advisor = Advisor::new(places, wishes)?;
    let records = AuditLog::new(places).records()?;
    records.filter_map(undamaged).for_each(|record| advisor.add(&record));
    let advice = advisor.finish()?;
    advice.warnings.iter().for_each(|warning| view::tell("warning", warning));

    let out = &mut io::stdout();
    if args.json {
        view::json_line(out, &advice)?;
        return Ok(ExitCode::SUCCESS);
    }
    // All but the rules is comment, so that the whole output is a config.
    for line in report(&advice, args.apply) {
        writeln!(out, "{}", format!("// {}", Inert(&line)).trim_end())?;
    }
    writeln!(out, "{:#}", advice.config)?;

    let rules: Vec<_> = advice.rules().iter().map(Rule::to_new).collect();
    if !args.apply || rules.is_empty() {
        return Ok(ExitCode::SUCCESS);
    }
    let file = Inert(&places.config_file.to_string_lossy()).to_string();
    let question = format!("\nAdd {} to {file}?", counted(rules.len() as u64, "rule"));
    if !terminal::confirm("suggest --apply", &question)? {
        writeln!(out, "Nothing was added.")?;
        return Ok(ExitCode::FAILURE);
    }
    let added = edit::add_rules(places, &rules)?.added;
    writeln!(out, "Added {}.", counted(added as u64, "rule"))?;
    Ok(ExitCode::SUCCESS)
}

fn report(advice: &Advice, applying: bool) -> Vec<String> {
    let Advice { asked, saved, suggestions, withheld, left, .. } = advice;
    let asked = counted(*asked, "asked call");
    let mut lines = vec![match advice.rules().len() {
        0 => format!("No rule to suggest, from {asked}."),
        rules => {
            format!("{} would have allowed {saved} of {asked}.", counted(rules as u64, "rule"))
        }
    }];
    for Suggestion { rules, saved, approved, examples } in suggestions {
        let known = if *approved > 0 { format!(" (you approved {approved})") } else { "".into() };
        lines.extend([String::new(), format!("{saved:>5}  {}{known}", names(rules))]);
        lines.extend(examples.iter().map(|it| {
            let call = clip(view::call(&it.tool, &it.input), EXAMPLE_BYTES);
            format!("       {:>4}x  {}  {call}", it.count, short_id(&it.record))
        }));
    }
    if !withheld.is_empty() {
        lines.extend(["", "Withheld:"].map(String::from));
        let why = withheld.iter().take(WITHHELD).map(|it| (it.calls, names(&it.rules), &it.reason));
        lines.extend(why.map(|(calls, rules, reason)| format!("{calls:>5}  {rules}: {reason}")));
    }
    if !left.is_empty() {
        lines.extend(["", "Not saved:"].map(String::from));
        lines.extend(left.iter().map(|(cause, count)| format!("{count:>5}  {cause}")));
    }
    if !suggestions.is_empty() {
        let note =
            "A rule holds in every project, and allows more than its examples. Read each first.";
        lines.extend(["", note].map(String::from));
        let how = [
            "`toolgate suggest --apply` adds them. By hand, put each below the \"*\" of its surface",
            "and above your other asks and denies, since the last match wins.",
        ];
        lines.extend(how.into_iter().filter(|_| !applying).map(String::from));
    }
    lines
}

pub(super) fn names(rules: &[Rule]) -> String {
    rules.iter().map(Rule::to_string).collect::<Vec<_>>().join(" and ")
}

fn counted(count: u64, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}
