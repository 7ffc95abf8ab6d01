//! `awk` reads, unless its program redirects, pipes, calls `system` or looks at the environment.

use super::Run;
use crate::effect::effects;
use crate::files::Use;
use crate::shell::{Arg, Stream, variables};
use crate::tables::options::Parsed;

#[derive(Debug, PartialEq, Eq)]
enum Token<'s> {
    Word(&'s str),
    Text(&'s str),
    Sign(char),
    /// A regular expression, or an operator of two characters.
    Other,
}

pub fn awk(run: &mut Run, parsed: &Parsed) {
    let mut files = parsed.operands.as_slice();
    let mut programs: Vec<_> = parsed.values("-e").cloned().collect();
    if let ([program, rest @ ..], true) = (files, programs.is_empty() && !parsed.has("-f")) {
        programs.push(program.clone());
        files = rest;
    }
    for file in parsed.values("-f") {
        run.op.add(&effects::SCRIPT_RUN, &file.text);
        programs.extend(run.texts(file, true).into_iter().map(Arg::known));
    }
    let in_place = parsed.values("-i").any(|library| library.is("inplace"));
    if parsed.values("-i").any(|library| !library.is("inplace")) {
        run.op.add(&effects::SCRIPT_RUN, "an awk library");
    }
    let is_assignment =
        |arg: &Arg| arg.text.split_once('=').is_some_and(|(name, _)| crate::syntax::is_name(name));
    for file in files.iter().filter(|file| !is_assignment(file)) {
        run.touch(file, if in_place { Use::Edit } else { Use::Read });
    }
    let program = variables::code_text(&Arg::joined(&programs, "\n"), run.op);
    match tokens(&program) {
        Some(tokens) => scan(run, &tokens),
        None => run.op.add(&effects::SHELL_UNREADABLE, "its program is not valid awk"),
    }
    run.stdout = Stream::Unknown;
}

fn scan(run: &mut Run, tokens: &[Token]) {
    use Token::{Sign, Text, Word};
    // A string is the whole value only if nothing is joined to it.
    let literal = |tokens: &[Token]| match tokens {
        [Text(text)] | [Text(text), Sign(';' | '}' | ')' | '\n'), ..] if !text.contains('\\') => {
            Arg::known(*text)
        }
        [Text(text), ..] => Arg::joined(&[Arg::known(*text), Arg::unknown()], " "),
        _ => Arg::unknown(),
    };
    // The `print` or `getline` under way, and how many brackets were open there.
    let (mut open, mut statement) = (0, None);
    for at in 0..tokens.len() {
        let in_statement =
            |word: &str| statement.is_some_and(|(it, depth)| it == word && depth == open);
        match &tokens[at..] {
            [Word("print" | "printf"), ..] => statement = Some(("print", open)),
            [Word("getline"), ..] if statement.is_none_or(|(it, _)| it != "print") => {
                statement = Some(("getline", open))
            }
            [Word("getline"), ..] | [Word("ARGV" | "SYMTAB"), ..] | [Sign('@'), ..] => {
                run.op.add(&effects::SHELL_UNKNOWN_CODE, "")
            }
            [Word("system"), rest @ ..] => run.shell(&literal(rest.get(1..).unwrap_or_default())),
            [Word("ENVIRON"), Sign('['), Text(name), Sign(']'), ..]
                if !variables::is_credential(name) => {}
            [Word("ENVIRON"), ..] => run.op.add(&effects::SECRET_ENVIRONMENT, ""),
            [Sign('|'), rest @ ..] if in_statement("print") => {
                run.shell_with(&literal(rest), Stream::Unknown)
            }
            [Sign('|'), ..] => match &tokens[..at] {
                [.., Sign('{' | ';' | '(' | '\n'), command] => {
                    run.shell(&literal(std::slice::from_ref(command)))
                }
                _ => run.op.add(&effects::SHELL_UNKNOWN_CODE, ""),
            },
            [Sign('>'), Sign('>'), ..] => {}
            [Sign('>'), rest @ ..] if in_statement("print") => {
                run.touch(
                    &literal(rest),
                    if tokens[..at].last() == Some(&Sign('>')) { Use::Edit } else { Use::Write },
                );
            }
            [Sign('<'), rest @ ..] if in_statement("getline") => {
                run.touch(&literal(rest), Use::Read)
            }
            [Sign('('), ..] => open += 1,
            [Sign(')'), ..] => open -= 1,
            // A statement goes on over a line that ends in an operator or a comma.
            [Sign('\n'), ..]
                if matches!(
                    tokens[..at].last(),
                    Some(Token::Other | Sign(',' | '\n' | '?' | ':'))
                ) => {}
            [Sign(';' | '}' | '\n'), ..] if statement.is_some_and(|(_, depth)| depth >= open) => {
                statement = None
            }
            _ => {}
        }
    }
}

fn tokens(mut rest: &str) -> Option<Vec<Token<'_>>> {
    let mut tokens = Vec::new();
    while let Some(c) = rest.chars().next() {
        // After a value, `/` divides. Anywhere else it opens a regular expression.
        let divides = match tokens.last() {
            Some(Token::Word(word)) => {
                !matches!(*word, "print" | "printf" | "return" | "in" | "else" | "do" | "case")
            }
            Some(Token::Text(_) | Token::Sign(')' | ']' | '.')) => true,
            _ => matches!(
                tokens.as_slice(),
                [.., Token::Sign('+'), Token::Sign('+')] | [.., Token::Sign('-'), Token::Sign('-')]
            ),
        };
        let (token, length) = match c {
            ' ' | '\t' | '\r' => (None, 1),
            '\\' if rest.starts_with("\\\n") => (None, 2),
            '#' => (None, rest.find('\n').unwrap_or(rest.len())),
            '"' => closing(rest, c).map(|end| (Some(Token::Text(&rest[1..end])), end + 1))?,
            '/' if !divides => (Some(Token::Other), closing(rest, c)? + 1),
            _ if ["||", "&&", ">=", "<="].iter().any(|pair| rest.starts_with(pair)) => {
                (Some(Token::Other), 2)
            }
            _ if c.is_ascii_alphabetic() || c == '_' => {
                let length = rest
                    .find(|c: char| !c.is_ascii_alphanumeric() && c != '_')
                    .unwrap_or(rest.len());
                (Some(Token::Word(&rest[..length])), length)
            }
            _ if c.is_ascii_digit() => (Some(Token::Word("0")), 1),
            _ => (Some(Token::Sign(c)), c.len_utf8()),
        };
        // Awks disagree on where a regular expression ends, so a call may not hide in one.
        if c == '/'
            && ["system", "getline", "print"].iter().any(|word| rest[..length].contains(word))
            && rest[..length].contains(['"', '['])
        {
            return None;
        }
        tokens.extend(token);
        rest = &rest[length..];
    }
    Some(tokens)
}

/// Where the string or regular expression that starts `text` ends.
fn closing(text: &str, delimiter: char) -> Option<usize> {
    let (mut escaped, mut in_set) = (false, false);
    let end = text[1..].find(|c| {
        let ends = !escaped && (c == delimiter && !in_set || c == '\n');
        if !escaped && delimiter == '/' {
            in_set = c == '[' || in_set && c != ']';
        }
        escaped = c == '\\' && !escaped;
        ends
    })? + 1;
    text[end..].starts_with(delimiter).then_some(end)
}
