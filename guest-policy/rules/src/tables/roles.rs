//! What an operand, or an option's value, is to its program.

use crate::files::{Scope, Use};
use crate::shell::Arg;

/// In the order in which they take effect: the folder first, and inner commands last.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    Chdir,
    Text,
    Pattern,
    Include,
    Assignment,
    Mention,
    File(Use),
    Search(Scope),
    SearchLinks,
    Report,
    Revision,
    Data,
    Url,
    Mount,
    Remote,
    Variable,
    GitSetting,
    Patch,
    Sql,
    SqlFile,
    Code,
    Task,
    Shell,
    Program,
    Rest(Rest),
}

/// A role that takes all the remaining words.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rest {
    Command,
    Builtin,
    Script,
    Package,
    PackageTask,
    Module,
    Run,
    /// The entry's handler reads them.
    Words,
}

const ROLES: [(&str, Role); 42] = [
    ("chdir", Role::Chdir),
    ("text", Role::Text),
    ("pattern", Role::Pattern),
    ("include", Role::Include),
    ("assignment", Role::Assignment),
    ("mention", Role::Mention),
    ("stat", Role::File(Use::Stat)),
    ("measure", Role::File(Use::Measure)),
    ("read", Role::File(Use::Read)),
    ("tree", Role::File(Use::ReadTree)),
    ("folder", Role::File(Use::Folder)),
    ("edit", Role::File(Use::Edit)),
    ("write", Role::File(Use::Write)),
    ("unpack", Role::File(Use::Unpack)),
    ("delete", Role::File(Use::Delete)),
    ("delete-tree", Role::File(Use::DeleteTree)),
    ("search", Role::Search(Scope::All)),
    ("search-visible", Role::Search(Scope::Visible)),
    ("search-links", Role::SearchLinks),
    ("report", Role::Report),
    ("revision", Role::Revision),
    ("data", Role::Data),
    ("url", Role::Url),
    ("mount", Role::Mount),
    ("remote", Role::Remote),
    ("variable", Role::Variable),
    ("git-setting", Role::GitSetting),
    ("patch", Role::Patch),
    ("sql", Role::Sql),
    ("sql-file", Role::SqlFile),
    ("code", Role::Code),
    ("task", Role::Task),
    ("shell", Role::Shell),
    ("program", Role::Program),
    ("command", Role::Rest(Rest::Command)),
    ("builtin", Role::Rest(Rest::Builtin)),
    ("script", Role::Rest(Rest::Script)),
    ("package", Role::Rest(Rest::Package)),
    ("package-task", Role::Rest(Rest::PackageTask)),
    ("module", Role::Rest(Rest::Module)),
    ("run", Role::Rest(Rest::Run)),
    ("words", Role::Rest(Rest::Words)),
];

impl Role {
    pub fn named(name: &str) -> Option<Self> {
        let name = if name.is_empty() { "text" } else { name };
        ROLES.iter().find(|(it, _)| *it == name).map(|(_, role)| *role)
    }

    pub fn order(self) -> u8 {
        match self {
            Self::Chdir => 0,
            Self::Pattern | Self::Include | Self::Assignment => 1,
            _ => 2,
        }
    }
}

/// One word of an `operands` string: `role`, `role*`, and `role*=DEFAULT`.
pub struct Slot<'s> {
    pub role: &'s str,
    many: bool,
    default: Option<&'s str>,
}

impl<'s> Slot<'s> {
    pub fn new(word: &'s str) -> Self {
        let (role, default) =
            word.split_once('=').map_or((word, None), |(role, it)| (role, Some(it)));
        Self { role: role.trim_end_matches('*'), many: role.ends_with('*'), default }
    }

    fn role(&self) -> Role {
        Role::named(self.role).unwrap_or(Role::Mention)
    }
}

fn slots(grammar: &str) -> Vec<Slot<'_>> {
    grammar.split_whitespace().map(Slot::new).collect()
}

/// How many operands come before the inner command, after which no word is an option.
pub fn rest_position(grammar: &str) -> Option<usize> {
    let before_dashes = grammar.split_whitespace().take_while(|word| *word != "--");
    let mut fixed = before_dashes.map(Slot::new).filter(|slot| !slot.many);
    fixed.position(|slot| matches!(slot.role(), Role::Rest(_)))
}

/// Gives each operand its role. `dashes` is how many of them came before `--`.
pub fn assign(grammar: &str, operands: &[Arg], dashes: Option<usize>) -> Vec<(Role, Vec<Arg>)> {
    match (grammar.split_once("--"), dashes) {
        (Some((before, after)), Some(at)) => {
            [fill(&slots(before), &operands[..at]), fill(&slots(after), &operands[at..])].concat()
        }
        (Some((before, _)), None) => fill(&slots(before), operands),
        (None, _) => fill(&slots(grammar), operands),
    }
}

fn fill(slots: &[Slot], mut operands: &[Arg]) -> Vec<(Role, Vec<Arg>)> {
    let mut filled = Vec::new();
    for (at, slot) in slots.iter().enumerate() {
        let count = match slot.role() {
            Role::Rest(_) => operands.len(),
            Role::Assignment if slot.many => {
                operands.iter().take_while(|it| it.text.contains('=')).count()
            }
            _ if slot.many => operands.len().saturating_sub(slots.len() - at - 1),
            _ => operands.len().min(1),
        };
        let (taken, rest) = operands.split_at(count);
        filled.push((
            slot.role(),
            if taken.is_empty() {
                slot.default.map(Arg::known).into_iter().collect()
            } else {
                taken.to_vec()
            },
        ));
        // A word that stands for several also fills the next slot.
        let spills = !slot.many
            && !matches!(slot.role(), Role::Rest(_))
            && taken.iter().any(Arg::is_several);
        operands = if spills && at + 1 < slots.len() { operands } else { rest };
    }
    filled.push((Role::Mention, operands.to_vec()));
    filled
}
