//! What the agents' files say, in toolgate's terms but not yet in its order.

use std::fmt;
use std::path::{Path, PathBuf};

use anyhow::{Result, anyhow, ensure};
use serde::Serialize;
use serde_json::json;

use crate::base::places::expand_home;
use crate::base::verdict::Verdict;
use crate::doors::agents::Agent;
use crate::doors::agents::protocol::{self, Event};

/// Rules and patterns in one import. Each is compared with every other.
pub(super) const MAX_ENTRIES: usize = 4000;
/// Characters in one pattern.
const MAX_PATTERN: usize = 8192;
/// Characters of a rule that a note shows.
const SHOWN: usize = 160;
/// The tools that several agents have, by the names that rules use.
const SURFACES: &str = "bash read write edit grep find ls web_fetch web_search skill agent mcp";

/// One file of an agent's.
pub(super) struct Source {
    pub agent: Agent,
    pub file: PathBuf,
    pub text: String,
    line_ends: Vec<usize>,
}

impl Source {
    pub(super) fn new(agent: Agent, file: &Path, text: &str) -> Self {
        let text = text.trim_start_matches('\u{feff}').replace("\r\n", "\n").replace('\r', "\n");
        let line_ends = memchr::memchr_iter(b'\n', text.as_bytes()).collect();
        Self { agent, file: file.into(), text, line_ends }
    }

    pub(super) fn is_json(&self) -> bool {
        // It may be a backup, or have no extension.
        self.extension().starts_with("json") || self.text.trim_start().starts_with('{')
    }

    pub(super) fn extension(&self) -> String {
        self.file.extension().unwrap_or_default().to_string_lossy().to_lowercase()
    }

    /// The rule that starts at this byte.
    pub(super) fn place(&self, at: usize, rule: &str) -> Place {
        let mut rule = rule.to_owned();
        if let Some((end, _)) = rule.char_indices().nth(SHOWN) {
            rule.replace_range(end.., "…");
        }
        let line = self.line_ends.partition_point(|end| *end < at) + 1;
        Place { agent: self.agent, file: self.file.display().to_string(), line, rule }
    }

    pub(super) fn error(&self, at: usize, message: impl fmt::Display) -> anyhow::Error {
        anyhow!("{}: {message}", self.place(at, ""))
    }
}

/// A native rule, and where it is written.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub(crate) struct Place {
    pub file: String,
    pub line: usize,
    pub rule: String,
    pub agent: Agent,
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.file, self.line)
    }
}

/// A native rule that did not arrive as it was.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub(crate) struct Note {
    #[serde(flatten)]
    pub place: Place,
    /// `None` for a setting.
    pub verdict: Option<Verdict>,
    pub outcome: Outcome,
    pub why: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Outcome {
    Skipped,
    Narrowed,
    Widened,
}

/// A surface and a pattern.
pub(super) type Entry = (String, String);

/// What a native rule becomes.
#[derive(Default)]
pub(super) struct Conversion {
    /// If it is skipped, these are the calls that it may be about.
    pub entries: Vec<Entry>,
    pub note: Option<(Outcome, String)>,
}

impl Conversion {
    pub(super) fn of(surfaces: &[&str], patterns: &[impl AsRef<str>]) -> Self {
        let entries = surfaces.iter().flat_map(|surface| {
            patterns.iter().map(|pattern| ((*surface).to_owned(), pattern.as_ref().to_owned()))
        });
        Self { entries: entries.collect(), note: None }
    }

    /// Every call. `permission["*"]` alone would lose to any rule of a surface.
    pub(super) fn everything() -> Self {
        Self::of(&Vec::from_iter(["*"].into_iter().chain(SURFACES.split(' '))), &["*"])
    }

    /// Every call of a tool, under the name that the agent's hook gives it.
    pub(super) fn tool(agent: Agent, name: &str) -> Self {
        let event = if agent == Agent::Gemini { "BeforeTool" } else { "PreToolUse" };
        let call =
            json!({ "hook_event_name": event, "tool_name": name, "tool_input": {}, "cwd": "/" });
        if name.is_empty() || !name.chars().all(|c| c.is_alphanumeric() || "_-.".contains(c)) {
            return Self::skip("this is not the name of a tool");
        }
        match protocol::decode(agent, &call).map(|message| message.event) {
            Ok(Event::Call(call)) if call.tool == "mcp" => Self::of(&["mcp"], &["read_resource"]),
            Ok(Event::Call(call)) => Self::of(&[&call.tool], &["*"]),
            _ => Self::skip("toolgate does not gate this tool"),
        }
    }

    pub(super) fn skip(why: &str) -> Self {
        Self::default().noted(Outcome::Skipped, why)
    }

    pub(super) fn is_skipped(&self) -> bool {
        self.outcome() == Some(Outcome::Skipped)
    }

    pub(super) fn outcome(&self) -> Option<Outcome> {
        self.note.as_ref().map(|(outcome, _)| *outcome)
    }

    /// Of two notes the graver stays, and of equals the first.
    pub(super) fn noted(mut self, outcome: Outcome, why: &str) -> Self {
        if self.outcome().is_none_or(|earlier| outcome < earlier) {
            self.note = Some((outcome, why.into()));
        }
        self
    }

    /// The entries match more than the rule does, which only an ask or a deny may.
    pub(super) fn wider(self, verdict: Verdict, why: &str) -> Self {
        self.noted(if verdict == Verdict::Allow { Outcome::Skipped } else { Outcome::Widened }, why)
    }

    /// toolgate has no way to say a literal `*` or `?`.
    pub(super) fn wider_by_wildcard(self, verdict: Verdict) -> Self {
        self.wider(verdict, "it has a literal `*` or `?`, which is a wildcard in toolgate")
    }
}

/// A native rule.
pub(super) struct Native {
    pub place: Place,
    pub verdict: Verdict,
    /// Gemini's. With none, the strictest rule wins.
    pub priority: Option<u16>,
    /// What the agent is told of a deny.
    pub reason: Option<String>,
    pub conversion: Conversion,
}

impl Native {
    pub(super) fn new(place: Place, verdict: Verdict, conversion: Conversion) -> Self {
        Self { place, verdict, priority: None, reason: None, conversion }
    }

    pub(super) fn note(&self, outcome: Outcome, why: String) -> Note {
        Note { place: self.place.clone(), verdict: Some(self.verdict), outcome, why }
    }
}

#[derive(Default)]
pub(super) struct Found {
    pub rules: Vec<Native>,
    /// For `workspaceRoots`.
    pub roots: Vec<String>,
    /// The settings that were left out.
    pub notes: Vec<Note>,
    entries: usize,
}

impl Found {
    pub(super) fn rule(&mut self, mut rule: Native) -> Result<()> {
        let entries = &rule.conversion.entries;
        self.count(&rule.place, entries.len())?;
        ensure!(
            entries.iter().all(|(_, pattern)| pattern.len() <= MAX_PATTERN),
            "{}: the rule is longer than the limit of {MAX_PATTERN} bytes; shorten or remove it",
            rule.place
        );
        if entries.iter().any(|(_, pattern)| pattern.trim().is_empty()) {
            rule.conversion = Conversion::skip("its pattern is empty");
        }
        self.rules.push(rule);
        Ok(())
    }

    /// A folder that the agent treats as part of the project.
    pub(super) fn root(&mut self, place: Place, path: &str, home: Option<&Path>) -> Result<()> {
        let folder = expand_home(Path::new(path), home);
        let holds_home =
            |it: PathBuf| it == Path::new("/") || home.is_some_and(|home| home.starts_with(it));
        if path.trim().is_empty() || folder.is_none_or(holds_home) {
            return self.setting(place, "the home folder and those above it are never workspace");
        }
        self.count(&place, 1)?;
        self.roots.push(path.into());
        Ok(())
    }

    /// Leaves out something that is not a rule.
    pub(super) fn setting(&mut self, place: Place, why: &str) -> Result<()> {
        self.count(&place, 1)?;
        self.notes.push(Note { place, verdict: None, outcome: Outcome::Skipped, why: why.into() });
        Ok(())
    }

    fn count(&mut self, place: &Place, entries: usize) -> Result<()> {
        self.entries += entries.max(1);
        ensure!(self.entries <= MAX_ENTRIES, "{place}: {}", too_many());
        Ok(())
    }
}

pub(super) fn too_many() -> String {
    format!("the rules make more than the limit of {MAX_ENTRIES} patterns; remove some")
}
