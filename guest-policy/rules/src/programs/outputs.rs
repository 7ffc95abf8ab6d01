//! Options that no table describes, but whose names say that they replace a file or empty a folder.

use super::Run;
use crate::files::{Selection, Use};
use crate::path;
use crate::shell::Arg;
use crate::tables::lists;
use crate::tables::options::Parsed;
use std::collections::BTreeSet;

/// `--outDir`, `--out-dir` and `--out_dir=x` are one name.
fn names_output(option: &Arg) -> bool {
    let name = option.text.chars().take_while(|c| *c != '=').filter(char::is_ascii_alphanumeric);
    option.text.starts_with('-')
        && lists::OUTPUT_OPTIONS.matches(&name.map(|c| c.to_ascii_lowercase()).collect::<String>())
}

impl Run<'_, '_> {
    /// A runner's unlisted flags, and the words after its `--`.
    pub(super) fn unlisted_outputs(&mut self, parsed: &Parsed, args: &[Arg]) {
        let unlisted: BTreeSet<_> =
            parsed.unlisted.iter().filter(|it| names_output(it)).map(|it| &it.text).collect();
        if !unlisted.is_empty() {
            self.outputs(args, |option| unlisted.contains(&option.text));
        }
        if let Some(passed) = parsed.dashes.and_then(|at| parsed.operands.get(at..)) {
            self.passed_outputs(passed);
        }
    }

    /// Words that a task hands to a command of its own.
    pub(super) fn passed_outputs(&mut self, args: &[Arg]) {
        self.outputs(args, |it| it.is("-o") || it.is("-d") || names_output(it));
    }

    fn outputs(&mut self, args: &[Arg], is_output: impl Fn(&Arg) -> bool) {
        let mut elsewhere = None;
        for (at, option) in args.iter().enumerate().filter(|(_, it)| is_output(it)) {
            let attached = option.text.split_once('=').map(|(_, value)| option.part(value));
            let next = || args.get(at + 1).filter(|it| !it.text.starts_with('-')).cloned();
            let Some(value) = attached.or_else(next) else { continue };
            self.touch(&value, Use::Write);
            let selects = |arg: &Arg| lists::PACKAGE_SELECTORS.matches(&arg.text);
            if *elsewhere.get_or_insert_with(|| self.op.args.iter().any(selects)) {
                self.in_any_package(&value);
            }
        }
    }

    /// In a monorepo the path starts from some package's folder, so whatever has its name counts.
    fn in_any_package(&mut self, output: &Arg) {
        let Some(text) = output.literal().filter(|it| !it.starts_with('/')) else { return };
        let names = vec![path::name(text).into()];
        let here = Selection::below(vec![".".into()], self.state.cwd.as_deref());
        let selection = Selection { names, skips_git: true, ..here };
        self.analysis.disk.touch_selection(self.op, &selection, Use::Write);
    }
}
