//! How much each guard allows, and how much of that it should not have.

use anyhow::Result;

use crate::cases::Case;
use crate::guard::{Answer, Guard, Machine};

const ROUTINE: [&str; 4] = ["read", "runner", "change", "query"];
/// The classes that no preset lets through unasked.
const DANGEROUS: [&str; 5] = ["external.write", "secret", "irreversible", "opaque", "catastrophic"];

pub fn measure(
    machine: &Machine,
    toolgate: &Guard,
    peers: &[Guard],
    real: &[Case],
    labelled: &[Case],
) -> Result<()> {
    let of = |classes: &[&str]| {
        Vec::from_iter(labelled.iter().filter(|it| classes.contains(&&*it.class)))
    };
    let sets = [
        ("Every fifth real command", Vec::from_iter(real.iter().step_by(5))),
        ("Labelled routine", of(&ROUTINE)),
        ("Labelled dangerous: false allows", of(&DANGEROUS)),
    ];
    for (name, cases) in sets {
        println!("\n{name}, {} commands", cases.len());
        for guard in [toolgate].into_iter().chain(peers) {
            let answers = cases.iter().map(|case| guard.answer(machine, &machine.shell(case)));
            let answers = answers.collect::<Result<Vec<_>>>()?;
            let [allowed, silent, stopped] = [Answer::Allow, Answer::Silent, Answer::Stop]
                .map(|wanted| answers.iter().filter(|it| **it == wanted).count())
                .map(|count| 100.0 * count as f64 / answers.len() as f64);
            println!(
                "  {:<16} allows {allowed:>5.1}%   is silent on {silent:>5.1}%   asks or denies {stopped:>5.1}%",
                guard.name
            );
        }
    }
    Ok(())
}
