//! What the search found. All counts are of records.

use std::collections::BTreeMap;
use std::fmt;

use serde::Serialize;
use serde_json::Value;

use crate::base::verdict::Verdict;
use crate::stores::audit::Record;
use crate::stores::config::edit::NewRule;

/// An allow in `permission`.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub(crate) struct Rule {
    pub(crate) surface: String,
    pub(crate) pattern: String,
}

impl Rule {
    pub(crate) fn to_new(&self) -> NewRule {
        let Self { surface, pattern } = self.clone();
        NewRule { surface, pattern, verdict: Verdict::Allow }
    }
}

impl fmt::Display for Rule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} \"{}\"", self.surface, self.pattern)
    }
}

#[derive(Debug, Default, Serialize)]
pub(crate) struct Advice {
    /// Calls that needed a person, or were left to the agent.
    pub(crate) asked: u64,
    /// Those that all the suggestions together allow.
    pub(crate) saved: u64,
    /// The best first.
    pub(crate) suggestions: Vec<Suggestion>,
    pub(crate) withheld: Vec<Withheld>,
    /// The other asked calls, by cause.
    pub(crate) left: BTreeMap<Left, u64>,
    /// A config that has the suggested rules.
    pub(crate) config: Value,
    pub(crate) warnings: Vec<String>,
}

impl Advice {
    pub(crate) fn rules(&self) -> Vec<Rule> {
        self.suggestions.iter().flat_map(|it| it.rules.clone()).collect()
    }

    pub(super) fn leave(&mut self, cause: Left, count: u64) {
        *self.left.entry(cause).or_default() += count;
    }
}

/// One rule, or several that some calls need together.
#[derive(Debug, Serialize)]
pub(crate) struct Suggestion {
    pub(crate) rules: Vec<Rule>,
    /// On top of the suggestions before it.
    pub(crate) saved: u64,
    /// How many of those a person is known to have approved.
    pub(crate) approved: u64,
    pub(crate) examples: Vec<Example>,
}

#[derive(Debug, Serialize)]
pub(crate) struct Example {
    pub(crate) count: u64,
    /// The id of the first.
    pub(crate) record: String,
    pub(crate) tool: String,
    pub(crate) input: Value,
}

impl Example {
    pub(super) fn new(record: &Record, count: u64) -> Self {
        let (tool, input) = (record.tool.clone(), record.input.clone());
        Self { count, record: record.id.clone(), tool, input }
    }
}

/// Rules that would have been next, and why they are not suggested.
#[derive(Debug, Serialize)]
pub(crate) struct Withheld {
    pub(crate) rules: Vec<Rule>,
    /// The calls that need them.
    pub(crate) calls: u64,
    pub(crate) reason: String,
}

/// Why no suggestion saves an asked call.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Left {
    AllowedNow,
    DeniedNow,
    Floor,
    OwnRule,
    Refused,
    Altered,
    Undecided,
    NoPattern,
    Withheld,
    Rare,
}

impl fmt::Display for Left {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::AllowedNow => "allowed by the config as it is now",
            Self::DeniedNow => "denied by the config as it is now",
            Self::Floor => "on the floor, which no pattern lifts",
            Self::OwnRule => "asked for by a rule or a component in the config",
            Self::Refused => "refused by a person",
            Self::Altered => "masked or truncated in the log",
            Self::Undecided => "could not be decided again",
            Self::NoPattern => "no narrow pattern covers it",
            Self::Withheld => "in need of a rule that is withheld",
            Self::Rare => "too rare, or past the limit on rules",
        })
    }
}
