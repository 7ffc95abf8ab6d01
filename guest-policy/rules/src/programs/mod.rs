//! What running one program does: its table entry, applied to its arguments.

mod awk;
mod code;
mod find;
mod git;
mod handlers;
mod inner;
mod makefile;
mod outputs;
pub mod patch;
mod roles;
mod scripts;
mod sed;
pub mod sql;
mod tasks;
mod transfer;
mod unknown;

use crate::effect::{Cause, Class, Definition, Effect, effects};
use crate::files::{Scope, Selection, Use, Zone};
use crate::intent::Operation;
use crate::path;
use crate::shell::{Analysis, Arg, Doubt, Outcome, State, Stream};
use crate::tables::condition::{self, Truth};
use crate::tables::options::Parsed;
use crate::tables::{self, Node, Prints, Spec, lists};

/// One run of a program, while it is being analysed.
pub struct Run<'r, 'a> {
    pub analysis: &'r mut Analysis<'a>,
    pub op: &'r mut Operation,
    /// Changes stay in this process unless `outcome` carries them out.
    pub state: State,
    pub stdin: Stream,
    pub stdout: Stream,
    /// Set by a builtin, which changes the shell that it runs in.
    pub outcome: Option<Outcome>,
    /// A dry run: it changes none of its operands.
    dry: bool,
    /// Its inner commands run on another machine or in a container.
    remote: bool,
    /// An argument gave it its code, so it does not take that from standard input.
    fed: bool,
    /// The family of its table.
    family: &'static str,
    patterns: Vec<Arg>,
    includes: Vec<String>,
    /// The widest scope that it searched.
    searched: Option<Scope>,
}

/// Analyses the command in `op.args`.
pub fn run(analysis: &mut Analysis, op: &mut Operation, state: State, stdin: Stream) -> Outcome {
    let (before, args) = (state.clone(), op.args.clone());
    let mut run = Run::new(analysis, op, state, stdin);
    if let Some((program, args)) = args.split_first() {
        run.program(program, args);
    }
    run.analysis.disk.stirred |= run.op.effects.iter().any(|it| match it.class() {
        Class::Change => it.cause != Cause::Detail,
        class => matches!(class, Class::Runner | Class::Network | Class::Unknown),
    });
    run.outcome.unwrap_or_else(|| Outcome::either(before, run.stdout))
}

impl<'r, 'a> Run<'r, 'a> {
    pub fn new(
        analysis: &'r mut Analysis<'a>,
        op: &'r mut Operation,
        state: State,
        stdin: Stream,
    ) -> Self {
        let (stdout, patterns, includes) = (Stream::Unknown, Vec::new(), Vec::new());
        Self {
            analysis,
            op,
            state,
            stdin,
            stdout,
            outcome: None,
            dry: false,
            remote: false,
            fed: false,
            searched: None,
            family: "",
            patterns,
            includes,
        }
    }

    fn program(&mut self, program: &Arg, args: &[Arg]) {
        let Some(spelt) = program.literal() else {
            self.op.add(&effects::SHELL_UNKNOWN_PROGRAM, "");
            let name = path::name(&program.text);
            return match tables::program(name) {
                Some(node) => self.by_table(name, node.spec, Some(node), args),
                None => self.guess(args),
            };
        };
        let name = path::name(spelt);
        if self.declared(spelt, args) {
            return;
        }
        // `RM` is `rm` on a disk that ignores case.
        let exact = tables::program(name);
        let Some(node) = exact.or_else(|| tables::program(&name.to_lowercase())) else {
            self.op.name = spelt.into();
            return self.unknown(program, args);
        };
        if exact.is_none() || spelt.contains('/') && !self.is_installed(program, node) {
            self.op.add(&effects::SCRIPT_RUN, spelt);
            self.executable_file(program, args);
        }
        self.by_table(name, node.spec, Some(node), args);
    }

    /// Whether a path leads to the real program of that name, rather than to a file named like it.
    fn is_installed(&mut self, program: &Arg, node: &Node) -> bool {
        let Some(place) =
            self.analysis.disk.locate(&program.text, self.state.cwd.as_deref(), false)
        else {
            return false;
        };
        let folder = path::parent(&place.absolute);
        let in_home = self.analysis.disk.home().and_then(|home| path::below(folder, home));
        match place.zone {
            Zone::Workspace => {
                (node.spec.has_style("local") || lists::PROJECT_BINS.matches(folder))
                    && self.is_untouched_project_file(program)
            }
            Zone::Scratch => false,
            _ => lists::SYSTEM_BINS
                .matches(&in_home.map_or_else(|| folder.into(), |rest| format!("~/{rest}"))),
        }
    }

    /// Runs it by the user's longest declaration that fits, if there is one.
    fn declared(&mut self, spelt: &str, args: &[Arg]) -> bool {
        let settings = self.analysis.settings;
        let fits = |words: &[String]| {
            words.first().is_some_and(|it| it == spelt)
                && args.len() >= words.len() - 1
                && args.iter().zip(&words[1..]).all(|(arg, word)| arg.is(word))
        };
        let Some(declared) =
            settings.commands.iter().filter(|it| fits(&it.words)).max_by_key(|it| it.words.len())
        else {
            return false;
        };
        // A declaration describes a program. Only `effects` lowers the floor.
        let (state, stdin) = (self.state.clone(), self.stdin.clone());
        let mut undeclared = self.op.clone();
        let raised = self.analysis.floor_of(|analysis| {
            let mut run = Run::new(analysis, &mut undeclared, state, stdin);
            match tables::program(path::name(spelt)) {
                Some(node) => run.by_table(spelt, node.spec, Some(node), args),
                None if declared.operands.is_empty() => run.guess(args),
                None => {}
            }
            analysis.end(undeclared);
        });
        self.op.effects.extend(raised);
        let spec = Spec {
            is: &[declared.is],
            options: &declared.options,
            operands: &declared.operands,
            ..Spec::EMPTY
        };
        self.by_table(&declared.words.join(" "), &spec, None, &args[declared.words.len() - 1..]);
        true
    }

    fn by_table(&mut self, name: &str, spec: &Spec, node: Option<&'static Node>, args: &[Arg]) {
        let parsed = Parsed::new(spec, node, args);
        let name = node.map(|it| it.canonical).filter(|it| !it.contains('*')).unwrap_or(name);
        self.op.name =
            parsed.subcommands.iter().fold(name.into(), |name: String, sub| name + " " + sub);
        let rest = args[parsed.after_subcommands..].iter().map(|arg| arg.text.as_str());
        self.op.canonical = Some(rest.fold(self.op.name.clone(), |text, arg| text + " " + arg));
        self.family = node.map_or("", |it| it.spec.family);
        self.remote = parsed.leaf().has_style("remote");
        if parsed.any_subcommand {
            self.op.add(&effects::SHELL_UNKNOWN_ARGUMENT, "");
        }
        if let Some(flag) = parsed.unrecognised.first() {
            self.op.add(&effects::OPTION_UNRECOGNISED, flag);
        }
        if parsed.asks_help {
            self.op.add(&effects::READ, "");
            return self.apply_roles(&parsed, "");
        }
        let (operands, prints) = self.apply_conditions(&parsed);
        let (first_path, handler) = (self.op.paths.len(), parsed.leaf().handler);
        self.apply_roles(
            &parsed,
            if handler.is_some() && operands.is_empty() { "text*" } else { operands },
        );
        if let Some(prints) = prints {
            self.stdout = self.printed(prints, first_path);
        }
        if let Some(handler) = handler {
            handlers::handle(handler, self, &parsed);
        }
        if handler.is_none() && !self.dry && self.op.has(Class::Runner) {
            self.unlisted_outputs(&parsed, args);
        }
        self.read_stdin(parsed.leaf().stdin);
        let table_says = |class| {
            self.op.effects.iter().any(|it| it.cause == Cause::Command && it.class() == class)
        };
        if table_says(Class::Unknown)
            && parsed.leaf().operands.is_empty()
            && handler.is_none()
            && !self.dry
        {
            self.guess(&parsed.operands);
        }
        self.apply_folder();
        self.analysis.disk.built |= self.op.has(Class::Runner);
    }

    /// Adds the effects that the table gives, and returns the operands' roles and the output.
    fn apply_conditions<'s>(&mut self, parsed: &Parsed<'s>) -> (&'s str, Option<Prints>) {
        let is = parsed
            .levels
            .iter()
            .rev()
            .map(|level| level.is)
            .find(|is| !is.is_empty())
            .unwrap_or_default();
        let mut found: Vec<(&'static Definition, Cause)> =
            is.iter().map(|it| (*it, Cause::Command)).collect();
        let (mut operands, mut prints, mut only) =
            (parsed.leaf().operands, parsed.leaf().prints, None);
        let certain = !parsed.any_flag && parsed.unrecognised.is_empty();
        for (level, when) in parsed
            .levels
            .iter()
            .enumerate()
            .flat_map(|(at, it)| it.when.iter().map(move |it| (at, it)))
        {
            let truth = condition::holds(when.condition, parsed, level);
            if truth == Truth::No {
                continue;
            }
            if truth == Truth::Conceivable {
                found.extend(when.is.first().map(|_| (&effects::OPTION_UNRESOLVED, Cause::Detail)));
            } else if truth == Truth::Possible && when.is.iter().any(|it| it.class.is_floor()) {
                found.push((&effects::SHELL_UNKNOWN_ARGUMENT, Cause::Detail));
            } else {
                found.extend(when.is.iter().map(|it| (*it, Cause::Flags)));
            }
            if truth >= Truth::Seen && when.only.is_empty() {
                operands = when.operands.unwrap_or(operands);
            }
            if truth == Truth::Sure && certain && !when.only.is_empty() {
                (only, operands) = (Some(when.only), when.operands.unwrap_or(operands));
            }
            prints = when
                .prints
                .map(|it| if truth == Truth::Sure { it } else { Prints::Unknown })
                .or(prints);
        }
        if let Some(only) = only {
            self.dry = true;
            found.retain(|(it, cause)| {
                *cause == Cause::Flags
                    && matches!(it.class, Class::Secret | Class::Opaque | Class::Unknown)
            });
            found.extend(only.iter().map(|it| (*it, Cause::Command)));
        }
        if parsed.any_flag && !parsed.is_open() {
            found.push((&effects::OPTION_UNRESOLVED, Cause::Detail));
        }
        self.op
            .effects
            .extend(found.into_iter().map(|(it, cause)| Effect { cause, ..Effect::new(it, "") }));
        (operands, if certain { prints } else { None })
    }

    fn printed(&self, prints: Prints, first_path: usize) -> Stream {
        let paths = &self.op.paths[first_path..];
        let scope = match prints {
            Prints::Nothing => return Stream::Empty,
            Prints::Token => return Stream::Text(Arg::doubtful(Doubt::Token)),
            Prints::Same if paths.is_empty() => return self.stdin.filtered(),
            Prints::Same | Prints::Unknown => return Stream::Unknown,
            Prints::Listing => self.searched.unwrap_or_default(),
            Prints::Tracked => Scope::Tracked,
        };
        // A search prints whole paths. Other names are resolved against this folder.
        let cwd = self.state.cwd.as_deref();
        if self.searched.is_some() && !paths.is_empty() {
            let roots = paths.iter().map(|it| it.place.real.clone()).collect();
            let names = self.includes.clone();
            return Stream::paths(Selection {
                scope,
                names,
                narrowed: true,
                skips_git: true,
                ..Selection::below(roots, cwd)
            });
        }
        let outside =
            paths.iter().filter(|it| cwd.is_none_or(|cwd| !path::within(&it.place.real, cwd)));
        let roots = outside.map(|it| it.place.real.clone()).chain([".".into()]).collect();
        Stream::paths(Selection {
            scope,
            narrowed: true,
            skips_git: true,
            ..Selection::below(roots, cwd)
        })
    }

    /// A command that changes "its" project changes whichever folder it runs in.
    fn apply_folder(&mut self) {
        let local = |it: &Effect| {
            it.cause != Cause::Detail && matches!(it.class(), Class::Change | Class::Runner)
        };
        if !self.op.effects.iter().any(local) || self.analysis.disk.remote {
            return;
        }
        match self.analysis.disk.locate(".", self.state.cwd.as_deref(), true) {
            Some(place) if place.zone == Zone::Workspace => {}
            Some(place) if place.zone == Zone::Scratch && !self.op.has(Class::Runner) => {}
            Some(place) if place.zone == Zone::Scratch => {
                self.op.add(&effects::SCRIPT_RUN, place.real)
            }
            Some(place) => self.analysis.disk.touch_place(self.op, place, Use::Edit),
            None => self.op.add(&effects::FILE_UNRESOLVED_TARGET, ""),
        }
    }

    pub fn touch(&mut self, arg: &Arg, how: Use) {
        if !arg.is("-") || how > Use::Write {
            self.analysis.disk.touch(self.op, arg, how, self.state.cwd.as_deref());
        }
    }

    /// Changes folder, and says whether that cannot fail. The shell's own `cd` is `logical`: its
    /// `..` undoes the last name, even where that is a link.
    pub fn enter(&mut self, target: &Arg, logical: bool) -> bool {
        let (disk, cwd) = (&self.analysis.disk, self.state.cwd.as_deref());
        let place = target.literal().and_then(|text| disk.locate(text, cwd, true));
        let place = if logical {
            place.and_then(|place| disk.locate(&place.absolute, None, true))
        } else {
            place
        };
        let Some(place) = place else {
            self.op.add(&effects::FILE_UNRESOLVED_SOURCE, "");
            self.state.cwd = None;
            return false;
        };
        let certain = disk.is_certain_folder(&place);
        self.state.cwd = Some(if logical { &place.absolute } else { &place.real }.as_str().into());
        self.analysis.disk.touch_place(self.op, place, Use::Stat);
        certain
    }

    /// A `NAME=value` word that only became one by expansion.
    pub fn assign(&mut self, word: &Arg) {
        match word.text.split_once('=').filter(|(name, _)| !name.contains(crate::shell::HOLE)) {
            Some((name, value)) => {
                self.set_variable(&Arg::known(name.trim_end_matches('+')), word.part(value))
            }
            None => self.set_variable(word, Arg::unknown()),
        }
    }

    pub fn set_variable(&mut self, name: &Arg, value: Arg) {
        crate::shell::variables::check_subscript(name, self.op);
        let Some(name) = name.literal() else {
            self.op.add(&effects::SHELL_HIJACK, "a variable that cannot be resolved");
            return self.state.forget_variables();
        };
        let (name, element) = name.split_once('[').map_or((name, false), |(name, _)| (name, true));
        self.analysis.check_variable(name, &value, self.op, &self.state);
        self.state.set(name, [if element { Arg::unknown() } else { value }]);
    }

    /// Lets a builtin's changes outlive it.
    pub fn keep_state(&mut self) {
        self.outcome = Some(Outcome::either(self.state.clone(), Stream::Empty));
    }
}
