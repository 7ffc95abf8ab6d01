//! The commands inside wrappers.

use super::Run;
use crate::effect::{Class, effects};
use crate::files::{REMOTE_FOLDER, Use};
use crate::intent::Form;
use crate::shell::{Analysis, Arg, Doubt, HOLE, Outcome, State, Stream};
use crate::tables::lists;
use crate::tables::options::Parsed;
use crate::tables::roles::{Rest, Role};
use crate::{path, tables};

impl<'a> Run<'_, 'a> {
    pub(super) fn rest(&mut self, rest: Rest, args: &[Arg]) {
        let Some((first, others)) = args.split_first() else { return };
        self.fed |= !first.is("-");
        match rest {
            Rest::Command => self.stdout = self.command(args.to_vec(), self.stdin.clone()).stdout,
            Rest::Builtin => self.outcome = Some(self.command(args.to_vec(), self.stdin.clone())),
            Rest::Words => {}
            Rest::Script => self.shell(&Arg::joined(args, " ")),
            Rest::Package => self.package(first, others),
            Rest::PackageTask => self.package_task(first, others),
            Rest::Module
                if tables::program(&first.text).is_some_and(|it| it.spec.has_style("module")) =>
            {
                self.command(args.to_vec(), self.stdin.clone());
            }
            Rest::Module => self.unknown(first, others),
            Rest::Run if first.is("-") => {
                others.iter().for_each(|arg| self.apply(Role::Mention, arg))
            }
            Rest::Run => self.interpreted_file(first, others),
        }
    }

    /// Walks inner commands, as this operation's children and on the machine where they run.
    pub fn as_wrapper<T>(&mut self, walk: impl FnOnce(&mut Analysis<'a>) -> T) -> Option<T> {
        let outer = (self.analysis.parent.replace(self.op.id), self.analysis.disk.remote);
        self.analysis.disk.remote |= self.remote;
        let result = self.analysis.nested(walk);
        (self.analysis.parent, self.analysis.disk.remote) = outer;
        result
    }

    fn inner_state(&self) -> State {
        if self.remote { State::in_folder(Some(REMOTE_FOLDER)) } else { self.state.clone() }
    }

    pub fn command(&mut self, args: Vec<Arg>, stdin: Stream) -> Outcome {
        let state = self.inner_state();
        let text = Arg::joined(&args, " ").text.replace(HOLE, "…");
        let outcome = self.as_wrapper(|analysis| {
            let mut inner = analysis.begin(Form::Command, &text, &state);
            inner.args = args;
            let outcome = super::run(analysis, &mut inner, state, stdin);
            analysis.end(inner);
            outcome
        });
        outcome.unwrap_or_else(Outcome::never)
    }

    pub fn shell(&mut self, code: &Arg) {
        self.shell_with(code, self.stdin.clone());
    }

    pub fn shell_with(&mut self, code: &Arg, stdin: Stream) {
        // A variable that the call did not export may or may not reach the new shell.
        let mut state = self.inner_state();
        let inherited: Vec<_> = state
            .variables
            .keys()
            .filter(|name| &***name != "@" && !self.analysis.is_exported(name))
            .cloned()
            .collect();
        inherited.iter().for_each(|name| state.set(name, [Arg::unknown()]));
        let text = crate::shell::variables::code_text(code, self.op);
        self.stdout = self
            .as_wrapper(|analysis| analysis.program(&text, state, &stdin))
            .unwrap_or(Stream::Unknown);
    }

    /// `npx` and the like fetch the package if it is missing, so only a runner counts by its name.
    pub(super) fn package(&mut self, package: &Arg, args: &[Arg]) {
        let end = package
            .text
            .char_indices()
            .skip(1)
            .find(|(_, c)| matches!(c, '@' | '='))
            .map(|(at, _)| at);
        let (name, version) = package.text.split_at(end.unwrap_or(package.text.len()));
        let name = if lists::SCOPED_PACKAGES.contains(name) { path::name(name) } else { name };
        self.command([&[package.part(name)], args].concat(), self.stdin.clone());
        // The same name in another registry is a stranger's package.
        let spec = tables::program(name).map(|node| node.spec);
        let spec =
            spec.filter(|it| it.family == self.family || lists::PORTABLE_TOOLS.contains(name));
        let is_tool = |it: &tables::Spec| {
            it.is.iter().any(|it| it.class == Class::Runner)
                || self.analysis.ended_with(Class::Runner)
        };
        if !spec.is_some_and(is_tool) || version.contains([':', '/']) {
            self.op.add(&effects::PACKAGE_RUN, &package.text);
        }
    }
}

/// `sh`, `bash` and their kin.
pub fn shell(run: &mut Run, parsed: &Parsed) {
    let operands = parsed.operands.strip_prefix(&[Arg::known("-")]).unwrap_or(&parsed.operands);
    run.fed = true;
    run.analysis.tracing |= parsed.has("-x");
    match operands.split_first() {
        Some((file, _)) if parsed.surely_has("-n") && !parsed.has("-c") && !parsed.has("-i") => {
            run.touch(file, Use::Measure)
        }
        Some((code, args)) if parsed.has("-c") => {
            // The first word after the code is `$0`, unless it stands for several.
            let skipped = args.first().is_some_and(|it| !it.is_several());
            run.state.set("0", [args.first().cloned().unwrap_or_else(Arg::unknown)]);
            run.analysis.export("0");
            run.state.set("@", &args[usize::from(skipped)..]);
            run.shell(code);
        }
        Some((file, args)) if !parsed.has("-s") => {
            run.op.add(&effects::SCRIPT_RUN, &file.text);
            run.shell_file(file, args);
        }
        _ => {
            run.state.set("@", operands);
            run.take_input(Role::Shell, &run.stdin.clone());
        }
    }
}

/// Without a command, `env` prints the environment.
pub fn env(run: &mut Run, parsed: &Parsed) {
    let operands = parsed.operands.strip_prefix(&[Arg::known("-")]).unwrap_or(&parsed.operands);
    let (assignments, command) =
        operands.split_at(operands.iter().take_while(|it| it.text.contains('=')).count());
    if parsed.has("-i") || parsed.has("-u") || operands.len() < parsed.operands.len() {
        run.state.forget_variables();
    }
    for word in assignments {
        run.assign(word);
        run.analysis.export(word.text.split('=').next().unwrap_or_default());
    }
    if let Some(split) = parsed.values("-S").next() {
        run.state.set("@", command);
        run.shell(&Arg::joined(&[Arg::known("env"), split.clone(), Arg::known("\"$@\"")], " "));
    } else if command.is_empty() {
        run.op.add(&effects::SECRET_ENVIRONMENT, "");
    } else {
        run.rest(Rest::Command, command);
    }
}

pub fn xargs(run: &mut Run, parsed: &Parsed) {
    const MAX_ITEMS: usize = 256;
    let marked = ["-I", "-i", "-J"].into_iter().find(|flag| parsed.has(flag));
    let marker = marked.map(|flag| parsed.values(flag).last().map_or("{}", |it| &it.text));
    let input = if parsed.has("-a") { Arg::unknown() } else { run.stdin.value() };
    let plain = !input.text.contains(['\'', '"', '\\']) && !parsed.has("-d") && !parsed.has("-0");
    let mut items: Vec<_> = match &input.doubt {
        None if plain && marker.is_some() => {
            input.text.lines().map(|line| Arg::known(line.trim())).collect()
        }
        None if plain => input.text.split_whitespace().map(Arg::known).collect(),
        Some(Doubt::Token | Doubt::Paths(_))
            if !input.text.contains(char::is_whitespace) && !parsed.has("-d") =>
        {
            vec![input]
        }
        _ => Vec::new(),
    };
    if items.is_empty() || items.len() > MAX_ITEMS {
        items = vec![Arg::doubtful(if marker.is_some() { Doubt::Any } else { Doubt::Words })];
    }
    let command =
        if parsed.operands.is_empty() { vec![Arg::known("echo")] } else { parsed.operands.clone() };
    match marker {
        Some(marker) => items
            .iter()
            .for_each(|item| drop(run.command(substitute(&command, marker, item), Stream::Empty))),
        None => drop(run.command([command, items].concat(), Stream::Empty)),
    }
}

/// Puts an item in place of each marker.
pub fn substitute(command: &[Arg], marker: &str, item: &Arg) -> Vec<Arg> {
    let fill = |arg: &Arg| {
        let mut pieces = Vec::new();
        for text in arg.text.split(marker) {
            pieces.extend([arg.part(text), item.clone()]);
        }
        pieces.pop();
        pieces.retain(|piece| !piece.text.is_empty());
        Arg::joined(&pieces, "")
    };
    command
        .iter()
        .map(
            |arg| {
                if !marker.is_empty() && arg.text.contains(marker) {
                    fill(arg)
                } else {
                    arg.clone()
                }
            },
        )
        .collect()
}

/// `dirname`, `basename`, `realpath` and `pwd`, whose output often names a path that is used next.
pub fn path_name(run: &mut Run, parsed: &Parsed) {
    let cwd = run.state.cwd.as_deref();
    let operand = parsed
        .operands
        .first()
        .and_then(Arg::literal)
        .filter(|_| parsed.operands.len() == 1 && parsed.flags.is_empty());
    let printed = match (run.op.name.as_str(), operand) {
        ("pwd", _) => cwd.map(String::from),
        ("dirname", Some(text)) => Some(path::parent(text).into()),
        ("basename", Some(text)) => Some(path::name(text).into()),
        ("realpath", Some(text)) => {
            run.analysis.disk.locate(text, cwd, true).map(|place| place.real)
        }
        _ => None,
    };
    run.stdout = printed.map_or(Stream::Unknown, |text| Stream::text(text + "\n"));
}
