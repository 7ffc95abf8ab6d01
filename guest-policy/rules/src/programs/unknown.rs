//! Programs that the tables do not have. What their arguments show can still raise a call.

use super::{Run, sql};
use crate::effect::{Cause, Class, Effect, effects};
use crate::path;
use crate::shell::{Arg, Stream};
use crate::tables::{self, roles::Role};

/// Arguments tried as the start of a command.
const MAX_GUESSES: usize = 16;

impl Run<'_, '_> {
    pub(super) fn unknown(&mut self, program: &Arg, args: &[Arg]) {
        if program.text.contains('/') {
            self.op.add(&effects::SCRIPT_RUN, &program.text);
            self.executable_file(program, args);
        } else {
            self.op
                .effects
                .push(Effect { cause: Cause::Command, ..Effect::new(&effects::UNKNOWN, "") });
        }
        self.unknown_arguments(args);
    }

    pub(super) fn unknown_arguments(&mut self, args: &[Arg]) {
        let words = self.op.args.clone();
        match crate::policy::declared_access(&self.analysis.settings.command_effects, &words) {
            Some((false, false)) => {}
            Some((_, true)) => {
                let paths = args.iter().filter(|arg| path::looks_like_path(&arg.text));
                paths.for_each(|arg| self.touch(arg, crate::files::Use::Edit));
            }
            _ => args.iter().for_each(|arg| self.apply(Role::Mention, arg)),
        }
        self.analysis.disk.mention_guarded(self.op);
        self.guess(args);
    }

    /// Looks for a command among arguments: a known program and what follows it, or a line of
    /// shell or SQL in one word.
    pub fn guess(&mut self, args: &[Arg]) {
        if self.analysis.guessing {
            return;
        }
        let (state, mut scratch) = (self.state.clone(), self.op.clone());
        scratch.effects.clear();
        let seen = self.analysis.floor_of(|analysis| {
            analysis.guessing = true;
            let mut run = Run::new(analysis, &mut scratch, state, Stream::Empty);
            let programs =
                (0..args.len()).filter(|at| tables::program(path::name(&args[*at].text)).is_some());
            for at in programs.filter(|at| !args[*at].text.contains(' ')).take(MAX_GUESSES) {
                run.command(args[at..].to_vec(), Stream::Empty);
            }
            for arg in args.iter().filter(|arg| arg.text.contains(' ')).take(MAX_GUESSES) {
                let value = arg
                    .text
                    .split_once('=')
                    .filter(|(name, _)| name.starts_with('-'))
                    .map_or(&*arg.text, |it| it.1);
                run.shell(&arg.part(value));
                sql::scan_for_drops(&mut run, value);
            }
            analysis.guessing = false;
            analysis.end(scratch);
        });
        // A subcommand named `env` or `sh`, or prose that does not parse, shows nothing.
        let shown = |it: &Effect| {
            (it.class() != Class::Opaque || it.definition == &effects::SHELL_PIPED_CODE)
                && it.definition != &effects::SECRET_ENVIRONMENT
        };
        let seen = seen.into_iter().filter(shown);
        self.op.effects.extend(seen.map(|it| Effect {
            cause: Cause::Detail,
            seen_in: Some("its arguments".into()),
            ..it
        }));
    }
}
