//! Asking the person at the terminal.

use std::io::{self, IsTerminal, Write};
use std::time::Duration;

use anyhow::{Result, ensure};

use crate::parts::asking::{Console, Lines, Wanted};

/// A key that is pressed this soon after a question was meant for the one before.
const SETTLE: Duration = Duration::from_millis(400);

/// The gate denies an agent that visibly runs `command`. The terminal is for one that hides it.
fn require(command: &str) -> Result<()> {
    ensure!(
        io::stdin().is_terminal(),
        "{command} needs a person's yes; run `toolgate {command}` yourself, in a terminal"
    );
    Ok(())
}

/// Asks a yes-or-no question for the subcommand `command`.
pub(super) fn confirm(command: &str, question: &str) -> Result<bool> {
    require(command)?;
    write!(io::stdout(), "{question} [y/N] ")?;
    io::stdout().flush()?;
    let mut answer = String::new();
    io::stdin().read_line(&mut answer)?;
    Ok(matches!(answer.trim().to_lowercase().as_str(), "y" | "yes"))
}

/// A terminal on which questions come and go.
pub(super) struct Terminal(Lines);

impl Terminal {
    pub(super) fn open(command: &str) -> Result<Self> {
        require(command)?;
        Ok(Self(Lines::of_stdin()))
    }

    fn read(&self, prompt: &str, wanted: Wanted) -> Result<Option<String>> {
        write!(io::stdout(), "{prompt}: ")?;
        io::stdout().flush()?;
        let line = self.0.next(wanted)?;
        if line.is_none() {
            self.notify("\nThe agent has stopped waiting.")?;
        }
        Ok(line)
    }
}

impl Console for Terminal {
    fn select(&self, title: &str, options: &[String], wanted: Wanted) -> Result<Option<usize>> {
        self.notify(&format!("\n\x07{title}\n"))?;
        for (number, option) in (1..).zip(options) {
            self.notify(&format!("  {number}. {option}"))?;
        }
        std::thread::sleep(SETTLE);
        self.0.discard();
        while let Some(line) = self.read(&format!("Choose 1-{}", options.len()), wanted)? {
            if let Ok(number @ 1..) = line.trim().parse::<usize>()
                && number <= options.len()
            {
                return Ok(Some(number - 1));
            }
        }
        Ok(None)
    }

    fn input(&self, title: &str, wanted: Wanted) -> Result<Option<String>> {
        self.read(title, wanted)
    }

    fn notify(&self, text: &str) -> Result<()> {
        Ok(writeln!(io::stdout(), "{text}")?)
    }

    fn is_closed(&self) -> bool {
        self.0.is_closed()
    }
}
