//! From words to arguments: braces, `~`, substitutions, splitting and globs, in bash's order.

use super::{Analysis, Arg, Doubt, State, Stream};
use crate::glob::push_quoted;
use crate::intent::Operation;
use crate::syntax::brace::{self, Piece};
use crate::syntax::{Part, Word};

/// An argument under construction.
#[derive(Default)]
struct Field {
    pieces: Vec<Arg>,
    /// The same text as a glob, with what was quoted escaped.
    pattern: String,
    has_wildcard: bool,
}

impl Field {
    fn push(&mut self, arg: Arg, quoted: bool) {
        if quoted {
            push_quoted(&mut self.pattern, &arg.text);
        } else {
            self.pattern += &arg.text;
            self.has_wildcard |= arg.doubt.is_none() && arg.text.contains(['*', '?', '[']);
        }
        self.pieces.push(arg);
    }

    fn arg(mut self) -> Arg {
        self.pieces.retain(|piece| !piece.text.is_empty());
        let splits = self.pieces.iter().any(|piece| piece.doubt == Some(Doubt::Words));
        let arg = Arg::joined(&self.pieces, "");
        if splits { Arg { doubt: Some(Doubt::Words), ..arg } } else { arg }
    }
}

impl Analysis<'_> {
    /// Expands the words of a command.
    pub(super) fn fields(
        &mut self,
        words: &[Word],
        op: &mut Operation,
        state: &mut State,
    ) -> Vec<Arg> {
        let mut args = Vec::new();
        for word in words {
            let Some(alternatives) = brace::expand(word) else {
                self.word(word, op, state);
                args.push(Arg::doubtful(Doubt::Words));
                continue;
            };
            for pieces in alternatives {
                for field in self.assemble(&pieces, true, op, state) {
                    let pattern = field.has_wildcard.then(|| field.pattern.clone());
                    let arg = field.arg();
                    let mark = args.len();
                    match pattern {
                        Some(pattern) => {
                            args.extend(self.disk.glob(&pattern, arg, state.cwd.as_deref()))
                        }
                        None => args.push(arg),
                    }
                    self.spend(
                        args[mark..].iter().map(|arg| arg.text.len() + size_of::<Arg>()).sum(),
                    );
                }
            }
        }
        args
    }

    /// Expands a word that stays one word, such as an assignment's value.
    pub(super) fn word(&mut self, word: &[Part], op: &mut Operation, state: &mut State) -> Arg {
        let pieces: Vec<_> = word.iter().map(Piece::Part).collect();
        let args: Vec<_> =
            self.assemble(&pieces, false, op, state).into_iter().map(Field::arg).collect();
        Arg::joined(&args, " ")
    }

    fn assemble(
        &mut self,
        pieces: &[Piece],
        split: bool,
        op: &mut Operation,
        state: &mut State,
    ) -> Vec<Field> {
        let (mut fields, mut field) = (Vec::new(), Field::default());
        for (at, piece) in pieces.iter().enumerate() {
            let (values, quoted) = match piece {
                Piece::Item(text) => (vec![Arg::known(text)], true),
                Piece::Part(Part::Brace(c)) => (vec![Arg::known(*c)], true),
                Piece::Part(Part::Text { text, quoted }) => {
                    let tilde = (at == 0 && !quoted)
                        .then(|| self.tilde(text, pieces.len() == 1, state))
                        .flatten();
                    match tilde {
                        Some((before, home, after)) => {
                            field.push(Arg::known(before), true);
                            field.push(home, true);
                            field.push(Arg::known(after), false);
                        }
                        None => field.push(Arg::known(text), *quoted),
                    }
                    continue;
                }
                Piece::Part(Part::Parameter { name, operator, operand, quoted }) => {
                    (self.parameter(name, operator, operand, op, state), *quoted)
                }
                Piece::Part(Part::Substitution { body, quoted }) => (
                    vec![self.subshell(body, &state.clone().into(), &Stream::Empty).stdout.value()],
                    *quoted,
                ),
                Piece::Part(Part::Process(body)) => {
                    self.subshell(body, &state.clone().into(), &Stream::Unknown);
                    (vec![Arg::known("/dev/fd/63")], true)
                }
                Piece::Part(Part::Arithmetic(expression)) => {
                    let expression = self.word(expression, op, state);
                    super::variables::arithmetic(&expression, op, state);
                    (vec![Arg::doubtful(Doubt::Token)], true)
                }
            };
            if !self.spend(values.iter().map(|value| value.text.len()).sum()) {
                return Vec::new();
            }
            for (nth, value) in values.into_iter().enumerate() {
                if nth > 0 {
                    fields.push(std::mem::take(&mut field));
                }
                if quoted || !split {
                    field.push(value, true);
                    continue;
                }
                for (nth, chunk) in split_value(value, state).into_iter().enumerate() {
                    if nth > 0 {
                        fields.push(std::mem::take(&mut field));
                    }
                    if !chunk.text.is_empty() {
                        field.push(chunk, false);
                    }
                }
            }
        }
        fields.push(field);
        fields.retain(|field| !field.pieces.is_empty());
        fields
    }

    /// A `~` at the start of a word or after `name=`: the text before it, its value and the rest.
    fn tilde<'t>(
        &self,
        text: &'t str,
        whole: bool,
        state: &State,
    ) -> Option<(&'t str, Arg, &'t str)> {
        let name =
            text.split_once('=').map(|(name, _)| name).filter(|name| crate::syntax::is_name(name));
        let (before, rest) = text.split_at(name.map_or(0, |name| name.len() + 1));
        let rest = rest.strip_prefix('~')?;
        let (user, after) = rest.split_at(rest.find('/').or(whole.then_some(rest.len()))?);
        let value = match user {
            "" => self.inherited_or_set("HOME", state),
            "+" => self.inherited_or_set("PWD", state),
            "-" => self.inherited_or_set("OLDPWD", state),
            _ => self.disk.home_of(user).map_or_else(Arg::unknown, Arg::known),
        };
        Some((before, value, after))
    }
}

/// Splits an unquoted value at white space. An empty chunk only marks a boundary.
fn split_value(value: Arg, state: &State) -> Vec<Arg> {
    let separators = state.get("IFS").and_then(|ifs| ifs.first());
    let unusual = separators.is_some_and(|ifs| {
        ifs.literal()
            .is_none_or(|ifs| value.text.contains(|c: char| ifs.contains(c) != " \t\n".contains(c)))
    });
    match value.doubt {
        Some(Doubt::Paths(_)) => vec![value],
        Some(Doubt::Any | Doubt::Words) => vec![Arg { doubt: Some(Doubt::Words), ..value }],
        _ if unusual => vec![Arg::doubtful(Doubt::Words)],
        _ if !value.text.contains([' ', '\t', '\n']) => vec![value],
        _ => value.text.split([' ', '\t', '\n']).map(|chunk| value.part(chunk)).collect(),
    }
}
