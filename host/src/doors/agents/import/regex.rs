//! Gemini's `commandRegex` as patterns. It starts at the command's first character, within the
//! JSON of the arguments, so a `"` is the command's end and anything may follow a match.

use std::str::Chars;

use crate::base::verdict::Verdict;

const MAX_SPELLINGS: usize = 64;
const MAX_BYTES: usize = 1024;
/// Stands for the end of the command.
const END: &str = "\0";

pub(super) struct Expansion {
    /// For an allow they match no more than the regex, and for an ask or a deny no less.
    pub patterns: Vec<String>,
    pub is_exact: bool,
}

/// `None` if it is too large or has a flag, or if it has alternatives at the top and not `is_grouped`.
pub(super) fn expand(regex: &str, verdict: Verdict, is_grouped: bool) -> Option<Expansion> {
    if regex.len() > MAX_BYTES {
        return None;
    }
    let mut reader =
        Reader { rest: regex.chars(), widen: verdict != Verdict::Allow, is_exact: true };
    let spellings = reader.alternatives(is_grouped)?;
    reader.rest.next().is_none().then_some(())?;
    let mut patterns = Vec::new();
    for spelling in spellings {
        let pattern = match spelling.split_once(END) {
            Some((whole, "")) => whole.to_owned(),
            // It goes on into the other arguments.
            Some((start, _)) => match reader.unknown().is_empty() {
                true => continue,
                false => format!("{start}*"),
            },
            None => format!("{spelling}*"),
        };
        let mut pattern: Vec<_> = pattern.chars().collect();
        pattern.dedup_by(|a, b| (*a, *b) == ('*', '*'));
        let mut pattern = String::from_iter(pattern);
        // The space is needed, where toolgate's final ` *` is optional.
        if pattern.ends_with(" *") {
            pattern.insert(pattern.len() - 1, '?');
        }
        if !patterns.contains(&pattern) {
            patterns.push(pattern);
        }
    }
    Some(Expansion { patterns, is_exact: reader.is_exact })
}

struct Reader<'a> {
    rest: Chars<'a>,
    widen: bool,
    is_exact: bool,
}

impl Reader<'_> {
    fn alternatives(&mut self, is_grouped: bool) -> Option<Vec<String>> {
        let (mut all, mut current) = (Vec::new(), vec![String::new()]);
        while !self.rest.as_str().is_empty() && !self.rest.as_str().starts_with(')') {
            if self.take("|") {
                is_grouped.then_some(())?;
                all.append(&mut current);
                current.push(String::new());
                continue;
            }
            let atom = self.atom()?;
            let next = self.repeated(atom)?;
            let longer =
                |start: &String| Vec::from_iter(next.iter().map(|it| format!("{start}{it}")));
            current = current.iter().flat_map(longer).collect();
            (all.len() + current.len() <= MAX_SPELLINGS).then_some(())?;
        }
        Some([all, current].concat())
    }

    fn atom(&mut self) -> Option<Vec<String>> {
        let one = |text: &str| vec![text.to_owned()];
        Some(match self.rest.next()? {
            '(' => {
                (self.take("?:") || !self.take("?")).then_some(())?;
                let inner = self.alternatives(true)?;
                self.take(")").then_some(inner)?
            }
            '[' => {
                // Where it ends is all that counts.
                self.take("^");
                self.take("]");
                while !self.take("]") {
                    (!self.take("[:")).then_some(())?;
                    self.take("\\");
                    self.rest.next()?;
                }
                self.unknown()
            }
            '.' => one("?"),
            '"' => one(END),
            // In the JSON these never match. An ask or a deny is read as it was meant.
            '^' => self.unknown_or(""),
            '$' => self.unknown_or(END),
            '\\' => match self.rest.next()? {
                // Other white space reaches the regex as an escape.
                's' => one(" "),
                'b' if self.rest.as_str().is_empty() && !self.widen => {
                    self.is_exact = false;
                    vec![END.into(), " ".into()]
                }
                'b' => self.unknown_or(""),
                'd' | 'D' | 'w' | 'W' | 'S' | '*' | '?' => self.unknown(),
                '"' => one(END),
                c if c.is_ascii_punctuation() && c != '\\' || c == ' ' => vec![c.into()],
                _ => return None,
            },
            '*' | '+' | '?' | '{' | '\0' => return None,
            c => vec![c.into()],
        })
    }

    fn repeated(&mut self, once: Vec<String>) -> Option<Vec<String>> {
        let or_none = |some: Vec<String>| [vec![String::new()], some].concat();
        let (is_any, is_space) = (once == ["?"], once == [" "]);
        let repeated = if self.take("?") {
            or_none(once)
        } else if self.take("*") {
            if is_any {
                // It can run to the end of the JSON.
                self.take("$");
                vec!["*".into()]
            } else if is_space {
                or_none(once)
            } else if self.widen {
                self.unknown()
            } else {
                self.is_exact = false;
                or_none(once)
            }
        } else if self.take("+") {
            // An ask or a deny also matches a command with its extra spaces taken out.
            self.is_exact &= is_any || is_space;
            let more = if is_any || self.widen && !is_space { "*" } else { "" };
            once.into_iter().map(|it| it + more).collect()
        } else if self.take("{") {
            self.rest.find(|c| *c == '}')?;
            self.unknown()
        } else {
            return Some(once);
        };
        // Whether it is lazy makes no difference to whether it matches.
        self.take("?");
        Some(repeated)
    }

    /// What no pattern can say: anything for an ask or a deny, and nothing for an allow.
    fn unknown(&mut self) -> Vec<String> {
        self.unknown_or("*")
    }

    fn unknown_or(&mut self, wider: &str) -> Vec<String> {
        self.is_exact = false;
        Vec::from_iter(self.widen.then(|| wider.to_owned()))
    }

    fn take(&mut self, text: &str) -> bool {
        let rest = self.rest.as_str().strip_prefix(text);
        rest.map(|rest| self.rest = rest.chars()).is_some()
    }
}
