//! What one decision may cost. `docs/cli.md` has these as a table.

use std::time::Duration;

const MIB: usize = 1 << 20;

/// The limits that an embedder may change. A ruleset that passes one denies the call.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub struct Limits {
    /// Bytes in a shell command. Default: 1 MiB.
    pub command: usize,
    /// Bytes in a tool's input, as JSON. Default: 8 MiB.
    pub input: usize,
    /// Time for the config, all rulesets and their facts, less compiling. Default: 10 s.
    pub deadline: Duration,
    /// Fuel for each instance, at about one unit an instruction. Default: two billion.
    pub fuel: u64,
    /// More fuel for each byte of input. Default: 50,000.
    pub fuel_per_byte: u64,
    /// Bytes of memory for each instance, over all its memories and tables. Default: 512 MiB.
    pub memory: usize,
    /// Time for a hearing, in place of the config's `judge.timeoutMs`.
    pub(crate) hearing: Option<Duration>,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            command: MIB,
            input: 8 * MIB,
            deadline: Duration::from_secs(10),
            fuel: 2_000_000_000,
            fuel_per_byte: 50_000,
            memory: 512 * MIB,
            hearing: None,
        }
    }
}

/// A budget that grows with the input, so that honest work on a long call fits.
#[derive(Clone, Copy)]
pub(crate) struct Allowance {
    base: usize,
    per_unit: usize,
}

impl Allowance {
    pub(crate) fn of(self, units: usize) -> usize {
        self.base.saturating_add(self.per_unit.saturating_mul(units))
    }
}

/// Calls into the host, by byte of input.
pub(crate) const HOST_CALLS: Allowance = Allowance { base: 200_000, per_unit: 16 };
/// Bytes passed between guest and host, by byte of input.
pub(crate) const TRAFFIC: Allowance = Allowance { base: 64 * MIB, per_unit: 256 };
/// Distinct questions about the disk, by byte of input.
pub(crate) const QUESTIONS: Allowance = Allowance { base: 20_000, per_unit: 2 };
/// A custom ruleset's answers, by operation.
pub(crate) const ANSWERS: Allowance = Allowance { base: 1_000, per_unit: 16 };
/// Live handles, by operation.
pub(crate) const HANDLES: Allowance = Allowance { base: 100_000, per_unit: 4 };

/// Bytes of guests' log that a decision keeps.
pub(crate) const LOG: usize = 16 << 10;
/// Bytes kept of one log message, reason or note.
pub(crate) const MESSAGE: usize = 2 << 10;
/// Notes kept of one opinion.
pub(crate) const NOTES: usize = 32;
pub(crate) const MODEL_CALLS: usize = 4;
pub(crate) const PROMPT: usize = MIB;
pub(crate) const REPLY: usize = MIB;
/// Seconds for which an ask may wait for a service's approver.
pub(crate) const LONGEST_WAIT: u64 = 600;
/// Bytes in a custom component.
pub(crate) const COMPONENT: usize = 32 * MIB;
/// Time to compile one component, or to wait for another process that is compiling it.
pub(crate) const COMPILING: Duration = Duration::from_secs(300);

/// Cuts `text` to about `limit` bytes, and marks the cut.
pub(crate) fn clip(mut text: String, limit: usize) -> String {
    if text.len() > limit {
        text.truncate(text.floor_char_boundary(limit));
        text.push('…');
        text.shrink_to_fit();
    }
    text
}
