//! Reads a command line as its program would: subcommands, bundled and abbreviated flags, `--`.

use super::roles::{self, Role, Slot};
use super::{Node, Spec};
use crate::shell::{Arg, Doubt, HOLE};
use toolgate_policy::wildcard;

/// One word of an `options` string, such as `-o|--output=write`.
#[derive(Clone, Copy, Debug)]
pub struct Declaration<'s> {
    names: &'s str,
    /// How many values must follow.
    values: usize,
    /// Whether a value may be attached, as in `-i.bak`.
    attaches: bool,
    role: &'s str,
}

impl<'s> Declaration<'s> {
    pub fn new(word: &'s str) -> Self {
        let (names, rest) =
            word.split_at(word.bytes().position(|c| c == b'=' || c == b'?').unwrap_or(word.len()));
        let role = rest.trim_start_matches(['=', '?']);
        Self {
            names,
            values: rest.bytes().take_while(|c| *c == b'=').count(),
            attaches: !rest.is_empty(),
            role,
        }
    }

    pub fn names(&self) -> impl Iterator<Item = &'s str> + use<'s> {
        self.names.split(['|'])
    }

    pub fn needs_value(&self) -> bool {
        self.values > 0
    }

    pub fn role(&self) -> Role {
        Role::named(self.role).unwrap_or(Role::Mention)
    }
}

/// Checks the two strings of a table entry or of a user's declaration.
pub fn validate(options: &str, operands: &str) -> Result<(), String> {
    let options = options.split_whitespace().filter(|word| *word != "...").map(Declaration::new);
    if let Some(name) =
        options.clone().flat_map(|it| it.names()).find(|name| !name.starts_with(['-', '+']))
    {
        return Err(format!("has the option \"{name}\", which does not start with a dash"));
    }
    let operands =
        operands.split_whitespace().filter(|word| *word != "--").map(|word| Slot::new(word).role);
    match options.map(|it| it.role).chain(operands).find(|role| Role::named(role).is_none()) {
        Some(role) => {
            Err(format!("has the unknown role \"{role}\"; docs/effects.md lists the roles"))
        }
        None => Ok(()),
    }
}

#[derive(Clone, Debug)]
pub struct Flag<'s> {
    pub declaration: Declaration<'s>,
    pub value: Option<Arg>,
    /// The subcommand level whose `options` has it; `None` if it is shared.
    pub level: Option<usize>,
    /// It is abbreviated, or could be the value of an unrecognised flag before it. Such a flag can
    /// raise an answer, and never lowers one.
    pub doubtful: bool,
}

impl Flag<'_> {
    pub fn is(&self, name: &str) -> bool {
        self.declaration.names().any(|it| it == name)
    }
}

#[derive(Default)]
pub struct Parsed<'s> {
    /// The program's entry, then those of its subcommands.
    pub levels: Vec<&'s Spec<'s>>,
    /// The subcommands by their table names, and where the words after them start.
    pub subcommands: Vec<String>,
    pub after_subcommands: usize,
    pub flags: Vec<Flag<'s>>,
    pub operands: Vec<Arg>,
    /// How many operands came before `--`.
    pub dashes: Option<usize>,
    /// The words that an option such as `python -m` took.
    pub rest: Vec<Arg>,
    /// Flags that a closed list does not have.
    pub unrecognised: Vec<String>,
    /// Flags that an open list lets pass.
    pub unlisted: Vec<Arg>,
    /// A word in doubt could be any flag.
    pub any_flag: bool,
    /// A word in doubt could be any subcommand.
    pub any_subcommand: bool,
    pub asks_help: bool,
}

impl<'s> Parsed<'s> {
    pub fn new(spec: &'s Spec<'s>, node: Option<&'static Node>, args: &[Arg]) -> Self {
        let mut reader = Reader {
            parsed: Parsed { levels: vec![spec], ..Self::default() },
            args,
            at: 0,
            after_unknown: false,
        };
        if spec.has_style("raw") {
            reader.parsed.operands = args.to_vec();
        } else {
            reader.read(node);
        }
        reader.parsed
    }

    pub fn leaf(&self) -> &'s Spec<'s> {
        self.levels.last().copied().unwrap_or(&Spec::EMPTY)
    }

    fn has_style(&self, word: &str) -> bool {
        self.levels.iter().any(|level| level.has_style(word))
    }

    /// The flags of the last subcommand that have this name among their spellings.
    fn named<'p>(&'p self, name: &'p str) -> impl Iterator<Item = &'p Flag<'s>> {
        let leaf = self.levels.len() - 1;
        self.flags
            .iter()
            .filter(move |flag| flag.is(name) && flag.level.is_none_or(|level| level == leaf))
    }

    pub fn has(&self, name: &str) -> bool {
        self.named(name).next().is_some()
    }

    /// Whether the flag is there beyond doubt, so that it may lower an answer.
    pub fn surely_has(&self, name: &str) -> bool {
        !self.any_flag
            && self.unrecognised.is_empty()
            && self.named(name).any(|flag| !flag.doubtful)
    }

    pub fn values<'p>(&'p self, name: &'p str) -> impl Iterator<Item = &'p Arg> {
        self.named(name).filter_map(|flag| flag.value.as_ref())
    }

    /// The words of the options in force: the last subcommand's, then the shared ones.
    fn words(&self) -> impl Iterator<Item = (&'s str, Option<usize>)> + Clone {
        let leaf = self.levels.len() - 1;
        let shared =
            self.levels.iter().rev().flat_map(|level| level.shared.split_ascii_whitespace());
        let own = self.leaf().options.split_ascii_whitespace().map(move |word| (word, Some(leaf)));
        own.chain(shared.map(|word| (word, None)))
    }

    fn mentions(&self, mark: u8) -> bool {
        let shared = self.levels.iter().map(|level| level.shared);
        shared.chain([self.leaf().options]).any(|options| options.as_bytes().contains(&mark))
    }

    pub fn is_open(&self) -> bool {
        self.mentions(b'.') && self.words().any(|(word, _)| word == "...")
    }

    fn find(&self, fits: impl Fn(&str) -> bool) -> Option<Flag<'s>> {
        self.find_with("", fits)
    }

    /// Takes apart only the words that have the first byte of `hint`, which any name that fits has.
    fn find_with(&self, hint: &str, fits: impl Fn(&str) -> bool) -> Option<Flag<'s>> {
        let may_fit =
            |word: &str| hint.bytes().next().is_none_or(|it| word.bytes().any(|byte| byte == it));
        self.words().filter(|(word, _)| may_fit(word)).find_map(|(word, level)| {
            let declaration = Declaration::new(word);
            declaration.names().any(&fits).then_some(Flag {
                declaration,
                value: None,
                level,
                doubtful: false,
            })
        })
    }
}

struct Reader<'s, 'a> {
    parsed: Parsed<'s>,
    args: &'a [Arg],
    at: usize,
    /// The last word was a flag that the table does not have, which may take a value.
    after_unknown: bool,
}

impl<'s> Reader<'s, '_> {
    fn read(&mut self, mut node: Option<&'static Node>) {
        while let Some(arg) = self.args.get(self.at) {
            self.at += 1;
            let after_unknown = std::mem::take(&mut self.after_unknown);
            if self.parsed.dashes.is_none() {
                self.parsed.any_flag |=
                    arg.is_unknown() && (arg.text.starts_with(HOLE) || arg.is_several());
                if arg.is("--") {
                    self.parsed.dashes = Some(self.parsed.operands.len());
                    continue;
                }
                let plus = || {
                    arg.text.starts_with('+')
                        && self.parsed.find(|name| name.starts_with('+')).is_some()
                };
                if arg.text.len() > 1 && (arg.text.starts_with('-') || plus()) {
                    self.flag(arg, after_unknown);
                    continue;
                }
            }
            if let Some(parent) =
                node.filter(|it| self.parsed.operands.is_empty() && it.subs().next().is_some())
            {
                let word = if self.parsed.has_style("any-case") {
                    arg.text.to_lowercase()
                } else {
                    arg.text.clone()
                };
                self.parsed.any_subcommand |= arg.doubt.is_some();
                if let Some(sub) = parent.sub(&word) {
                    node = Some(sub);
                    self.parsed.levels.push(sub.spec);
                    self.parsed.subcommands.push(if sub.name.contains('*') {
                        word
                    } else {
                        sub.canonical.into()
                    });
                    self.parsed.after_subcommands = self.at;
                    continue;
                }
                if word == "help"
                    && parent.spec.operands.is_empty()
                    && !after_unknown
                    && !self.parsed.has_style("no-help")
                {
                    self.parsed.asks_help = true;
                    return;
                }
                let later =
                    self.args[self.at..].iter().take(16).any(|it| parent.sub(&it.text).is_some());
                if after_unknown && later {
                    continue;
                }
            }
            let leaf = self.parsed.leaf();
            let inner = roles::rest_position(leaf.operands)
                .is_some_and(|at| at <= self.parsed.operands.len());
            self.parsed.operands.push(arg.clone());
            if inner || leaf.has_style("ordered") {
                self.parsed.operands.extend_from_slice(&self.args[self.at..]);
                break;
            }
        }
        let leaf = Some(self.parsed.levels.len() - 1);
        let alone =
            self.parsed.operands.is_empty() && self.parsed.rest.is_empty() && !self.parsed.any_flag;
        self.parsed.asks_help &= alone && !self.parsed.flags.iter().any(|flag| flag.level == leaf);
    }

    fn flag(&mut self, arg: &Arg, doubtful: bool) {
        let (name, value) = arg
            .text
            .split_once('=')
            .map_or((&*arg.text, None), |(name, it)| (name, Some(arg.part(it))));
        let long_style = self.parsed.has_style("long");
        let same = |declared: &str| {
            declared == name
                || long_style && declared.trim_start_matches('-') == name.trim_start_matches('-')
        };
        let is_long = name.starts_with("--") || long_style;
        // In `-o=x` the value of a short option starts at the `=`.
        let bare = name.trim_start_matches('-');
        let exact = self.parsed.find_with(bare, same);
        let exact = exact.filter(|_| is_long || name.len() > 2 || value.is_none());
        if let Some(flag) = exact {
            return self.take(Flag { doubtful, ..flag }, value);
        }
        let top = self.parsed.levels.len() == 1;
        if matches!(name, "--help" | "-help") || top && matches!(name, "--version" | "-version") {
            let understood = (name.starts_with("--") || long_style)
                && !doubtful
                && !self.parsed.has_style("no-help");
            if understood && value.is_none() {
                self.parsed.asks_help = true;
                return;
            }
        }
        if let Some(positive) = name.strip_prefix("--no-").filter(|it| !it.is_empty()) {
            // It may be abbreviated too. What it switches off can no longer lower an answer.
            let negates = |flag: &&mut Flag| {
                flag.declaration
                    .names()
                    .any(|it| it.strip_prefix("--").is_some_and(|it| it.starts_with(positive)))
            };
            self.parsed
                .flags
                .iter_mut()
                .rev()
                .take(64)
                .filter(negates)
                .for_each(|flag| flag.doubtful = true);
        }
        let abbreviates =
            |declared: &str| name.starts_with("--") && name.len() > 2 && declared.starts_with(name);
        let by_pattern = |declared: &str| declared.contains('*') && wildcard(declared, name);
        let numeric = |declared: &str| declared == "-#" && arg.part(&name[1..]).is_numeric();
        // Each search reads all the options, so those that cannot succeed are skipped.
        let find =
            |may_fit: bool, fits: &dyn Fn(&str) -> bool| may_fit.then(|| self.parsed.find(fits))?;
        if let Some(flag) = find(name.starts_with("--"), &abbreviates) {
            // Which of several it means depends on the program's version, so all of them count.
            let others = self.parsed.words().map(|(word, level)| Flag {
                declaration: Declaration::new(word),
                value: None,
                level,
                doubtful: true,
            });
            let others: Vec<_> =
                others.filter(|it| it.declaration.names().any(abbreviates)).skip(1).collect();
            self.parsed.unrecognised.extend(others.first().map(|_| name.into()));
            self.parsed.flags.extend(others);
            self.take(Flag { doubtful: true, ..flag }, value);
        } else if let Some(flag) = find(self.parsed.mentions(b'*'), &by_pattern)
            .or_else(|| find(self.parsed.mentions(b'#'), &numeric))
        {
            self.parsed.any_flag |= arg.is_unknown() && name.contains(HOLE);
            self.take(Flag { doubtful, ..flag }, value);
        } else if name.starts_with("--") || long_style && !self.has_attached(arg) {
            self.unknown(arg, name);
            self.after_unknown = value.is_none();
        } else {
            self.bundle(arg, doubtful);
        }
    }

    fn has_attached(&self, arg: &Arg) -> bool {
        let short = arg.text.get(..2).and_then(|short| self.parsed.find(|it| it == short));
        self.parsed.has_style("attached") && short.is_some_and(|flag| flag.declaration.values > 0)
    }

    fn bundle(&mut self, arg: &Arg, mut doubtful: bool) {
        const LONGEST: usize = 32;
        for (at, letter) in arg.text.char_indices().skip(1) {
            let (name, rest) =
                (format!("{}{letter}", &arg.text[..1]), &arg.text[at + letter.len_utf8()..]);
            let digit = |declared: &str| declared == "-#" && letter.is_ascii_digit();
            let found = self
                .parsed
                .find_with(&name[1..], |it| it == name)
                .or_else(|| self.parsed.find_with("#", digit));
            let Some(flag) = found.filter(|_| at <= LONGEST) else {
                self.parsed.any_flag |= at > LONGEST;
                self.unknown(arg, &name);
                (doubtful, self.after_unknown) = (true, rest.is_empty());
                if at > LONGEST {
                    return;
                }
                continue;
            };
            let takes = flag.declaration.attaches;
            let value = (takes && !rest.is_empty())
                .then(|| arg.part(rest.strip_prefix('=').unwrap_or(rest)));
            self.take(Flag { doubtful, ..flag }, value);
            if takes {
                return;
            }
        }
    }

    fn unknown(&mut self, arg: &Arg, name: &str) {
        self.parsed.any_flag |= arg.is_unknown() && name.contains(HOLE);
        if self.parsed.is_open() {
            self.parsed.unlisted.push(arg.clone());
        } else {
            self.parsed.unrecognised.push(name.into());
        }
    }

    fn take(&mut self, mut flag: Flag<'s>, attached: Option<Arg>) {
        let wanted = flag.declaration.values.saturating_sub(usize::from(attached.is_some()));
        let following = &self.args[self.at..self.args.len().min(self.at + wanted)];
        self.at += following.len();
        self.parsed.any_flag |= following.iter().any(|it| it.doubt == Some(Doubt::Words));
        flag.value = following.last().cloned().or(attached);
        if let Role::Rest(_) = flag.declaration.role() {
            self.parsed.rest = flag.value.iter().chain(&self.args[self.at..]).cloned().collect();
            self.at = self.args.len();
        }
        self.parsed.flags.push(flag);
    }
}
