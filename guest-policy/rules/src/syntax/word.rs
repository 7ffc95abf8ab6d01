//! The inside of a word: quotes, parameters and substitutions.

use super::{Command, Error, MAX_DEPTH, Part, Word, lower};
use rable::NodeKind;

const OPERATORS: [&str; 12] = [":-", ":=", ":+", ":?", "##", "%%", "-", "=", "+", "?", "#", "%"];
/// All that separates words. Other white space, such as a CR, is part of one.
const BLANKS: [char; 3] = [' ', '\t', '\n'];

pub fn literal(text: &str) -> Word {
    vec![Part::Text { text: text.into(), quoted: true }]
}

/// Quotes do not keep bash from running a substitution in a subscript or an offset.
pub fn subscript(word: Word) -> Result<Word, Error> {
    let texts = word.iter().filter_map(|part| match part {
        Part::Text { text, .. } => Some(text.as_str()),
        _ => None,
    });
    let text: String = texts.collect();
    if text.contains("$(") || text.contains('`') {
        return Err("a subscript may run code".into());
    }
    Ok(word)
}

/// Where the scanner stands, which decides what is special and what ends the run.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Mode {
    Word,
    /// An array's element, which ends at white space.
    Element,
    DoubleQuotes,
    /// A here-document or arithmetic: as in double quotes, but `"` is plain.
    Document,
    /// Inside `${…}`.
    Operand {
        quoted: bool,
    },
}

pub struct Scanner<'a> {
    rest: &'a str,
    depth: usize,
}

impl<'a> Scanner<'a> {
    pub fn new(text: &'a str, depth: usize) -> Self {
        Self { rest: text, depth }
    }

    pub fn word(mut self) -> Result<Word, Error> {
        self.parts(Mode::Word)
    }

    pub fn document(mut self) -> Result<Word, Error> {
        self.parts(Mode::Document)
    }

    pub fn words(mut self) -> Result<Vec<Word>, Error> {
        let mut words = Vec::new();
        loop {
            self.rest = self.rest.trim_start_matches(BLANKS);
            match self.rest.chars().next() {
                None => return Ok(words),
                Some('#') => self.rest = self.rest.split_once('\n').map_or("", |(_, rest)| rest),
                Some('[') => words.push(subscript(self.parts(Mode::Element)?)?),
                Some(_) => words.push(self.parts(Mode::Element)?),
            }
        }
    }

    fn next(&mut self) -> Option<char> {
        let mut chars = self.rest.chars();
        let next = chars.next();
        self.rest = chars.as_str();
        next
    }

    fn eat(&mut self, prefix: &str) -> bool {
        self.rest.strip_prefix(prefix).map(|rest| self.rest = rest).is_some()
    }

    fn take(&mut self, length: usize) -> &'a str {
        let (taken, rest) = self.rest.split_at(length);
        self.rest = rest;
        taken
    }

    fn parts(&mut self, mode: Mode) -> Result<Word, Error> {
        self.depth += 1;
        if self.depth > MAX_DEPTH {
            return Err(format!("it nests more than {MAX_DEPTH} levels deep"));
        }
        let quoted =
            matches!(mode, Mode::DoubleQuotes | Mode::Document | Mode::Operand { quoted: true });
        let mut word = Word::new();
        loop {
            match (self.next(), mode) {
                (None, Mode::DoubleQuotes) => return Err("a double quote is not closed".into()),
                (None, Mode::Operand { .. }) => return Err("a `${` is not closed".into()),
                (None, _) | (Some('"'), Mode::DoubleQuotes) | (Some('}'), Mode::Operand { .. }) => {
                    break;
                }
                (Some(c), Mode::Element) if BLANKS.contains(&c) => break,
                (Some('\\'), _) => self.escape(mode, quoted, &mut word),
                (Some('\''), _) if !quoted => {
                    let (text, rest) =
                        self.rest.split_once('\'').ok_or("a single quote is not closed")?;
                    push(&mut word, text, true);
                    self.rest = rest;
                }
                (Some('"'), _) if mode != Mode::Document => {
                    let inner = self.parts(Mode::DoubleQuotes)?;
                    if inner.is_empty() {
                        push(&mut word, "", true);
                    }
                    word.extend(inner);
                }
                (Some('$'), _) => self.dollar(quoted, &mut word)?,
                (Some('`'), _) => {
                    word.push(Part::Substitution { body: self.backticks(mode)?, quoted })
                }
                (Some('<' | '>'), _) if !quoted && self.eat("(") => {
                    word.push(Part::Process(self.commands()?))
                }
                (Some(c @ ('{' | ',' | '}')), Mode::Word | Mode::Element) => {
                    word.push(Part::Brace(c))
                }
                (Some(c), _) => push(&mut word, c.encode_utf8(&mut [0; 4]), quoted),
            }
        }
        self.depth -= 1;
        Ok(word)
    }

    fn escape(&mut self, mode: Mode, quoted: bool, word: &mut Word) {
        match self.next() {
            Some('\n') => {}
            None => push(word, "\\", true),
            Some(c) => {
                let special = matches!(c, '$' | '`' | '\\') || (c == '"' && mode != Mode::Document);
                if quoted && !special {
                    push(word, "\\", true);
                }
                push(word, c.encode_utf8(&mut [0; 4]), true);
            }
        }
    }

    fn dollar(&mut self, quoted: bool, word: &mut Word) -> Result<(), Error> {
        while self.eat("\\\n") {}
        if let Some(expression) = self.arithmetic() {
            word.push(Part::Arithmetic(Scanner::new(expression, self.depth).document()?));
        } else if self.eat("(") {
            word.push(Part::Substitution { body: self.commands()?, quoted });
        } else if self.eat("{") {
            word.push(self.braced(quoted)?);
        } else if !quoted && self.rest.starts_with('\'') {
            push(word, &self.ansi_c()?, true);
        } else if self.rest.starts_with('[') {
            return Err("`$[…]` is not supported".into());
        } else if quoted || !self.rest.starts_with('"') {
            match self.name(false) {
                "" => push(word, "$", quoted),
                name => word.push(Part::Parameter {
                    name: name.into(),
                    operator: "",
                    operand: Word::new(),
                    quoted,
                }),
            }
        }
        Ok(())
    }

    fn name(&mut self, braced: bool) -> &'a str {
        let length = match self.rest.chars().next() {
            Some('@' | '*' | '#' | '?' | '$' | '!' | '-') => 1,
            Some('0'..='9') if !braced => 1,
            _ => self.rest.bytes().take_while(|c| c.is_ascii_alphanumeric() || *c == b'_').count(),
        };
        self.take(length)
    }

    fn braced(&mut self, quoted: bool) -> Result<Part, Error> {
        let prefixed = !self.rest.starts_with("#}") && !self.rest.starts_with("!}");
        let (length, indirect) = (prefixed && self.eat("#"), prefixed && self.eat("!"));
        let name = self.name(true);
        // zsh runs the command in `${$(…)}`.
        if name.is_empty() || self.rest.starts_with("@P") || self.rest.starts_with('(') {
            return Err("a `${…}` may run code".into());
        }
        let operator = if length {
            "length"
        } else if indirect {
            "indirect"
        } else if self.rest.starts_with("[@]}") {
            "all"
        } else if self.rest.starts_with('}') {
            ""
        } else {
            OPERATORS.into_iter().find(|operator| self.eat(operator)).unwrap_or("other")
        };
        // The quotes around `"${x%.*}"` do not quote its pattern.
        let is_pattern = operator.starts_with(['#', '%']);
        let is_number =
            self.rest.starts_with('[') || operator == "other" && self.rest.starts_with(':');
        let operand = self.parts(Mode::Operand { quoted: quoted && !is_pattern })?;
        let operand = if is_number { subscript(operand)? } else { operand };
        Ok(Part::Parameter { name: name.into(), operator, operand, quoted })
    }

    /// The inside of `((…))`, unless it turns out to be a subshell in a substitution.
    fn arithmetic(&mut self) -> Option<&'a str> {
        let inner = self.rest.strip_prefix("((")?;
        let mut open = 0_i32;
        let end = inner.find(|c| {
            open += i32::from(c == '(') - i32::from(c == ')');
            open < 0
        })?;
        self.rest = inner[end..].strip_prefix("))")?;
        Some(&inner[..end])
    }

    /// The commands up to the `)` that closes a substitution. Only the grammar can tell which one
    /// that is, so the parser runs until it trips over it, on a window that doubles.
    fn commands(&mut self) -> Result<Command, Error> {
        let mut window = self.rest.find(')').ok_or("a `$(` is not closed")? + 1;
        loop {
            let text = &self.rest[..self.rest.ceil_char_boundary(window)];
            if let Err(error) = rable::parse(text, false)
                && error.message().ends_with("token ')'")
                && let Some((end, ')')) = text.char_indices().nth(error.pos())
            {
                self.rest = &self.rest[end + 1..];
                return lower::parse(&text[..end], self.depth);
            }
            if text.len() == self.rest.len() {
                return Err("a `$(` is not closed".into());
            }
            window *= 2;
        }
    }

    fn backticks(&mut self, mode: Mode) -> Result<Command, Error> {
        let mut source = String::new();
        loop {
            match self.next().ok_or("a backtick is not closed")? {
                '`' => return lower::parse(&source, self.depth),
                '\\' if self.rest.starts_with(['`', '$', '\\']) => source.extend(self.next()),
                '\\' if mode == Mode::DoubleQuotes && self.eat("\"") => source.push('"'),
                c => source.push(c),
            }
        }
    }

    /// `$'…'`, decoded by the parser. Bash ends the text at a NUL.
    fn ansi_c(&mut self) -> Result<String, Error> {
        let mut escaped = false;
        let close = self.rest[1..].find(|c| {
            let close = c == '\'' && !escaped;
            escaped = c == '\\' && !escaped;
            close
        });
        let source = format!("${}", self.take(close.ok_or("a `$'` is not closed")? + 2));
        let node = rable::parse(&source, false).ok().and_then(|nodes| nodes.into_iter().next());
        if let Some(NodeKind::Command { words, .. }) = node.map(|node| node.kind)
            && let Some(NodeKind::Word { parts, .. }) = words.first().map(|word| &word.kind)
            && let Some(NodeKind::AnsiCQuote { decoded, .. }) = parts.first().map(|part| &part.kind)
        {
            return Ok(decoded.split('\0').next().unwrap_or_default().into());
        }
        Err("a `$'…'` cannot be decoded".into())
    }
}

fn push(word: &mut Word, more: &str, is_quoted: bool) {
    match word.last_mut() {
        Some(Part::Text { text, quoted }) if *quoted == is_quoted => text.push_str(more),
        _ => word.push(Part::Text { text: more.into(), quoted: is_quoted }),
    }
}
