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

use std::io::{self, BufRead, BufReader, ErrorKind, Read};
use std::path::Path;

use anyhow::{Context, Result, bail};
use serde_json::Value;

pub(crate) use self::claude::NOTICES as CLAUDE_NOTICES;
pub(crate) use self::folders::Bookmark;
use crate::base::agent::Agent;
use crate::base::text_file;

/// The largest transcript, in bytes.
pub(crate) const MAX_BYTES: u64 = 256 << 20;
const BUFFER: usize = 64 << 10;

/// What a transcript holds of the user's words.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub(crate) struct Transcript {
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

impl Transcript {
    /// Reads a file of at most [`MAX_BYTES`].
    pub(crate) fn read(path: &Path) -> Result<Self> {
        (Reading::of_file(path).and_then(Reading::finish)).with_context(|| unreadable(path))
    }

    /// The same for a session under way, whose file may be missing or hold no message yet.
    pub(crate) fn so_far(path: &Path) -> Result<Self> {
        let is_missing = |error: &io::Error| error.kind() == ErrorKind::NotFound;
        match Reading::of_file(path) {
            Err(error) if error.downcast_ref().is_some_and(is_missing) => Ok(Self::default()),
            Ok(Reading { format: None, damaged_line: None, .. }) => Ok(Self::default()),
            reading => reading.and_then(Reading::finish).with_context(|| unreadable(path)),
        }
    }

    /// Reads one row a line, or a JSON array of rows.
    #[cfg_attr(not(test), allow(dead_code, reason = "the fuzz target calls it"))]
    pub(crate) fn parse(text: &str) -> Result<Self> {
        Reading::of(text.as_bytes())?.finish()
    }
}

fn unreadable(path: &Path) -> String {
    format!("cannot read the transcript {}", path.display())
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
    fn of_file(path: &Path) -> Result<Self> {
        let file = text_file::open(path, MAX_BYTES)?.take(MAX_BYTES);
        Self::of(BufReader::with_capacity(BUFFER, file))
    }

    /// Holds one row at a time, unless the rows are an array.
    fn of(mut file: impl BufRead) -> Result<Self> {
        let (mut reading, mut bytes) = (Self::default(), Vec::new());
        for number in 1.. {
            bytes.clear();
            if file.read_until(b'\n', &mut bytes)? == 0 {
                break;
            }
            let text = String::from_utf8_lossy(&bytes);
            let line = text.trim_start_matches('\u{feff}').trim();
            if line.is_empty() || line.starts_with("//") {
                continue;
            }
            let is_first = reading.rows == 0 && reading.damaged_line.is_none();
            if is_first && (line.starts_with(['[', '/']) || line == "{") {
                // Blank lines stand for those before it, so that an error names the right one.
                let mut whole = "\n".repeat(number - 1) + &text;
                file.read_to_string(&mut whole)?;
                match text_file::jsonc(&whole)? {
                    Value::Array(rows) => rows.iter().for_each(|row| reading.row(row)),
                    row => reading.row(&row),
                }
                break;
            }
            let line = line.trim_end_matches(',');
            // The lenient parser is the slower one, and only an edited row needs it.
            let lenient = |error| text_file::jsonc(line).ok().filter(Value::is_object).ok_or(error);
            match serde_json::from_str(line).or_else(lenient) {
                Ok(row) => reading.row(&row),
                // The agent is still writing it.
                Err(error) if error.is_eof() && !text.ends_with('\n') => break,
                Err(_) => reading.damage(number),
            }
        }
        Ok(reading)
    }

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
