//! What is known of a word or a stream without running anything.

use crate::files::Selection;
use std::rc::Rc;

/// Stands for the unknown part of a word. No real word can hold it.
pub const HOLE: char = '\0';

/// A word after expansion.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Arg {
    pub text: String,
    pub doubt: Option<Doubt>,
    /// It comes from `/*` or `~/*`.
    pub sweeps: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Doubt {
    /// Its holes are plain values such as numbers, dates or branch names: no flag, no `..`.
    Token,
    /// It is some of these paths.
    Paths(Rc<Selection>),
    /// Its holes could be anything.
    Any,
    /// It could be anything, and several words.
    Words,
}

impl Arg {
    pub fn known(text: impl Into<String>) -> Self {
        Self { text: text.into(), ..Self::default() }
    }

    pub fn doubtful(doubt: Doubt) -> Self {
        Self { text: HOLE.into(), doubt: Some(doubt), sweeps: false }
    }

    pub fn unknown() -> Self {
        Self::doubtful(Doubt::Any)
    }

    pub fn literal(&self) -> Option<&str> {
        self.doubt.is_none().then_some(&self.text)
    }

    pub fn is(&self, text: &str) -> bool {
        self.literal() == Some(text)
    }

    pub fn is_unknown(&self) -> bool {
        matches!(self.doubt, Some(Doubt::Any | Doubt::Words))
    }

    pub fn is_several(&self) -> bool {
        matches!(self.doubt, Some(Doubt::Words | Doubt::Paths(_)))
    }

    /// A part of this word, such as the value in `--out=VALUE`.
    pub fn part(&self, text: &str) -> Self {
        let doubt = match &self.doubt {
            Some(Doubt::Paths(_)) if text != self.text => Some(Doubt::Any),
            doubt => doubt.clone().filter(|_| text.contains(HOLE) || text == self.text),
        };
        Self { text: text.into(), doubt, sweeps: false }
    }

    /// The text as code for another interpreter, with a number for each plain value.
    pub fn code(&self) -> Option<String> {
        matches!(self.doubt, None | Some(Doubt::Token)).then(|| self.text.replace(HOLE, "1"))
    }

    pub fn joined(args: &[Self], separator: &str) -> Self {
        if let [only] = args {
            return only.clone();
        }
        let text = args.iter().map(|arg| arg.text.as_str()).collect::<Vec<_>>().join(separator);
        let mut doubts = args.iter().filter_map(|arg| arg.doubt.as_ref()).peekable();
        let any = doubts.peek().is_some();
        let doubt = if doubts.all(|it| *it == Doubt::Token) { Doubt::Token } else { Doubt::Any };
        Self { text, doubt: any.then_some(doubt), sweeps: false }
    }

    pub fn is_numeric(&self) -> bool {
        self.code().is_some_and(|text| text.bytes().all(|c| c.is_ascii_digit()))
    }
}

/// What flows through a pipe.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Stream {
    /// Nothing, or the agent's terminal.
    Empty,
    /// This text, or lines that are each like it where it is in doubt.
    Text(Arg),
    /// The content of this file.
    File(Arg),
    Unknown,
}

impl Stream {
    pub fn text(text: impl Into<String>) -> Self {
        Self::Text(Arg::known(text))
    }

    pub fn paths(selection: Selection) -> Self {
        Self::Text(Arg::doubtful(Doubt::Paths(selection.into())))
    }

    /// As `$(…)` gives it.
    pub fn value(&self) -> Arg {
        match self {
            Self::Empty => Arg::known(""),
            Self::Text(arg) => Arg { text: arg.text.trim_end_matches('\n').into(), ..arg.clone() },
            Self::File(_) | Self::Unknown => Arg::unknown(),
        }
    }

    /// Some of its lines, in any order.
    pub fn filtered(&self) -> Self {
        match self {
            Self::Text(Arg { doubt: Some(Doubt::Token | Doubt::Paths(_)), .. }) => self.clone(),
            _ => Self::Unknown,
        }
    }

    pub fn then(self, next: Self) -> Self {
        match (self, next) {
            (Self::Empty, only) | (only, Self::Empty) => only,
            (Self::Text(mut first), Self::Text(second))
                if first.doubt.is_none() && second.doubt.is_none() =>
            {
                first.text += &second.text;
                Self::Text(first)
            }
            _ => Self::Unknown,
        }
    }
}
