//! The operations that a call splits into, before any rule has looked at them.

use crate::effect::{Class, Definition, Effect};
use crate::files::Place;
use crate::shell::Arg;
use toolgate_policy::Access;

/// How an operation appears in the call, which decides what patterns may do with it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Form {
    /// A simple command.
    #[default]
    Command,
    /// A subshell, loop or other compound as a whole. Only its redirects have effects.
    Compound,
    /// What is done outside any command: expanding a loop's items, entering a tool's folder.
    Setup,
    /// A call of a tool other than the shell.
    Tool,
}

#[derive(Clone, Debug)]
pub struct PathUse {
    pub place: Place,
    pub access: Access,
    /// A redirect's target, or a file tool's path.
    pub direct: bool,
}

#[derive(Clone, Debug, Default)]
pub struct Operation {
    /// Its place in source order.
    pub id: usize,
    /// The wrapper that runs it.
    pub parent: Option<usize>,
    pub form: Form,
    pub text: String,
    pub args: Vec<Arg>,
    /// The program and subcommands by their table names, such as `git push`, or the tool.
    pub name: String,
    /// `name` and the arguments after it: the command less its global options.
    pub canonical: Option<String>,
    pub cwd: Option<String>,
    pub effects: Vec<Effect>,
    pub paths: Vec<PathUse>,
}

impl Operation {
    pub fn add(&mut self, definition: &'static Definition, subject: impl Into<String>) {
        self.effects.push(Effect::new(definition, subject));
    }

    pub fn has(&self, class: Class) -> bool {
        self.effects.iter().any(|effect| effect.class() == class)
    }

    pub fn only_reads(&self) -> bool {
        self.effects.iter().all(|effect| effect.class() == Class::Read)
    }

    /// What a reason calls it.
    pub fn actor(&self) -> String {
        crate::effect::brief(if self.name.is_empty() { &self.text } else { &self.name })
    }

    /// The effect names that its subcommands give it: `git.stash` and `git.stash.pop`.
    pub fn command_names(&self) -> Vec<String> {
        if self.canonical.is_none() {
            return Vec::new();
        }
        let ends = self.name.match_indices(' ').map(|(at, _)| at).chain([self.name.len()]);
        ends.skip(1).map(|end| self.name[..end].replace(' ', ".")).collect()
    }
}
