//! `toolgate log`.

use std::collections::VecDeque;
use std::io::{self, BufWriter, Write};
use std::process::ExitCode;

use anyhow::Result;
use jiff::tz::TimeZone;
use crate::Places;
use crate::audit::{AuditLog, Record};

use super::view::{self, Inert};

#[derive(clap::Args)]
pub struct Args {
    /// Print whole records, one a line
    #[arg(long)]
    json: bool,

    /// Show only the newest N
    #[arg(short = 'n', long, value_name = "N")]
    last: Option<usize>,
}

pub fn run(args: &Args, places: &Places) -> Result<ExitCode> {
    let mut records = AuditLog::new(places).records()?.filter_map(|record| {
        record.inspect_err(|damage| view::tell("warning", &format!("skipped {damage}"))).ok()
    });
    let mut out = BufWriter::new(io::stdout().lock());
    let zone = TimeZone::system();
    let mut print = |record: Record| {
        if args.json { view::json_line(&mut out, &record) } else { line(&mut out, &record, &zone) }
    };
    match args.last {
        Some(count) => last(records, count).into_iter().try_for_each(&mut print)?,
        None => records.try_for_each(&mut print)?,
    }
    out.flush()?;
    Ok(ExitCode::SUCCESS)
}

fn last<T>(items: impl Iterator<Item = T>, count: usize) -> VecDeque<T> {
    let mut kept = VecDeque::new();
    for item in items {
        kept.push_back(item);
        if kept.len() > count {
            kept.pop_front();
        }
    }
    kept
}

fn line(out: &mut impl Write, record: &Record, zone: &TimeZone) -> io::Result<()> {
    let time = zone.to_datetime(record.time).strftime("%F %T");
    let call = view::call(&record.tool, &record.input);
    writeln!(out, "{time}  {:<5}  {:<18}  {}", record.decision, record.origin, Inert(&call))
}
