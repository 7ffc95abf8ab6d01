//! What is known about each program: static data that `build.rs` compiles from `tables/*.toml`.

pub mod condition;
pub mod options;
pub mod reference;
pub mod roles;

use crate::effect::Definition;
use toolgate_policy::wildcard;

/// A program or subcommand. `tables/README.md` explains each field.
pub struct Spec<'s> {
    pub is: &'s [&'static Definition],
    pub options: &'s str,
    pub shared: &'s str,
    pub operands: &'s str,
    /// Its file's name up to the first dash, such as `python`.
    pub family: &'s str,
    pub style: &'s str,
    pub stdin: &'s str,
    pub prints: Option<Prints>,
    pub handler: Option<Handler>,
    pub when: &'s [When],
}

impl Spec<'_> {
    pub const EMPTY: Spec<'static> = Spec {
        is: &[],
        options: "",
        shared: "",
        operands: "",
        family: "",
        style: "",
        stdin: "",
        prints: None,
        handler: None,
        when: &[],
    };

    pub fn has_style(&self, word: &str) -> bool {
        self.style.split_ascii_whitespace().any(|it| it == word)
    }
}

pub struct When {
    pub condition: &'static str,
    pub is: &'static [&'static Definition],
    pub only: &'static [&'static Definition],
    pub operands: Option<&'static str>,
    pub prints: Option<Prints>,
}

/// What a program's output is, for whatever takes it as arguments.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Prints {
    Nothing,
    /// Numbers, dates, hashes or branch names.
    Token,
    /// Paths below its folder or its operands.
    Listing,
    /// Paths that git tracks.
    Tracked,
    /// Some lines of its input.
    Same,
    Unknown,
}

/// Code for a program whose arguments a table cannot describe.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Handler {
    Alias,
    Awk,
    Cat,
    Cd,
    Compress,
    Copy,
    Dd,
    Declare,
    Download,
    Echo,
    Env,
    Eval,
    Fd,
    Find,
    GitCheckout,
    GitClean,
    GitCommit,
    GitConfig,
    GitMoveRef,
    GitReset,
    GitRestore,
    GitRm,
    GitRoot,
    GitStashPop,
    Just,
    Leave,
    Link,
    Make,
    Mktemp,
    Move,
    PackageScript,
    PathName,
    Printf,
    Read,
    Sed,
    Set,
    Shell,
    Source,
    Sync,
    Tar,
    Tee,
    Test,
    Trap,
    Unset,
    Xargs,
}

pub struct Node {
    pub name: &'static str,
    pub canonical: &'static str,
    pub spec: &'static Spec<'static>,
    /// Sorted by name.
    pub exact: &'static [Node],
    pub wildcards: &'static [Node],
}

impl Node {
    pub fn sub(&self, word: &str) -> Option<&'static Node> {
        let exact =
            self.exact.binary_search_by(|node| node.name.cmp(word)).ok().map(|at| &self.exact[at]);
        exact.or_else(|| self.wildcards.iter().find(|node| wildcard(node.name, word)))
    }

    pub fn subs(&self) -> impl Iterator<Item = &'static Node> {
        self.exact.iter().chain(self.wildcards)
    }
}

/// Finds a program, also under a versioned name such as `python3.12` or `gcc-14`.
pub fn program(name: &str) -> Option<&'static Node> {
    let unversioned =
        name.trim_end_matches(|c: char| c.is_ascii_digit() || c == '.').trim_end_matches('-');
    let versioned =
        || commands::ROOT.sub(unversioned).filter(|node| node.spec.has_style("versioned"));
    commands::ROOT.sub(name).or_else(versioned)
}

/// An entry of a table's `[lists]` section.
pub struct List(pub &'static [&'static str], &'static [u64]);

/// A set that stands for the pairs of bytes in a text, less those with a wildcard. What matches a
/// pattern has all the pairs that the pattern has, and few other texts do.
const fn sketch(text: &str, has_wildcards: bool) -> u64 {
    let (bytes, mut at, mut set) = (text.as_bytes(), 1, 0);
    while at < bytes.len() {
        let (a, b) = (bytes[at - 1], bytes[at]);
        if !(has_wildcards && (matches!(a, b'*' | b'?') || matches!(b, b'*' | b'?'))) {
            set |= 1 << (a.wrapping_mul(11).wrapping_add(b) % 64);
        }
        at += 1;
    }
    set
}

const fn sketches<const N: usize>(patterns: [&str; N]) -> [u64; N] {
    let (mut all, mut at) = ([0; N], 0);
    while at < N {
        all[at] = sketch(patterns[at], true);
        at += 1;
    }
    all
}

impl List {
    pub fn contains(&self, word: &str) -> bool {
        self.0.contains(&word)
    }

    pub fn matches(&self, text: &str) -> bool {
        let lacks = !sketch(text, false);
        self.1
            .iter()
            .zip(self.0)
            .any(|(needs, pattern)| needs & lacks == 0 && wildcard(pattern, text))
    }

    pub fn to_vec(&self) -> Vec<String> {
        self.0.iter().map(|word| String::from(*word)).collect()
    }
}

pub mod lists {
    use super::{List, sketches};
    include!(concat!(env!("OUT_DIR"), "/lists.rs"));
}

mod commands {
    use super::{Handler, Node, Prints, Spec, When};
    use crate::effect::effects;
    include!(concat!(env!("OUT_DIR"), "/commands.rs"));
}

#[cfg(test)]
mod tests {
    use super::*;

    fn check(node: &Node, parents: &[&Spec], name: &str, faults: &mut Vec<String>) {
        let spec = node.spec;
        let levels = [parents, &[spec]].concat();
        let mut fault = |cause: String| faults.push(format!("{name}: {cause}"));
        let operands =
            spec.when.iter().filter_map(|when| when.operands).chain([spec.operands, spec.stdin]);
        for operands in operands {
            options::validate(&format!("{} {}", spec.options, spec.shared), operands)
                .unwrap_or_else(&mut fault);
        }
        let styles = [
            "ordered",
            "long",
            "attached",
            "remote",
            "local",
            "module",
            "versioned",
            "any-case",
            "no-help",
            "raw",
        ];
        for word in spec.style.split_whitespace().filter(|word| !styles.contains(word)) {
            fault(format!("has the unknown style {word}"));
        }
        let declared = [spec.options].into_iter().chain(levels.iter().map(|it| it.shared));
        let declared: Vec<_> =
            declared.flat_map(str::split_whitespace).map(options::Declaration::new).collect();
        for atom in spec.when.iter().flat_map(|when| when.condition.split([' ', '|'])) {
            let flag = atom.trim_start_matches('!').split('=').next().unwrap_or_default();
            if flag.starts_with('-')
                && flag != "--"
                && !declared.iter().any(|it| it.names().any(|it| it == flag))
            {
                fault(format!("has a condition on {flag}, which is not among its options"));
            }
        }
        if levels.iter().all(|level| level.is.is_empty()) && !name.is_empty() {
            fault("has no `is`, nor has a parent".into());
        }
        for sub in node.subs() {
            check(sub, &levels, format!("{name} {}", sub.name).trim(), faults);
        }
    }

    #[test]
    fn every_table_entry_is_well_formed() {
        let mut faults = Vec::new();
        check(&commands::ROOT, &[], "", &mut faults);
        assert!(faults.is_empty(), "{}", faults.join("\n"));
    }
}
