//! What ten times the input costs, through `check --batch`.

use std::fs;
use std::path::Path;
use std::time::Duration;

use anyhow::{Result, ensure};
use serde_json::{Value, json};

use crate::cases::{self, Case};
use crate::guard::{Guard, Machine};
use crate::report::{Report, median};

const RUNS: usize = 5;
const MOST: f64 = 12.0;

/// A kind of long command: how many parts the shorter has, then its start,
/// its part with a number for `N`, and its end.
const SHAPES: [(&str, usize, [&str; 3]); 5] = [
    ("A chain of commands", 250, ["true", " && cat src/N.rs", ""]),
    ("A pipeline", 250, ["ls", " | grep -v N", ""]),
    ("A list of files", 250, ["rm -f", " build/N.o", ""]),
    ("A here-document", 250, ["cat > new.txt <<EOF\n", "line N of $HOME\n", "EOF"]),
    ("Assignments", 99, ["true", "; vN=N", ""]),
];

pub fn measure(report: &mut Report, machine: &Machine, binary: &Path, real: &[Case]) -> Result<()> {
    report.heading("Ten times the input, in `check --batch`, less the start of the process");
    let home = machine.scratch.join("toolgate").to_string_lossy().into_owned();
    let checker = |flags: &[&str]| {
        Guard::new("toolgate", binary, &[&["--home", &home, "check", "--batch"], flags].concat())
    };
    let whole = |guard: &Guard, lines: &str| -> Result<Duration> {
        let answers = guard.output(machine, lines.as_bytes())?.stdout;
        let answers = serde_json::Deserializer::from_slice(&answers).into_iter::<Value>();
        let decided = answers.flatten().filter(|answer| answer["origin"] != "fault").count();
        ensure!(decided == lines.lines().count(), "a call met a fault, and so was not measured");
        let times = (0..RUNS).map(|_| guard.time(machine, lines.as_bytes()));
        Ok(median(&mut times.collect::<Result<Vec<_>>>()?))
    };
    let plain = checker(&[]);
    let start = whole(&plain, &line("true"))?;
    let time = |guard: &Guard, lines: &str| anyhow::Ok(whole(guard, lines)?.saturating_sub(start));

    for (name, parts, [start, part, end]) in SHAPES {
        let [short, long] = [parts, 10 * parts].map(|parts| {
            let parts = (0..parts).map(|number: usize| part.replace('N', &number.to_string()));
            // Several, so that the time is well above the noise.
            line(&format!("{start}{}{end}", parts.collect::<String>())).repeat(30)
        });
        report.ratio(
            &format!("{name}, from {parts} parts"),
            time(&plain, &long)?,
            time(&plain, &short)?,
            MOST,
        );
    }

    let batch = |size: usize| -> String {
        real.iter().cycle().take(size).map(|case| line(&case.command)).collect()
    };
    let [few, many] = [1_000, 10_000].map(|rules| {
        let file = machine.scratch.join(format!("{rules}.json"));
        fs::write(&file, cases::config(rules).to_string())?;
        time(&checker(&["--config", &file.to_string_lossy()]), &batch(500))
    });
    report.ratio("Rules, 1,000 to 10,000", many?, few?, MOST);

    let [short, long] = [2_000, 20_000].map(batch);
    report.ratio(
        "A batch, 2,000 to 20,000 calls",
        time(&plain, &long)?,
        time(&plain, &short)?,
        MOST,
    );
    let [short, long] = [short, long].map(|lines| plain.megabytes(machine, lines.as_bytes()));
    let (short, long) = (short?, long?);
    report.bar("Its peak memory", &format!("{long:.1} MB over {short:.1} MB"), long / short, 1.1);
    Ok(())
}

fn line(command: &str) -> String {
    format!("{}\n", json!({ "tool": "bash", "input": { "command": command } }))
}
