//! The shell's patterns for one name: `*`, `?`, `[…]`, and `\` to quote.

enum Token {
    Star,
    Any,
    Literal(char),
    Set { negated: bool, ranges: Vec<(char, char)> },
}

pub struct Glob(Vec<Token>);

impl Glob {
    pub fn new(pattern: &str) -> Self {
        let chars: Vec<char> = pattern.chars().collect();
        let (mut tokens, mut rest) = (Vec::new(), chars.as_slice());
        loop {
            let (token, after) = match rest {
                [] => return Self(tokens),
                ['\\', c, after @ ..] => (Token::Literal(*c), after),
                ['*', after @ ..] => (Token::Star, after),
                ['?', after @ ..] => (Token::Any, after),
                ['[', after @ ..] => set(after).unwrap_or((Token::Literal('['), after)),
                [c, after @ ..] => (Token::Literal(*c), after),
            };
            tokens.push(token);
            rest = after;
        }
    }

    /// The one name that it matches, if it has no wildcard.
    pub fn literal(&self) -> Option<String> {
        self.0
            .iter()
            .map(|token| if let Token::Literal(c) = token { Some(*c) } else { None })
            .collect()
    }

    /// A pattern of `*` and `?` alone that matches at least the same names.
    pub fn widened(&self) -> String {
        let widen = |token: &Token| match token {
            Token::Star => '*',
            Token::Literal(c) => *c,
            Token::Any | Token::Set { .. } => '?',
        };
        self.0.iter().map(widen).collect()
    }

    pub fn matches(&self, name: &str) -> bool {
        let (mut at, mut text, mut star) = (0, name.chars(), None);
        loop {
            if let Some(Token::Star) = self.0.get(at) {
                at += 1;
                star = Some((at, text.clone()));
                continue;
            }
            let fits = match (self.0.get(at), text.next()) {
                (None, None) => return true,
                (Some(Token::Any), Some(_)) => true,
                (Some(Token::Literal(wanted)), Some(c)) => *wanted == c,
                (Some(Token::Set { negated, ranges }), Some(c)) => {
                    ranges.iter().any(|(low, high)| (*low..=*high).contains(&c)) != *negated
                }
                _ => false,
            };
            at += 1;
            if !fits {
                let Some((after_star, resume)) = &mut star else { return false };
                if resume.next().is_none() {
                    return false;
                }
                (at, text) = (*after_star, resume.clone());
            }
        }
    }
}

/// Reads a set after its `[`. One with a named class matches any character, and one that shells
/// read in different ways matches all that follows. Both err towards more files.
fn set(chars: &[char]) -> Option<(Token, &[char])> {
    const LONGEST: usize = 256;
    let negated = matches!(chars.first(), Some('!' | '^'));
    let (mut rest, mut ranges, mut named) = (&chars[usize::from(negated)..], Vec::new(), false);
    while ranges.len() < LONGEST {
        match rest {
            [']', after @ ..] if named => return Some((Token::Any, after)),
            [']', after @ ..] if !ranges.is_empty() => {
                return Some((Token::Set { negated, ranges }, after));
            }
            ['[', ':', name @ ..] => {
                let length = name.iter().take(LONGEST).take_while(|c| c.is_ascii_lowercase());
                let [':', ']', after @ ..] = &name[length.count()..] else { break };
                ranges.push(('[', '['));
                (rest, named) = (after, true);
            }
            ['[', '=' | '.', ..] => break,
            _ => {
                let (low, after) = member(rest)?;
                let (high, after) = match after {
                    ['-', '[', ':' | '=' | '.', ..] => break,
                    ['-', end @ ..] if end.first() != Some(&']') => member(end)?,
                    _ => (low, after),
                };
                ranges.push((low, high));
                rest = after;
            }
        }
    }
    Some((Token::Star, &[]))
}

fn member(chars: &[char]) -> Option<(char, &[char])> {
    match chars {
        ['\\', c, after @ ..] | [c, after @ ..] => Some((*c, after)),
        [] => None,
    }
}

/// Appends text so that it matches only itself, also inside a set.
pub fn push_quoted(pattern: &mut String, text: &str) {
    for c in text.chars() {
        if matches!(c, '*' | '?' | '[' | ']' | '\\' | '!' | '^' | '-') {
            pattern.push('\\');
        }
        pattern.push(c);
    }
}
