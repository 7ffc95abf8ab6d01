//! The value of `$name` and `${name…}`.

use super::{Analysis, Arg, Doubt, State, variables};
use crate::effect::effects;
use crate::glob::Glob;
use crate::intent::Operation;
use crate::syntax::{Part, is_name};

impl Analysis<'_> {
    pub(super) fn parameter(
        &mut self,
        name: &str,
        operator: &str,
        operand: &[Part],
        op: &mut Operation,
        state: &mut State,
    ) -> Vec<Arg> {
        let plain_pattern = matches!(operand, [Part::Text { quoted: false, .. }]);
        let operand = self.word(operand, op, state);
        let reveals = !matches!(operator, "length" | "+" | ":+");
        if reveals && state.get(name).is_none() && variables::is_credential(name) {
            op.add(&effects::SECRET_VARIABLE, name);
        }
        let elements = match (name, name.parse::<usize>()) {
            ("@" | "*", _) => state.get("@").map(|all| all.to_vec()),
            (_, Ok(nth @ 1..)) => state.get("@").map(|all| positional(all, nth)),
            _ => state.get(name).map(|value| value.to_vec()),
        };
        let many = matches!(name, "@" | "*") || operator == "all";
        let value = match elements {
            Some(elements) if many && name != "*" && matches!(operator, "" | "all") => {
                return elements;
            }
            Some(elements) if many => Arg::joined(&elements, " "),
            Some(elements) => elements.into_iter().next().unwrap_or_default(),
            None if name == "TMPDIR" && operator == ":-" => {
                return vec![self.disk.temp().map_or(operand, Arg::known)];
            }
            None => self.inherited(name, state),
        };
        let result = match (operator, value.literal()) {
            ("" | "all" | "?" | ":?", _) => value,
            ("length", _) => Arg::doubtful(Doubt::Token),
            (":-" | ":=", Some("")) => operand,
            (":-" | ":=" | "-" | "=", Some(text)) if !text.is_empty() => value,
            (":+", Some("")) => value,
            (":+" | "+", Some(text)) if !text.is_empty() => operand,
            ("#" | "##" | "%" | "%%", Some(text)) if plain_pattern => {
                trim(text, operator, &operand.text)
            }
            ("indirect", target) => {
                if target.is_none_or(variables::is_credential) {
                    op.add(&effects::SECRET_ENVIRONMENT, "");
                }
                Arg::unknown()
            }
            _ => Arg::unknown(),
        };
        if operator.ends_with('=') && is_name(name) {
            self.check_variable(name, &result, op, state);
            state.set(name, [result.clone()]);
        }
        vec![result]
    }

    pub fn inherited_or_set(&self, name: &str, state: &State) -> Arg {
        match state.get(name) {
            Some(value) => value.first().cloned().unwrap_or_default(),
            None => self.inherited(name, state),
        }
    }

    /// A variable that the call did not set.
    fn inherited(&self, name: &str, state: &State) -> Arg {
        let known = match name {
            "HOME" => self.disk.home(),
            "PWD" => state.cwd.as_deref(),
            "TMPDIR" => self.disk.temp(),
            "?" | "$" | "!" | "#" | "RANDOM" | "USER" | "LOGNAME" | "UID" | "HOSTNAME"
            | "SECONDS" | "LINENO" | "PPID" | "PIPESTATUS" | "EPOCHSECONDS" => {
                return Arg::doubtful(Doubt::Token);
            }
            _ => None,
        };
        known.map_or_else(Arg::unknown, Arg::known)
    }
}

/// An unknown word before it may be several, which shifts the rest.
fn positional(all: &[Arg], nth: usize) -> Vec<Arg> {
    if all.iter().take(nth).any(Arg::is_unknown) {
        return vec![Arg::unknown()];
    }
    let repeated = all.last().filter(|last| matches!(last.doubt, Some(Doubt::Paths(_))));
    all.get(nth - 1).or(repeated).cloned().into_iter().collect()
}

/// `${text#pattern}` and its three kin.
fn trim(text: &str, operator: &str, pattern: &str) -> Arg {
    const LONGEST: usize = 1024;
    if text.len() > LONGEST {
        return Arg::unknown();
    }
    let glob = Glob::new(pattern);
    let mut cuts = (0..=text.len()).filter_map(|at| text.split_at_checked(at));
    let kept = match operator {
        "#" => cuts.find(|(head, _)| glob.matches(head)).map(|cut| cut.1),
        "##" => cuts.rfind(|(head, _)| glob.matches(head)).map(|cut| cut.1),
        "%" => cuts.rfind(|(_, tail)| glob.matches(tail)).map(|cut| cut.0),
        _ => cuts.find(|(_, tail)| glob.matches(tail)).map(|cut| cut.0),
    };
    Arg::known(kept.unwrap_or(text))
}
