//! Shell text as a tree. `rable` parses the grammar; `word` reads the inside of words, where that
//! parser gives up quietly after two levels of substitution and skips here-documents.

pub mod brace;
mod lower;
mod word;

use std::rc::Rc;

/// Why text is not shell that can be read with confidence.
pub type Error = String;

/// The deepest nesting of compounds, substitutions and wrappers.
pub const MAX_DEPTH: usize = 64;

pub fn parse(source: &str) -> Result<Command, Error> {
    lower::parse(source, 0)
}

#[derive(Debug)]
pub enum Command {
    Simple(Simple),
    Pipeline(Vec<Command>),
    /// Runs from left to right. The first link is always `Then`.
    List(Vec<(Link, Command)>),
    Not(Box<Command>),
    /// `time`, with its whole text.
    Timed(String, Box<Command>),
    Background(Box<Command>),
    Function(String, Rc<Command>),
    Compound {
        text: String,
        body: Box<Compound>,
        redirects: Vec<Redirect>,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Link {
    Then,
    And,
    Or,
}

#[derive(Debug)]
pub enum Compound {
    Subshell(Command),
    Group(Command),
    If {
        condition: Command,
        then: Command,
        otherwise: Command,
    },
    /// `while`, `until` and `for ((…))`.
    While {
        condition: Command,
        body: Command,
    },
    /// Without items, the loop takes the positional parameters.
    For {
        name: String,
        items: Option<Vec<Word>>,
        body: Command,
    },
    /// The subject and all patterns, then the branches.
    Case {
        words: Vec<Word>,
        branches: Vec<Command>,
    },
}

#[derive(Debug, Default)]
pub struct Simple {
    /// The source text, less assignments and redirects unless there is nothing else.
    pub text: String,
    pub assignments: Vec<Assignment>,
    pub words: Vec<Word>,
    /// The `NAME=value` arguments of `export` and its kin, which are not split into words.
    pub declarations: Vec<Assignment>,
    pub redirects: Vec<Redirect>,
}

#[derive(Debug)]
pub struct Assignment {
    pub name: String,
    /// `NAME+=` or `NAME[i]=`: the old value matters, so the new one is not tracked.
    pub partial: bool,
    pub array: bool,
    pub values: Vec<Word>,
}

#[derive(Debug)]
pub struct Redirect {
    pub kind: RedirectKind,
    /// The descriptor that it replaces.
    pub fd: i32,
    pub target: Word,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RedirectKind {
    Read,
    Truncate,
    Append,
    /// `<&` and `>&`. The target of `>&` may also be a file.
    Duplicate,
    /// A here-document or here-string. The target is its content.
    Here,
}

pub type Word = Vec<Part>;

#[derive(Debug)]
pub enum Part {
    Text {
        text: String,
        quoted: bool,
    },
    /// An unquoted `{`, `,` or `}`.
    Brace(char),
    /// `$name`, or `${name OPERATOR operand}`. `${#name}` has the operator `length`, and a form
    /// that is not understood has `other`.
    Parameter {
        name: String,
        operator: &'static str,
        operand: Word,
        quoted: bool,
    },
    Substitution {
        body: Command,
        quoted: bool,
    },
    Process(Command),
    Arithmetic(Word),
}

pub fn is_name(text: &str) -> bool {
    !text.starts_with(|c: char| c.is_ascii_digit())
        && !text.is_empty()
        && text.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
}
