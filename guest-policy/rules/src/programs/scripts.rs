//! Files that are run. A shell script's text is read, and a floor command in it raises the call.

use super::{Run, code};
use crate::effect::{Cause, Effect, effects};
use crate::files::{Use, Zone};
use crate::shell::{Arg, State, Stream};
use crate::tables::lists;
use crate::{path, tables};

/// Scripts that call scripts are followed this far.
const MAX_NESTED: usize = 6;

impl Run<'_, '_> {
    /// A file in the workspace that this call did not write.
    pub fn is_untouched_project_file(&self, file: &Arg) -> bool {
        let disk = &self.analysis.disk;
        let folder =
            file.literal().and_then(|text| disk.locate(text, self.state.cwd.as_deref(), false));
        folder.is_some_and(|place| place.zone == Zone::Workspace && !disk.is_written(&place))
    }

    /// Whether this call filled the file with something that it does not show.
    pub(super) fn holds_unknown(&self, file: &Arg) -> bool {
        let disk = &self.analysis.disk;
        let place =
            file.literal().and_then(|text| disk.locate(text, self.state.cwd.as_deref(), true));
        place.is_some_and(|place| disk.texts(&place, false).is_none())
    }

    /// What a file that is about to be run may hold: the text that this call wrote to it, and with
    /// `from_disk` the text that it has now.
    pub(super) fn texts(&mut self, file: &Arg, from_disk: bool) -> Vec<String> {
        self.touch(file, Use::Measure);
        let disk = &self.analysis.disk;
        let place =
            file.literal().and_then(|text| disk.locate(text, self.state.cwd.as_deref(), true));
        let texts = place
            .as_ref()
            .filter(|it| it.zone != Zone::Stream)
            .and_then(|it| disk.texts(it, from_disk));
        if texts.is_none() {
            self.op.add(
                if place.is_some() {
                    &effects::SHELL_PIPED_CODE
                } else {
                    &effects::SHELL_UNKNOWN_CODE
                },
                "",
            );
        }
        texts.unwrap_or_default()
    }

    /// A file that is run by its path, and is shell unless its first line says otherwise.
    pub(super) fn executable_file(&mut self, file: &Arg, args: &[Arg]) {
        for text in self.texts(file, true) {
            let interpreter = text.lines().next().and_then(|line| line.strip_prefix("#!"));
            if interpreter.is_none_or(|line| {
                line.split([' ', '/']).any(|word| lists::SHELLS.contains(word.trim()))
            }) {
                self.read_script(&file.text, &text, self.script_state(file, args));
            }
        }
    }

    pub fn shell_file(&mut self, file: &Arg, args: &[Arg]) {
        for text in self.texts(file, true) {
            self.read_script(&file.text, &text, self.script_state(file, args));
        }
        self.unknown_arguments(args);
    }

    /// A file given to an interpreter. One that this call wrote is as good as inline code.
    pub(super) fn interpreted_file(&mut self, file: &Arg, args: &[Arg]) {
        let name = path::name(&file.text);
        if tables::program(name).is_some_and(|it| it.spec.has_style("local"))
            && self.is_untouched_project_file(file)
        {
            self.command([&[Arg::known(name)], args].concat(), self.stdin.clone());
            return;
        }
        self.op.add(&effects::SCRIPT_RUN, &file.text);
        for text in self.texts(file, false) {
            code::scan(self, &text);
        }
        self.unknown_arguments(args);
    }

    fn script_state(&self, file: &Arg, args: &[Arg]) -> State {
        let mut state = self.state.clone();
        state.set("@", args);
        state.set("0", [file.clone()]);
        state.set("BASH_SOURCE", [file.clone()]);
        state
    }

    /// Adds the floor commands that are visible in a script. Scripts are full of values that only
    /// exist when they run, so a gap counts only where it hides a delete or code from a pipe.
    pub(super) fn read_script(&mut self, name: &str, text: &str, state: State) {
        let reading = &mut self.analysis.reading;
        if reading.len() >= MAX_NESTED || reading.iter().any(|open| open == name) {
            return;
        }
        reading.push(name.into());
        let text = text.trim_start_matches('\u{feff}').replace("\r\n", "\n");
        let seen = self.analysis.floor_of(|analysis| {
            drop(analysis.nested(|it| it.program(&text, state, &Stream::Empty)))
        });
        self.analysis.reading.pop();
        let hides =
            [&effects::FILE_UNRESOLVED_DELETE, &effects::SHELL_PIPED_CODE, &effects::CODE_SPAWN];
        let seen = seen.into_iter().filter(|it| {
            it.class() != crate::effect::Class::Opaque || hides.contains(&it.definition)
        });
        self.op.effects.extend(seen.map(|it| Effect {
            cause: Cause::Detail,
            seen_in: it.seen_in.clone().or(Some(name.into())),
            ..it
        }));
    }
}
