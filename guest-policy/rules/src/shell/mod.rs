//! Walks shell text as bash would run it, on what can be known, and collects the operations.

pub mod builtins;
mod expand;
mod flow;
mod parameter;
mod redirect;
mod simple;
mod state;
mod value;
pub mod variables;

use crate::config::Settings;
use crate::effect::{Effect, effects};
use crate::files::Disk;
use crate::intent::{Form, Operation};
use crate::syntax::{self, Command, MAX_DEPTH};
pub use state::{Outcome, State, States};
use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;
pub use value::{Arg, Doubt, HOLE, Stream};

/// The longest command.
const MAX_COMMAND: usize = 1 << 20;
/// Commands analysed, counting each turn of a loop and each command of a script that is read.
const MAX_STEPS: usize = 20_000;
/// Bytes that expansion may produce, and bytes of shell text to parse, over the whole call.
const MAX_BYTES: usize = 16 << 20;
const MAX_VARIABLES: usize = 1_000;

pub struct Analysis<'a> {
    pub disk: Disk<'a>,
    pub settings: &'a Settings,
    /// The wrapper whose inner commands are being walked.
    pub parent: Option<usize>,
    /// The scripts and tasks being read, innermost last.
    pub reading: Vec<String>,
    /// Set while guessing at an unknown program's arguments.
    pub guessing: bool,
    /// `set -x` prints every command with its values.
    pub tracing: bool,
    operations: Vec<Operation>,
    functions: BTreeMap<String, Vec<Function>>,
    /// Where `break`, `continue` and `return` left off.
    escaped: States,
    traps: Vec<Arg>,
    /// The variables that a new shell inherits.
    exported: BTreeSet<String>,
    steps: usize,
    bytes: usize,
    depth: usize,
    /// The limit that was passed. From then on nothing more is analysed.
    exhausted: Option<String>,
}

struct Function {
    body: Rc<Command>,
    called: bool,
}

impl<'a> Analysis<'a> {
    pub fn new(disk: Disk<'a>, settings: &'a Settings) -> Self {
        Self {
            disk,
            settings,
            parent: None,
            reading: Vec::new(),
            guessing: false,
            tracing: false,
            operations: Vec::new(),
            functions: BTreeMap::new(),
            escaped: States::default(),
            traps: Vec::new(),
            exported: BTreeSet::new(),
            steps: 0,
            bytes: 0,
            depth: 0,
            exhausted: None,
        }
    }

    /// Analyses the command of a shell call.
    pub fn command_line(&mut self, text: &str, state: State) {
        if text.len() > MAX_COMMAND {
            return self.exhaust("is longer than 1 MiB".into());
        }
        self.program(text, state.clone(), &Stream::Empty);
        if self.operations.is_empty() {
            let mut nothing = self.begin(Form::Command, text.trim(), &state);
            nothing.add(&effects::READ, "");
            self.end(nothing);
        }
    }

    /// The operations in source order. Passing a limit is an error rather than an ask, because
    /// what was not analysed could have been denied.
    pub fn finish(mut self) -> Result<(Vec<Operation>, Disk<'a>), String> {
        if let Some(limit) = self.exhausted {
            return Err(format!("the command {limit}; split it into smaller calls"));
        }
        self.operations.sort_by_key(|operation| operation.id);
        Ok((self.operations, self.disk))
    }

    /// Runs text in a shell of its own, to its end: traps fire, and functions that nothing called
    /// are analysed too, since the agent's shell may keep them.
    pub fn program(&mut self, text: &str, state: State, stdin: &Stream) -> Stream {
        let outer = (std::mem::take(&mut self.functions), std::mem::take(&mut self.traps));
        let outcome = self.script(text, &state.clone().into(), stdin);
        let stdout = outcome.stdout.clone();
        let mut last = outcome.all();
        if last.is_empty() {
            last = state.into();
        }
        self.fire_traps(&last);
        let idle = self.functions.values().flatten().filter(|function| !function.called);
        let idle: Vec<_> = idle.map(|function| function.body.clone()).collect();
        let last = last.map(|state| state.restore("@", &State::default()));
        for body in idle {
            self.run(&body, &last, &Stream::Empty);
        }
        (self.functions, self.traps) = outer;
        stdout
    }

    fn fire_traps(&mut self, states: &States) {
        for trap in std::mem::take(&mut self.traps) {
            self.script(&trap.text.replace(HOLE, "1"), states, &Stream::Empty);
        }
    }

    /// Runs text in the current shell.
    pub fn script(&mut self, text: &str, states: &States, stdin: &Stream) -> Outcome {
        let unknown = || Outcome::either(states.clone(), Stream::Unknown);
        if !self.spend(text.len()) {
            return unknown();
        }
        let error = match syntax::parse(text) {
            Ok(command) => return self.run(&command, states, stdin),
            Err(error) => error,
        };
        let mut broken =
            self.begin(Form::Command, text.trim(), &states.merged().unwrap_or_default());
        broken.add(&effects::SHELL_UNREADABLE, error);
        self.end(broken);
        // Bash runs the lines before an error, and yolo lifts the ask above, but never a deny.
        let lines = text.lines().filter_map(|line| syntax::parse(line).ok());
        lines.fold(unknown(), |outcome, line| {
            let states = outcome.all();
            let after = self.run(&line, &states, stdin).all();
            Outcome::either(states.with(after), Stream::Unknown)
        })
    }

    /// Analyses something that is only visible, and gives the effects that can raise a call to the
    /// floor. It adds no operation, since what is visible never lowers anything.
    pub fn floor_of(&mut self, walk: impl FnOnce(&mut Self)) -> Vec<Effect> {
        let mark = self.operations.len();
        walk(self);
        let seen = self.operations.drain(mark..).flat_map(|operation| operation.effects);
        seen.filter(|effect| effect.class().is_floor())
            .map(|it| Effect { path: None, ..it })
            .collect()
    }

    pub fn begin(&mut self, form: Form, text: &str, state: &State) -> Operation {
        self.steps += 1;
        if self.steps > MAX_STEPS {
            self.exhaust(format!("runs more than {MAX_STEPS} commands"));
        }
        if state.variables.len() > MAX_VARIABLES {
            self.exhaust(format!("sets more than {MAX_VARIABLES} variables"));
        }
        self.spend(text.len());
        let cwd = state.cwd.as_deref().filter(|_| !self.disk.remote).map(String::from);
        Operation {
            id: self.steps,
            parent: self.parent,
            form,
            text: text.into(),
            cwd,
            ..Operation::default()
        }
    }

    pub fn end(&mut self, operation: Operation) {
        self.operations.push(operation);
    }

    /// Whether the operation that ended last has an effect of this class.
    pub fn ended_with(&self, class: crate::effect::Class) -> bool {
        self.operations.last().is_some_and(|operation| operation.has(class))
    }

    pub fn export(&mut self, name: &str) {
        self.exported.insert(name.into());
    }

    pub fn is_exported(&self, name: &str) -> bool {
        self.exported.contains(name)
    }

    /// Goes one level deeper, unless a limit has been passed.
    pub fn nested<T>(&mut self, walk: impl FnOnce(&mut Self) -> T) -> Option<T> {
        if self.depth >= 2 * MAX_DEPTH {
            self.exhaust("nests too deeply, or calls itself without end".into());
        }
        if self.exhausted.is_some() {
            return None;
        }
        self.depth += 1;
        let result = walk(self);
        self.depth -= 1;
        Some(result)
    }

    /// Counts bytes against the call's budget, and says whether to go on.
    pub fn spend(&mut self, bytes: usize) -> bool {
        self.bytes += bytes;
        if self.bytes > MAX_BYTES {
            self.exhaust("expands to more than 16 MiB".into());
        }
        self.exhausted.is_none()
    }

    fn exhaust(&mut self, limit: String) {
        self.exhausted.get_or_insert(limit);
    }
}
