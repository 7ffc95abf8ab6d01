//! `sed` reads, unless it edits in place or its script writes, reads or runs something.

use super::Run;
use crate::effect::effects;
use crate::files::Use;
use crate::shell::{Arg, variables};
use crate::tables::options::Parsed;

#[derive(Debug, PartialEq, Eq)]
enum Action<'s> {
    Read(&'s str),
    Write(&'s str),
    Run(&'s str),
    /// Runs the line that is being edited.
    RunLine,
}

pub fn sed(run: &mut Run, parsed: &Parsed) {
    let mut operands = parsed.operands.as_slice();
    let mut scripts: Vec<_> = parsed.values("-e").cloned().collect();
    // BSD's `-i` takes its suffix as the next word.
    if parsed.has("-i")
        && parsed.values("-i").next().is_none()
        && let [suffix, rest @ ..] = operands
        && (suffix.is("") || scripts.is_empty() && suffix.text.starts_with('.'))
    {
        operands = rest;
    }
    if let ([script, files @ ..], true) = (operands, scripts.is_empty() && !parsed.has("-f")) {
        scripts.push(script.clone());
        operands = files;
    }
    if parsed.values("-i").any(|suffix| suffix.doubt.is_some() || suffix.text.contains(['/', '*']))
    {
        run.op.add(&effects::FILE_UNRESOLVED_TARGET, "");
    }
    // With `-n`, a file keeps only the lines that the script prints.
    let in_place = if parsed.has("-n") { Use::Write } else { Use::Edit };
    for file in operands {
        run.touch(file, if parsed.has("-i") { in_place } else { Use::Read });
    }
    for file in parsed.values("-f") {
        run.op.add(&effects::SCRIPT_RUN, &file.text);
        scripts.extend(run.texts(file, true).into_iter().map(Arg::known));
    }
    let script = variables::code_text(&Arg::joined(&scripts, "\n"), run.op);
    let Some(actions) = (Script { rest: &script }).actions() else {
        return run.op.add(&effects::SHELL_UNREADABLE, "its script is not valid sed");
    };
    for action in actions {
        match action {
            Action::Read(file) => run.touch(&Arg::known(file), Use::Read),
            Action::Write(file) => run.touch(&Arg::known(file), Use::Write),
            Action::Run(command) => run.shell(&Arg::known(command)),
            Action::RunLine => run.op.add(&effects::SHELL_PIPED_CODE, ""),
        }
    }
}

struct Script<'s> {
    rest: &'s str,
}

impl<'s> Script<'s> {
    fn actions(mut self) -> Option<Vec<Action<'s>>> {
        let mut actions = Vec::new();
        loop {
            self.skip(" \t\n;{}");
            if self.rest.is_empty() {
                return Some(actions);
            }
            self.addresses()?;
            match self.next()? {
                '{' | '}' | '=' | 'd' | 'D' | 'g' | 'G' | 'h' | 'H' | 'n' | 'N' | 'p' | 'P'
                | 'x' | 'z' | 'F' => {}
                'q' | 'Q' | 'l' | 'L' => self.skip(" 0123456789"),
                ':' | 'b' | 't' | 'T' | 'v' => {
                    self.skip(" \t");
                    self.rest =
                        self.rest.trim_start_matches(|c: char| !c.is_whitespace() && c != ';');
                }
                '#' => drop(self.line()),
                // Their text goes on for as long as lines end in a backslash.
                'a' | 'i' | 'c' => {
                    while self.line().bytes().rev().take_while(|c| *c == b'\\').count() % 2 == 1 {}
                }
                'r' | 'R' => actions.push(Action::Read(self.line())),
                'w' | 'W' => actions.push(Action::Write(self.line())),
                'e' => actions.push(
                    Some(self.line())
                        .filter(|it| !it.is_empty())
                        .map_or(Action::RunLine, Action::Run),
                ),
                command @ ('s' | 'y') => {
                    let delimiter = self.next()?;
                    self.delimited(delimiter, command == 's')?;
                    self.delimited(delimiter, false)?;
                    self.flags(&mut actions);
                }
                _ => return None,
            }
        }
    }

    fn flags(&mut self, actions: &mut Vec<Action<'s>>) {
        loop {
            self.skip("gpiImM0123456789 \t");
            match self.rest.split_at_checked(1) {
                Some(("e", rest)) => {
                    self.rest = rest;
                    actions.push(Action::RunLine);
                }
                Some(("w", rest)) => {
                    self.rest = rest;
                    return actions.push(Action::Write(self.line()));
                }
                _ => return,
            }
        }
    }

    fn addresses(&mut self) -> Option<()> {
        loop {
            self.skip("0123456789$,~+! \t");
            let delimiter = match self.rest.chars().next() {
                Some('/') => self.next()?,
                Some('\\') => self.next().and(self.next())?,
                _ => return Some(()),
            };
            self.delimited(delimiter, true)?;
            self.skip("IM");
        }
    }

    /// Moves past the next delimiter. In a regular expression one in brackets does not count.
    fn delimited(&mut self, delimiter: char, regex: bool) -> Option<()> {
        loop {
            match self.next()? {
                c if c == delimiter => return Some(()),
                '\\' => drop(self.next()),
                '[' if regex => {
                    self.rest = self.rest.strip_prefix('^').unwrap_or(self.rest);
                    self.rest = self.rest.strip_prefix(']').unwrap_or(self.rest);
                    loop {
                        match self.next()? {
                            ']' => break,
                            '[' if self.rest.starts_with([':', '.', '=']) => {
                                self.rest =
                                    self.rest[1..].split_once(&format!("{}]", &self.rest[..1]))?.1;
                            }
                            _ => {}
                        }
                    }
                }
                _ => {}
            }
        }
    }

    fn next(&mut self) -> Option<char> {
        let next = self.rest.chars().next()?;
        self.rest = &self.rest[next.len_utf8()..];
        Some(next)
    }

    fn skip(&mut self, any: &str) {
        self.rest = self.rest.trim_start_matches(|c| any.contains(c));
    }

    fn line(&mut self) -> &'s str {
        let line;
        (line, self.rest) = self.rest.split_once('\n').unwrap_or((self.rest, ""));
        line.trim_start()
    }
}
