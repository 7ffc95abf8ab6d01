//! The user's own turns, from an agent's record of a session.
//!
//! Every agent also files tool results, summaries and its own notices under the role `user`. So a
//! turn is taken by the structure of its row. Text is looked at only to leave more out.

mod claude;
mod codex;
mod folders;
mod gemini;
mod pi;
#[cfg(test)]
mod tests;
mod tree;

use std::path::Path;

use anyhow::{Context, Result, bail};
use serde::{Deserialize, Serialize};
use serde_json::Value;

pub(crate) use self::claude::NOTICES as CLAUDE_NOTICES;
pub(crate) use self::folders::folders;
use crate::base::text_file;

/// The largest transcript, in bytes.
pub const MAX_BYTES: u64 = 256 << 20;

/// What a transcript holds of the user's words.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Transcript {
    /// The agent that wrote it. An empty file has none.
    pub agent: Option<Agent>,
    /// The user's turns on the current branch, oldest first.
    pub turns: Vec<String>,
    /// How many rows were read.
    pub rows: usize,
    /// The last line that is not a row. It may have withdrawn what came before it, so `turns`
    /// starts after it.
    pub damaged_line: Option<usize>,
}

/// An agent that toolgate knows.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum Agent {
    /// Pi.
    Pi,
    /// Claude Code.
    Claude,
    /// Codex.
    Codex,
    /// Gemini CLI.
    Gemini,
}

impl Agent {
    /// Every agent.
    pub const ALL: [Self; 4] = [Self::Claude, Self::Codex, Self::Gemini, Self::Pi];

    /// Its name on the command line, in config and in the log.
    pub fn name(self) -> &'static str {
        match self {
            Self::Pi => "pi",
            Self::Claude => "claude",
            Self::Codex => "codex",
            Self::Gemini => "gemini",
        }
    }

    /// Its name in a sentence.
    pub fn title(self) -> &'static str {
        match self {
            Self::Pi => "Pi",
            Self::Claude => "Claude Code",
            Self::Codex => "Codex",
            Self::Gemini => "Gemini CLI",
        }
    }
}

impl Transcript {
    /// Reads a file of at most [`MAX_BYTES`].
    pub fn read(path: &Path) -> Result<Self> {
        (text_file::read(path, MAX_BYTES).map_err(anyhow::Error::from))
            .and_then(|text| Self::parse(&text))
            .with_context(|| format!("cannot read the transcript {}", path.display()))
    }

    /// Reads one row a line, or a JSON array of rows.
    pub fn parse(text: &str) -> Result<Self> {
        let text = text.trim_start_matches('\u{feff}');
        let lines = (1..).zip(text.lines().map(str::trim));
        let mut lines =
            lines.filter(|(_, line)| !line.is_empty() && !line.starts_with("//")).peekable();
        let Some(&(_, first)) = lines.peek() else { return Ok(Self::default()) };

        let mut reading = Reading::default();
        if first.starts_with(['[', '/']) || first == "{" {
            match text_file::jsonc(text)? {
                Value::Array(rows) => rows.iter().for_each(|row| reading.row(row)),
                row => reading.row(&row),
            }
            return reading.finish();
        }
        while let Some((number, line)) = lines.next() {
            let line = line.trim_end_matches(',');
            // The lenient parser is the slower one, and only an edited row needs it.
            let lenient = |error| text_file::jsonc(line).ok().filter(Value::is_object).ok_or(error);
            match serde_json::from_str(line).or_else(lenient) {
                Ok(row) => reading.row(&row),
                // The agent is still writing it.
                Err(error) if error.is_eof() && lines.peek().is_none() && !text.ends_with('\n') => {
                }
                Err(_) => reading.damage(number),
            }
        }
        reading.finish()
    }
}

/// One agent's rows.
trait Format {
    fn row(&mut self, row: &Value);
    /// Drops the turns so far.
    fn forget(&mut self);
    fn turns(self: Box<Self>) -> Vec<String>;
}

#[derive(Default)]
struct Reading {
    format: Option<(Agent, Box<dyn Format>)>,
    rows: usize,
    damaged_line: Option<usize>,
    /// A damaged line before any row that names the agent.
    damaged_head: Option<usize>,
}

impl Reading {
    fn row(&mut self, row: &Value) {
        self.rows += 1;
        if self.format.is_none() {
            self.format = recognise(row);
        }
        if let Some((_, format)) = &mut self.format {
            format.row(row);
        }
    }

    fn damage(&mut self, line: usize) {
        self.damaged_line = Some(line);
        match &mut self.format {
            Some((_, format)) => format.forget(),
            None => self.damaged_head = Some(line),
        }
    }

    fn finish(self) -> Result<Transcript> {
        let Self { format, rows, damaged_line, damaged_head } = self;
        if let (Some((Agent::Codex | Agent::Gemini, _)), Some(line)) = (&format, damaged_head) {
            bail!("line {line} is not JSON, and may have marked a subagent's session; repair it");
        }
        match format {
            Some((agent, format)) => {
                Ok(Transcript { agent: Some(agent), turns: format.turns(), rows, damaged_line })
            }
            None if rows == 0 && damaged_line.is_none() => Ok(Transcript::default()),
            None => bail!(
                "no row is a message of Pi, Claude Code, Codex or Gemini CLI; name the agent's \
                 own session file"
            ),
        }
    }
}

fn recognise(row: &Value) -> Option<(Agent, Box<dyn Format>)> {
    let has = |key| row.get(key).is_some();
    let gemini = || Some((Agent::Gemini, Box::<gemini::Gemini>::default() as Box<dyn Format>));
    Some(match row["type"].as_str() {
        Some("session") => (Agent::Pi, Box::<pi::Pi>::default()),
        Some("message") if has("message") => (Agent::Pi, Box::<pi::Pi>::default()),
        Some("user" | "assistant") if has("message") => {
            (Agent::Claude, Box::<claude::Claude>::default())
        }
        Some("session_meta" | "event_msg" | "response_item") => {
            (Agent::Codex, Box::<codex::Codex>::default())
        }
        Some("user" | "gemini") if has("id") && has("content") => gemini()?,
        None if has("projectHash") => gemini()?,
        _ => return None,
    })
}

/// Content that is a string, or the text blocks of a list.
fn texts(content: &Value) -> impl Iterator<Item = &str> {
    let is_text = |block: &&Value| block.get("type").is_none_or(|kind| kind == "text");
    let blocks = blocks(content).iter().filter(is_text);
    content.as_str().into_iter().chain(blocks.filter_map(|block| block["text"].as_str()))
}

fn blocks(content: &Value) -> &[Value] {
    content.as_array().map_or(&[], Vec::as_slice)
}

/// The parts of a turn as one text, if they say anything.
fn turn<'a>(parts: impl Iterator<Item = &'a str>) -> Option<String> {
    let parts: Vec<_> = parts.filter(|part| !part.trim().is_empty()).collect();
    (!parts.is_empty()).then(|| parts.join("\n"))
}

/// Whether `text` opens with one of `marks`.
fn opens_with(text: &str, marks: &[&str]) -> bool {
    let text = text.trim_start();
    marks.iter().any(|mark| text.starts_with(mark))
}
