//! The shell's folder and variables on one path through a script. Where a script branches, each
//! path is followed, so that `cd missing; rm -rf *` is judged in the folder where it would run.

use super::{Arg, Doubt, Stream};
use std::collections::BTreeMap;
use std::rc::Rc;

/// Past this many paths they are merged, and what differs between them is unknown.
const MAX_STATES: usize = 8;

/// A variable's elements: one for a scalar, none if unset.
pub type Value = Rc<[Arg]>;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct State {
    pub cwd: Option<Rc<str>>,
    /// A name that is absent is inherited from the agent's environment. `@` holds the positional
    /// parameters.
    pub variables: Rc<BTreeMap<Rc<str>, Value>>,
}

impl State {
    pub fn in_folder(cwd: Option<&str>) -> Self {
        Self { cwd: cwd.map(Rc::from), ..Self::default() }
    }

    pub fn get(&self, name: &str) -> Option<&Value> {
        self.variables.get(name)
    }

    pub fn set(&mut self, name: &str, value: impl Into<Value>) {
        Rc::make_mut(&mut self.variables).insert(name.into(), value.into());
    }

    /// Takes a variable's value, or its absence, from another state.
    pub fn restore(&mut self, name: &str, from: &Self) {
        match from.get(name) {
            Some(value) => self.set(name, value.clone()),
            None => drop(Rc::make_mut(&mut self.variables).remove(name)),
        }
    }

    /// After code that could not be read, such as a sourced file.
    pub fn forget_variables(&mut self) {
        let unknown: Value = [Arg::unknown()].into();
        Rc::make_mut(&mut self.variables).values_mut().for_each(|value| *value = unknown.clone());
    }

    /// What holds in both.
    pub fn merge(mut self, other: &Self) -> Self {
        self.cwd = self.cwd.filter(|cwd| other.cwd.as_ref() == Some(cwd));
        let mine = self.variables.clone();
        for name in mine.keys().chain(other.variables.keys()) {
            let values = [mine.get(name), other.get(name)];
            if values[0] != values[1] {
                let numeric =
                    values.iter().all(|it| it.is_some_and(|it| it.iter().all(Arg::is_numeric)));
                self.set(name, [Arg::doubtful(if numeric { Doubt::Token } else { Doubt::Any })]);
            }
        }
        self
    }
}

#[derive(Clone, Debug, Default)]
pub struct States(Vec<State>);

impl States {
    pub fn add(&mut self, state: State) {
        if !self.0.contains(&state) {
            self.0.push(state);
        }
        if self.0.len() > MAX_STATES {
            self.0 = self.merged().into_iter().collect();
        }
    }

    pub fn with(mut self, other: Self) -> Self {
        other.0.into_iter().for_each(|state| self.add(state));
        self
    }

    pub fn merged(&self) -> Option<State> {
        self.0.iter().cloned().reduce(|merged, state| merged.merge(&state))
    }

    pub fn map(self, mut change: impl FnMut(&mut State)) -> Self {
        self.0.into_iter().fold(Self::default(), |states, mut state| {
            change(&mut state);
            states.with(state.into())
        })
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn iter(&self) -> impl Iterator<Item = &State> {
        self.0.iter()
    }
}

impl From<State> for States {
    fn from(state: State) -> Self {
        Self(vec![state])
    }
}

/// Where a command can end, and what it printed.
#[derive(Clone, Debug)]
pub struct Outcome {
    pub ok: States,
    pub failed: States,
    pub stdout: Stream,
}

impl Outcome {
    /// It may succeed or fail, in these states.
    pub fn either(states: impl Into<States>, stdout: Stream) -> Self {
        let ok = states.into();
        Self { failed: ok.clone(), ok, stdout }
    }

    /// It does not come back.
    pub fn never() -> Self {
        Self::either(States::default(), Stream::Empty)
    }

    pub fn all(self) -> States {
        self.ok.with(self.failed)
    }

    /// One or the other.
    pub fn or(self, other: Self) -> Self {
        let stdout = if self.stdout == other.stdout { self.stdout } else { Stream::Unknown };
        Self { ok: self.ok.with(other.ok), failed: self.failed.with(other.failed), stdout }
    }

    pub fn map(self, change: impl Fn(&mut State)) -> Self {
        Self { ok: self.ok.map(&change), failed: self.failed.map(&change), stdout: self.stdout }
    }
}
