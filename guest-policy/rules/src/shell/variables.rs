//! Variables that matter: those that hold credentials, and those that change what a program runs.

use super::{Analysis, Arg, Doubt, HOLE, State, Stream};
use crate::effect::effects;
use crate::files::{Use, Zone};
use crate::intent::Operation;
use crate::syntax::is_name;
use crate::tables::lists;

pub fn is_credential(name: &str) -> bool {
    let name = name.to_ascii_uppercase();
    lists::CREDENTIAL_VARIABLES.matches(&name) && !lists::NOT_CREDENTIAL_VARIABLES.matches(&name)
}

impl Analysis<'_> {
    /// Judges an assignment. It may be exported already, so it counts wherever it stands.
    pub fn check_variable(&mut self, name: &str, value: &Arg, op: &mut Operation, state: &State) {
        check_subscript(value, op);
        let cwd = state.cwd.as_deref();
        let in_workspace = |this: &Self, entry: &str| {
            let place = this.disk.locate(entry, cwd, true).filter(|_| !entry.contains(HOLE));
            place.is_some_and(|place| place.zone == Zone::Workspace)
        };
        let mut added =
            value.text.split(':').filter(|entry| *entry != "\0" || !value.text.contains(':'));
        if name == "GLOBIGNORE" {
            self.disk.dotglob = true;
        } else if lists::HARMLESS_VARIABLES.matches(name) {
        } else if lists::COMMAND_VARIABLES.matches(name) {
            if !is_harmless_command(value) {
                let mut state = state.clone();
                // The program that reads the variable adds arguments and input of its own.
                state.set(name, [Arg::known("")]);
                self.inside(op, value, state, &Stream::Unknown);
                op.add(&effects::SHELL_VARIABLE, name);
            }
        } else if name == "PATH" {
            let usual = added
                .all(|entry| !entry.contains(HOLE) && entry.trim_end_matches('/').ends_with("bin"));
            op.add(if usual { &effects::SHELL_VARIABLE } else { &effects::SHELL_HIJACK }, name);
        } else if lists::HIJACK_VARIABLES.matches(name) {
            op.add(&effects::SHELL_HIJACK, name);
        } else if lists::LIBRARY_VARIABLES.matches(name) {
            if !added.all(|entry| in_workspace(self, entry)) {
                op.add(&effects::SHELL_VARIABLE, name);
            }
        } else if lists::OUTPUT_VARIABLES.matches(name) && value.is_unknown() {
            op.add(&effects::SHELL_VARIABLE, name);
        } else if lists::OUTPUT_VARIABLES.matches(name) {
            let replaced =
                lists::REPLACED_VARIABLES.contains(name) && in_workspace(self, &value.text);
            self.disk.touch(op, value, if replaced { Use::Write } else { Use::Edit }, cwd);
        } else if lists::STEERING_VARIABLES.matches(name) && !are_harmless_options(value) {
            op.add(&effects::SHELL_VARIABLE, name);
        }
    }

    /// Analyses shell text that `op` runs in a new shell.
    pub fn inside(
        &mut self,
        op: &mut Operation,
        code: &Arg,
        state: State,
        stdin: &Stream,
    ) -> Stream {
        let text = code_text(code, op);
        let outer = self.parent.replace(op.id);
        let stdout = self.nested(|this| this.program(&text, state, stdin));
        self.parent = outer;
        stdout.unwrap_or(Stream::Unknown)
    }
}

/// Shell text with holes is opaque, but what is visible of it can still be denied.
pub fn code_text(code: &Arg, op: &mut Operation) -> String {
    code.code().unwrap_or_else(|| {
        op.add(&effects::SHELL_UNKNOWN_CODE, "");
        code.text.replace(HOLE, "${_}")
    })
}

pub fn is_harmless_command(value: &Arg) -> bool {
    value.literal().is_some_and(|text| text.is_empty() || lists::HARMLESS_COMMANDS.contains(text))
}

fn are_harmless_options(value: &Arg) -> bool {
    value.literal().is_some_and(|text| {
        text.split_whitespace().all(|flag| lists::HARMLESS_OPTIONS.matches(flag))
    })
}

/// Bash runs a substitution in an array subscript, even from quoted text, whenever that text is
/// used as a number or as a variable's name. `declare -a` does the same for a list in `(…)`.
pub fn check_subscript(value: &Arg, op: &mut Operation) {
    let subscript = value
        .text
        .split_once('[')
        .filter(|(before, _)| before.ends_with(|c: char| c.is_alphanumeric() || c == '_'));
    let subscript = subscript.map(|(_, inside)| inside).filter(|inside| inside.contains(']'));
    let list = value.text.strip_prefix('(').and_then(|inside| inside.strip_suffix(')'));
    let runs = |text: &str| text.contains("$(") || text.contains('`');
    let has_process = |text: &str| text.contains("<(") || text.contains(">(");
    if subscript.is_some_and(runs) || list.is_some_and(|it| runs(it) || has_process(it)) {
        op.add(&effects::SHELL_UNKNOWN_CODE, "");
    }
}

/// Any variable in an expression that assigns may be a number afterwards.
pub fn arithmetic(expression: &Arg, op: &mut Operation, state: &mut State) {
    check_subscript(expression, op);
    if ["=", "++", "--"].iter().any(|sign| expression.text.contains(sign)) {
        for name in expression
            .text
            .split(|c: char| !c.is_alphanumeric() && c != '_')
            .filter(|it| is_name(it))
        {
            if name == "PATH" {
                op.add(&effects::SHELL_HIJACK, name);
            }
            let numeric = state.get(name).is_none_or(|value| value.iter().all(Arg::is_numeric));
            state.set(name, [Arg::doubtful(if numeric { Doubt::Token } else { Doubt::Any })]);
        }
    }
}
