//! Lists, pipelines, branches and loops. Every branch is analysed, whether or not it can be reached.

use super::{Analysis, Arg, Function, Outcome, State, States, Stream};
use crate::intent::Form;
use crate::syntax::{Command, Compound, Link, Redirect, Word};

/// A longer `for` loop is analysed once, with its variable unknown.
const MAX_TURNS: usize = 512;

impl Analysis<'_> {
    pub(super) fn run(&mut self, command: &Command, states: &States, stdin: &Stream) -> Outcome {
        self.nested(|this| this.dispatch(command, states, stdin)).unwrap_or_else(Outcome::never)
    }

    fn dispatch(&mut self, command: &Command, states: &States, stdin: &Stream) -> Outcome {
        match command {
            Command::Simple(simple) => {
                each(states, |state| self.simple(simple, state.clone(), stdin))
            }
            Command::List(links) => self.list(links, states, stdin),
            Command::Pipeline(stages) => {
                let mut last = Outcome::either(States::default(), stdin.clone());
                for stage in stages {
                    last = self.run(stage, states, &last.stdout);
                }
                // Bash runs the last stage in a subshell, and zsh does not.
                let stdout = last.stdout.clone();
                Outcome::either(states.clone().with(last.all()), stdout)
            }
            Command::Not(inner) => {
                let Outcome { ok, failed, stdout } = self.run(inner, states, stdin);
                Outcome { ok: failed, failed: ok, stdout }
            }
            Command::Timed(text, inner) => {
                let mut time =
                    self.begin(Form::Command, text, &states.merged().unwrap_or_default());
                time.args = vec![Arg::known("time")];
                time.add(&crate::effect::effects::READ, "");
                let outer = self.parent.replace(time.id);
                let outcome = self.run(inner, states, stdin);
                self.parent = outer;
                self.end(time);
                outcome
            }
            Command::Background(job) => self.subshell(job, states, &Stream::Empty),
            Command::Function(name, body) => {
                let definitions = self.functions.entry(name.clone()).or_default();
                if !definitions.iter().any(|known| std::rc::Rc::ptr_eq(&known.body, body)) {
                    definitions.push(Function { body: body.clone(), called: false });
                }
                Outcome::either(states.clone(), Stream::Empty)
            }
            Command::Compound { text, body, redirects } if redirects.is_empty() => {
                let whole = self.begin(Form::Compound, text, &states.merged().unwrap_or_default());
                self.end(whole);
                self.compound(body, states, stdin)
            }
            Command::Compound { text, body, redirects } => {
                each(states, |state| self.redirected(text, body, redirects, state.clone(), stdin))
            }
        }
    }

    fn redirected(
        &mut self,
        text: &str,
        body: &Compound,
        redirects: &[Redirect],
        mut state: State,
        stdin: &Stream,
    ) -> Outcome {
        let mut whole = self.begin(Form::Compound, text, &state);
        let opened = self.open(redirects, &mut whole, &mut state, stdin);
        let mut outcome = self.compound(body, &state.clone().into(), &opened.stdin);
        outcome.stdout = self.close(opened, &mut whole, outcome.stdout);
        self.end(whole);
        // A redirect that fails skips the body.
        outcome.failed.add(state);
        outcome
    }

    pub(super) fn subshell(&mut self, body: &Command, states: &States, stdin: &Stream) -> Outcome {
        let outer = std::mem::take(&mut self.traps);
        let Outcome { ok, failed, stdout } = self.run(body, states, stdin);
        self.fire_traps(&ok.with(failed));
        self.traps = outer;
        Outcome::either(states.clone(), stdout)
    }

    fn list(&mut self, links: &[(Link, Command)], states: &States, stdin: &Stream) -> Outcome {
        let mut so_far =
            Outcome { ok: states.clone(), failed: States::default(), stdout: Stream::Empty };
        let mut reached = states.clone();
        let mut stdin = stdin.clone();
        for (link, command) in links {
            let Outcome { ok, failed, stdout } = so_far;
            let (entering, ok, failed) = match link {
                Link::Then => (ok.with(failed), States::default(), States::default()),
                Link::And => (ok, States::default(), failed),
                Link::Or => (failed, ok, States::default()),
            };
            if entering.is_empty() {
                self.run(command, &reached, &stdin);
                so_far = Outcome { ok, failed, stdout };
                continue;
            }
            let next = self.run(command, &entering, &stdin);
            let certain = ok.is_empty() && failed.is_empty();
            let printed = match next.stdout {
                Stream::Text(Arg { doubt: None, .. }) if !certain => Stream::Unknown,
                printed => printed,
            };
            so_far = Outcome {
                ok: ok.with(next.ok),
                failed: failed.with(next.failed),
                stdout: stdout.then(printed),
            };
            reached = entering;
            // The command may have taken some of the input.
            if matches!(stdin, Stream::Text(_) | Stream::File(_)) {
                stdin = stdin.filtered();
            }
        }
        so_far
    }

    fn compound(&mut self, compound: &Compound, states: &States, stdin: &Stream) -> Outcome {
        match compound {
            Compound::Subshell(body) => self.subshell(body, states, stdin),
            Compound::Group(body) => self.run(body, states, stdin),
            Compound::If { condition, then, otherwise } => {
                let tested = self.run(condition, states, stdin);
                let printed = tested.stdout.clone();
                let tested = states.clone().with(tested.all());
                let outcome =
                    self.run(then, &tested, stdin).or(self.run(otherwise, &tested, stdin));
                Outcome { stdout: printed.then(outcome.stdout), ..outcome }
            }
            Compound::While { condition, body } => self.repeat(states, |this, states| {
                let tested = this.run(condition, states, stdin).all();
                let turned =
                    this.run(body, if tested.is_empty() { states } else { &tested }, stdin);
                tested.with(turned.all())
            }),
            Compound::For { name, items, body } => each(states, |state| {
                self.for_loop(name, items.as_deref(), body, state.clone(), stdin)
            }),
            Compound::Case { words, branches } => each(states, |state| {
                let mut state = state.clone();
                let mut subject = self.begin(Form::Setup, "case", &state);
                words.iter().for_each(|word| drop(self.word(word, &mut subject, &mut state)));
                self.end_unless_empty(subject);
                // `;&` falls through, so a branch may start where the one before ended.
                let after = branches.iter().fold(States::from(state), |states, branch| {
                    let after = self.run(branch, &states, stdin).all();
                    states.with(after)
                });
                Outcome::either(after, Stream::Unknown)
            }),
        }
    }

    fn for_loop(
        &mut self,
        name: &str,
        words: Option<&[Word]>,
        body: &Command,
        mut state: State,
        stdin: &Stream,
    ) -> Outcome {
        let mut head = self.begin(Form::Setup, &format!("for {name}"), &state);
        let mut items = match words {
            Some(words) => self.fields(words, &mut head, &mut state),
            None => state.get("@").map_or(vec![Arg::unknown()], |all| all.to_vec()),
        };
        if items.len() > MAX_TURNS || items.is_empty() {
            let numeric = !items.is_empty() && items.iter().all(Arg::is_numeric);
            items = vec![if numeric { Arg::doubtful(super::Doubt::Token) } else { Arg::unknown() }];
        }
        for item in &items {
            self.check_variable(name, item, &mut head, &state);
        }
        self.end_unless_empty(head);
        let (outer, mut left) = (std::mem::take(&mut self.escaped), States::default());
        let mut states = States::from(state);
        for item in items {
            let turn = |this: &mut Self, states: &States| {
                let entering = states.clone().map(|state| state.set(name, [item.clone()]));
                let after = this.run(body, &entering, stdin).all();
                if after.is_empty() { entering } else { after }
            };
            // An item in doubt stands for any number of them.
            states = if item.doubt.is_some() {
                self.repeat(&states, turn).all()
            } else {
                turn(self, &states)
            };
            let escaped = std::mem::take(&mut self.escaped);
            (left, states) = (left.with(escaped.clone()), states.with(escaped));
        }
        self.escaped = outer.with(left.clone());
        Outcome::either(states.with(left), Stream::Unknown)
    }

    /// Runs a turn until more turns would change nothing. Merging only ever loses knowledge, so
    /// that comes soon.
    fn repeat(&mut self, states: &States, turn: impl Fn(&mut Self, &States) -> States) -> Outcome {
        let outer = std::mem::take(&mut self.escaped);
        let mut entering = states.clone();
        loop {
            let after = turn(self, &entering).with(self.escaped.clone());
            if after.iter().all(|state| entering.iter().any(|known| known == state)) {
                break;
            }
            let merged = entering.clone().with(after).merged().unwrap_or_default();
            if entering.iter().eq([&merged]) {
                break;
            }
            entering = merged.into();
        }
        self.escaped = outer.with(std::mem::take(&mut self.escaped));
        Outcome::either(entering, Stream::Unknown)
    }

    /// Calls each definition that the name may have, or `None` if it is no function.
    pub(super) fn call(&mut self, args: &[Arg], state: &State, stdin: &Stream) -> Option<Outcome> {
        let (name, args) = args.split_first()?;
        // Out of the table while it runs: a function that calls itself is analysed once.
        let (name, mut definitions) = self.functions.remove_entry(name.literal()?)?;
        let mut entering = state.clone();
        entering.set("@", args);
        let outer = std::mem::take(&mut self.escaped);
        let outcomes = definitions.iter_mut().map(|function| {
            function.called = true;
            self.run(&function.body, &entering.clone().into(), stdin)
        });
        let outcome = outcomes.reduce(Outcome::or)?;
        let returned = std::mem::replace(&mut self.escaped, outer);
        self.functions.entry(name).or_default().extend(definitions);
        let stdout = if returned.is_empty() { outcome.stdout.clone() } else { Stream::Unknown };
        Some(
            Outcome::either(outcome.all().with(returned), stdout)
                .map(|after| after.restore("@", state)),
        )
    }

    fn end_unless_empty(&mut self, operation: crate::intent::Operation) {
        if !operation.effects.is_empty() {
            self.end(operation);
        }
    }
}

fn each(states: &States, run: impl FnMut(&State) -> Outcome) -> Outcome {
    states.iter().map(run).reduce(Outcome::or).unwrap_or_else(Outcome::never)
}
