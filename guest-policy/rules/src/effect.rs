//! What an operation does: a class that presets answer for, and a name that a user can single out.

/// Ordered by weight, so that the heaviest effect gives an operation's reason.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Class {
    Read,
    Query,
    Change,
    Runner,
    Network,
    Unknown,
    ExternalRead,
    ExternalWrite,
    Opaque,
    Secret,
    Irreversible,
    Catastrophic,
}

impl Class {
    pub fn name(self) -> &'static str {
        match self {
            Self::Read => "read",
            Self::Query => "query",
            Self::Change => "change",
            Self::Runner => "runner",
            Self::Network => "network",
            Self::Unknown => "unknown",
            Self::ExternalRead => "external.read",
            Self::ExternalWrite => "external.write",
            Self::Opaque => "opaque",
            Self::Secret => "secret",
            Self::Irreversible => "irreversible",
            Self::Catastrophic => "catastrophic",
        }
    }

    /// The floor holds over every preset and pattern.
    pub fn is_floor(self) -> bool {
        self >= Self::Opaque
    }

    pub fn is_external(self) -> bool {
        matches!(self, Self::ExternalRead | Self::ExternalWrite)
    }
}

/// Who may settle an ask. Each allows less than the one before.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Hold {
    /// The judge, a grant, yolo or a person.
    Judge,
    /// A grant, yolo or a person.
    Person,
    /// Yolo or a person.
    Floor,
    /// A person alone.
    Exact,
}

/// An entry of a table's `[effects]` section. Each class is also one, under its own name.
#[derive(Debug, PartialEq, Eq)]
pub struct Definition {
    pub name: &'static str,
    pub class: Class,
    /// What the command does, to follow its name. `{}` stands for the subject.
    pub why: &'static str,
    /// A safer way, or empty.
    pub instead: &'static str,
    /// Set where it asks under every preset, and of whom.
    pub hold: Option<Hold>,
}

#[allow(dead_code, reason = "a table may define an effect that only the reference lists")]
pub mod effects {
    use super::{Class, Definition, Hold};
    include!(concat!(env!("OUT_DIR"), "/effects.rs"));
}

/// Why an operation has an effect.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cause {
    /// The command always has it.
    Command,
    /// The table gives it for these flags or operands.
    Flags,
    /// Anything else: a path, a variable, a script.
    Detail,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Effect {
    pub definition: &'static Definition,
    pub cause: Cause,
    /// The file, variable or flag that the reason names.
    pub subject: String,
    /// For an external effect, its index among the operation's paths.
    pub path: Option<usize>,
    /// The script in which it was seen.
    pub seen_in: Option<String>,
}

impl Effect {
    pub fn new(definition: &'static Definition, subject: impl Into<String>) -> Self {
        Self {
            definition,
            cause: Cause::Detail,
            subject: subject.into(),
            path: None,
            seen_in: None,
        }
    }

    pub fn class(&self) -> Class {
        self.definition.class
    }

    /// One plain sentence about `actor`, the command or tool.
    pub fn reason(&self, actor: &str) -> String {
        let subject = if self.subject.is_empty() { "a setting" } else { &self.subject };
        let mut text = format!("`{actor}` {}", self.definition.why.replace("{}", &brief(subject)));
        if let Some(script) = &self.seen_in {
            text += &format!(" (seen in {})", brief(script));
        }
        if !self.definition.instead.is_empty() {
            text += "; ";
            text += self.definition.instead;
        }
        text
    }
}

/// Text from a call, made fit for one line of a reason.
pub fn brief(text: &str) -> String {
    const LIMIT: usize = 120;
    let tame = |c: char| match c {
        crate::shell::HOLE => '…',
        c if c.is_control() => ' ',
        c => c,
    };
    let mut short: String = text.chars().take(LIMIT).map(tame).collect();
    if text.chars().nth(LIMIT).is_some() {
        short.push('…');
    }
    short
}
