//! One simple command: its words, assignments and redirects.

use super::{Analysis, Arg, Outcome, State, Stream};
use crate::effect::effects;
use crate::intent::{Form, Operation};
use crate::programs;
use crate::syntax::{Assignment, Simple};
use crate::tables;

impl Analysis<'_> {
    pub(super) fn simple(&mut self, simple: &Simple, mut state: State, stdin: &Stream) -> Outcome {
        let mut op = self.begin(Form::Command, &simple.text, &state);
        op.args = self.fields(&simple.words, &mut op, &mut state);
        let opened = self.open(&simple.redirects, &mut op, &mut state, stdin);
        let before = state.clone();
        for assignment in simple.assignments.iter().chain(&simple.declarations) {
            self.assign(assignment, &mut op, &mut state);
        }
        let exports = op.args.first().is_some_and(|program| program.is("export"));
        let prefixed = simple.assignments.iter().filter(|_| !op.args.is_empty());
        for assignment in prefixed.chain(simple.declarations.iter().filter(|_| exports)) {
            self.export(&assignment.name);
        }
        let mut outcome = if op.args.is_empty() {
            op.add(&effects::READ, "");
            // `$(< file)` prints the file.
            let stdout =
                if simple.assignments.is_empty() { Stream::Unknown } else { Stream::Empty };
            Outcome::either(state, stdout)
        } else {
            let outcome = self.invoke(&mut op, state, &opened.stdin);
            outcome.map(|after| {
                simple.assignments.iter().for_each(|it| after.restore(&it.name, &before))
            })
        };
        if op.args.first().is_some_and(|program| program.is("local")) {
            // The old value comes back when the function returns.
            for name in
                simple.declarations.iter().map(|it| &it.name).filter(|it| before.get(it).is_some())
            {
                outcome = outcome.clone().or(outcome.map(|after| after.restore(name, &before)));
            }
        }
        outcome.stdout = self.close(opened, &mut op, outcome.stdout);
        self.end(op);
        outcome
    }

    fn invoke(&mut self, op: &mut Operation, state: State, stdin: &Stream) -> Outcome {
        let Some(called) = self.call(&op.args, &state, stdin) else {
            return programs::run(self, op, state, stdin.clone());
        };
        op.add(&effects::READ, "");
        // The definition may have been skipped or unset, so a real program of that name counts too.
        if op.args.first().is_some_and(|name| tables::program(&name.text).is_some()) {
            let raised = self.floor_of(|this| {
                let mut real = op.clone();
                programs::run(this, &mut real, state, stdin.clone());
                this.end(real);
            });
            op.effects.extend(raised);
        }
        called
    }

    fn assign(&mut self, assignment: &Assignment, op: &mut Operation, state: &mut State) {
        let values = if assignment.array {
            self.fields(&assignment.values, op, state)
        } else {
            assignment.values.iter().map(|word| self.word(word, op, state)).collect()
        };
        let values =
            if assignment.partial { [values, vec![Arg::unknown()]].concat() } else { values };
        for value in &values {
            self.check_variable(&assignment.name, value, op, state);
        }
        state.set(&assignment.name, if assignment.partial { vec![Arg::unknown()] } else { values });
    }
}
