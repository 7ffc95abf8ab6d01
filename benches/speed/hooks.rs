//! A whole hook process, beside the peers'.

use anyhow::{Context, Result};

use crate::cases::Case;
use crate::guard::{Guard, Machine};
use crate::report::{Report, median};

pub fn measure(
    report: &mut Report,
    machine: &Machine,
    toolgate: &Guard,
    [rippy, net]: &[Guard; 2],
    real: &[Case],
) -> Result<()> {
    report.heading("A whole hook process, median over the real commands");
    let payloads: Vec<_> = real.iter().map(|case| machine.shell(case)).collect();
    // The first run compiles the ruleset, as `install` does.
    toolgate.time(machine, payloads.first().context("no command")?)?;

    let (mut ours, mut theirs) = (Vec::new(), Vec::new());
    // In turns, so that a busy moment falls on both.
    for payload in &payloads {
        ours.push(toolgate.time(machine, payload)?);
        theirs.push(rippy.time(machine, payload)?);
    }
    toolgate.check_log(machine, payloads.len())?;
    report.ratio("toolgate over rippy", median(&mut ours), median(&mut theirs), 1.0);

    let slow = payloads.iter().step_by(20).map(|payload| net.time(machine, payload));
    let slow = median(&mut slow.collect::<Result<Vec<_>>>()?);
    report.figure("cc-safety-net, on every twentieth", &format!("{slow:.2?}"));

    let mut peak = 0.0;
    for payload in &payloads {
        peak = toolgate.megabytes(machine, payload)?.max(peak);
    }
    report.bar("toolgate's largest peak", &format!("{peak:.1} MB"), peak, 30.0);
    Ok(())
}
