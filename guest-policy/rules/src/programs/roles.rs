//! What each role makes of its words.

use super::{Run, code, git, patch, sql};
use crate::effect::{Class, effects};
use crate::files::{Scope, Selection, Use, Zone, is_credential_word};
use crate::shell::{Arg, Doubt, HOLE, Stream, variables};
use crate::tables::options::Parsed;
use crate::tables::roles::{self, Role};
use std::collections::VecDeque;
use toolgate_policy::{Access, Kind};

impl Run<'_, '_> {
    pub(super) fn apply_roles(&mut self, parsed: &Parsed, grammar: &str) {
        let values = parsed.flags.iter().filter_map(|flag| match flag.declaration.role() {
            role @ Role::Rest(_) => Some((role, parsed.rest.clone())),
            role => Some((role, vec![flag.value.clone()?])),
        });
        let operands = roles::assign(grammar, &parsed.operands, parsed.dashes).into_iter();
        let dry = |role| match role {
            Role::File(how) if self.dry && how.access() != Access::Read => Role::File(Use::Stat),
            Role::Patch if self.dry => Role::File(Use::Measure),
            role => role,
        };
        let mut all: Vec<_> =
            values.chain(operands.map(|(role, args)| (dry(role), args))).collect();
        if !self.op.only_reads() {
            all.push((Role::Mention, parsed.unlisted.clone()));
        }
        all.sort_by_key(|(role, _)| role.order());
        for (role, args) in all {
            // An inverted search shows whatever its pattern does not name.
            if matches!(role, Role::Search(_) | Role::SearchLinks) && parsed.has("-v") {
                self.patterns.push(Arg::unknown());
            }
            match role {
                Role::Rest(rest) if !args.is_empty() => self.rest(rest, &args),
                _ => args.iter().for_each(|arg| self.apply(role, arg)),
            }
        }
    }

    pub fn apply(&mut self, role: Role, arg: &Arg) {
        match role {
            Role::Text | Role::Rest(_) => {}
            Role::Chdir => drop(self.enter(arg, false)),
            Role::Pattern => self.patterns.push(arg.clone()),
            Role::Include => self.include(&arg.text),
            Role::Assignment => self.assign(arg),
            Role::Mention => self.analysis.disk.mention(self.op, arg, self.state.cwd.as_deref()),
            Role::File(how) => {
                self.touch(arg, how);
                if self.op.name == "git clone" {
                    self.analysis.disk.made_tree(arg, self.state.cwd.as_deref());
                } else if how == Use::Write && self.op.has(Class::Network) {
                    self.analysis.disk.filled(
                        arg,
                        &Stream::Unknown,
                        true,
                        self.state.cwd.as_deref(),
                    );
                }
            }
            Role::Search(scope) => self.search(arg, scope),
            Role::SearchLinks => {
                self.search(arg, Scope::All);
                self.follow_links(arg);
            }
            Role::Report => {
                if let Some((_, file)) =
                    arg.text.split_once(':').filter(|it| !it.0.starts_with("term"))
                {
                    self.touch(&arg.part(file), Use::Write);
                }
            }
            Role::Revision => git::revision(self, arg),
            Role::Data => {
                // `@file`, `name=@file;type=…`, `name@file` and `name=<file`.
                let name = arg.text.split(['@', '<']).next().unwrap_or_default();
                if !name.trim_end_matches('=').contains(['=', '{', '"', ' '])
                    && name.len() < arg.text.len()
                {
                    self.touch(
                        &arg.part(arg.text[name.len() + 1..].split(';').next().unwrap_or_default()),
                        Use::Read,
                    );
                }
            }
            Role::Url => {
                if let Some((scheme, file)) = arg.text.split_once(':')
                    && matches!(scheme.to_lowercase().as_str(), "file" | "fileb")
                {
                    self.touch(&arg.part(file.strip_prefix("//").unwrap_or(file)), Use::Read);
                }
            }
            Role::Mount => self.mount(arg),
            Role::Remote => git::remote(self, arg),
            Role::Variable if arg.doubt.is_some() => self.op.add(&effects::SECRET_ENVIRONMENT, ""),
            Role::Variable if variables::is_credential(&arg.text) => {
                self.op.add(&effects::SECRET_VARIABLE, &arg.text)
            }
            Role::Variable => {}
            Role::GitSetting => git::setting(self, arg),
            Role::Patch if arg.is("-") => {}
            Role::Patch => self.take_input(Role::Patch, &Stream::File(arg.clone())),
            Role::SqlFile if arg.is("-") => {}
            Role::SqlFile => self.take_input(Role::Sql, &Stream::File(arg.clone())),
            Role::Sql | Role::Code => self.take_input(role, &Stream::Text(arg.clone())),
            Role::Task => self.task(arg),
            Role::Shell => {
                self.fed = true;
                if !variables::is_harmless_command(arg) {
                    self.shell(arg);
                }
            }
            Role::Program if variables::is_harmless_command(arg) => {}
            // The program adds arguments of its own, usually the files that it works on.
            Role::Program => {
                let files = Selection {
                    narrowed: true,
                    skips_git: true,
                    ..Selection::below(vec![".".into()], self.state.cwd.as_deref())
                };
                self.command(
                    vec![arg.clone(), Arg::doubtful(Doubt::Paths(files.into()))],
                    Stream::Unknown,
                );
            }
        }
    }

    /// A program that runs what it reads takes standard input, unless an argument fed it.
    pub(super) fn read_stdin(&mut self, role: &str) {
        if let Some(role) =
            Role::named(role).filter(|role| *role != Role::Text && !self.fed && !self.dry)
        {
            self.take_input(role, &self.stdin.clone());
        }
    }

    pub(super) fn take_input(&mut self, role: Role, input: &Stream) {
        self.fed = true;
        let texts = match input {
            Stream::Empty if role == Role::Patch => return,
            Stream::Empty => return self.op.add(&effects::SHELL_INTERACTIVE, ""),
            Stream::Unknown if role == Role::Patch => {
                return self.op.add(&effects::FILE_UNKNOWN_PATCH, "");
            }
            Stream::Unknown => return self.op.add(&effects::SHELL_PIPED_CODE, ""),
            Stream::Text(text) if role == Role::Shell => {
                return self.shell_with(text, Stream::Unknown);
            }
            Stream::Text(text) => vec![variables::code_text(text, self.op)],
            Stream::File(file) if role == Role::Shell => {
                self.op.add(&effects::SCRIPT_RUN, &file.text);
                return self.shell_file(file, &[]);
            }
            Stream::File(file) if role == Role::Patch && self.holds_unknown(file) => {
                return self.op.add(&effects::FILE_UNKNOWN_PATCH, "");
            }
            Stream::File(file) => {
                let texts = self.texts(file, role != Role::Code);
                if role != Role::Patch {
                    self.op.add(&effects::SCRIPT_RUN, &file.text);
                } else if texts.is_empty() {
                    self.op.add(&effects::FILE_UNKNOWN_PATCH, "");
                }
                texts
            }
        };
        for text in texts {
            match role {
                Role::Sql => sql::scan(self, &text),
                Role::Patch => patch::apply(self, &text),
                _ => code::scan(self, &text),
            }
        }
    }

    /// `SOURCE:TARGET[:ro]` or `type=bind,source=…`. A source that is only a name is a volume.
    fn mount(&mut self, arg: &Arg) {
        let mut fields = arg.text.split([',', ':']);
        let keyed =
            fields.clone().find_map(|it| it.strip_prefix("source=").or(it.strip_prefix("src=")));
        let source =
            keyed.or(fields.clone().next().filter(|_| arg.text.contains(':'))).unwrap_or_default();
        if source.starts_with(['/', '.', '~', HOLE]) {
            let source = arg.part(&crate::path::expand_home(source, self.analysis.disk.home()));
            self.touch(&source, Use::Measure);
            if !fields.any(|it| matches!(it, "ro" | "readonly" | "readonly=true")) {
                self.touch(&source, Use::Edit);
            }
        }
    }

    /// A file name filter. One level of `{a,b}` is spelt out; an exclusion narrows nothing.
    fn include(&mut self, glob: &str) {
        let glob = glob.replace(HOLE, "*");
        // A choice may have folders of its own, as in `{.env,src/*.js}`.
        let name = |glob: &str| crate::glob::Glob::new(crate::path::name(glob)).widened();
        let last = crate::path::name(&glob);
        let group = (last.split_once('{').or(glob.rsplit_once('{')))
            .and_then(|(head, rest)| Some((head, rest.split_once('}')?)));
        match group {
            _ if glob.starts_with('!') => {}
            Some((head, (choices, tail))) => self
                .includes
                .extend(choices.split(',').map(|it| name(&format!("{head}{it}{tail}")))),
            None => self.includes.push(name(&glob)),
        }
    }

    /// Reads the targets of the links that lie in a folder, or one level below it.
    fn follow_links(&mut self, folder: &Arg) {
        const MAX_ENTRIES: usize = 500;
        let disk = &mut self.analysis.disk;
        let root =
            folder.literal().and_then(|text| disk.locate(text, self.state.cwd.as_deref(), true));
        let mut pending: VecDeque<_> = root.map(|root| (root, 0)).into_iter().collect();
        for _ in 0..MAX_ENTRIES {
            let Some((place, depth)) = pending.pop_front() else { return };
            if place.kind == Some(Kind::Link) {
                disk.touch(self.op, &Arg::known(place.real), Use::Measure, None);
            } else if place.is_folder() && depth < 2 && place.zone == Zone::Workspace {
                let names = disk.facts().children(&place.real).unwrap_or_default();
                let entries = names
                    .iter()
                    .take(MAX_ENTRIES - pending.len())
                    .filter_map(|it| disk.locate(it, Some(&place.real), false));
                pending.extend(entries.map(|it| (it, depth + 1)).collect::<Vec<_>>());
            }
        }
    }

    /// A recursive search shows a credential if it looks for one where one lies.
    fn search(&mut self, arg: &Arg, scope: Scope) {
        let place = arg
            .literal()
            .and_then(|text| self.analysis.disk.locate(text, self.state.cwd.as_deref(), true));
        let hunts = self.patterns.is_empty()
            || self.patterns.iter().any(|it| it.is_unknown() || is_credential_word(&it.text));
        // A filter such as `rg -g` also lets hidden and ignored files in.
        let scope =
            if scope == Scope::Visible && !self.includes.is_empty() { Scope::All } else { scope };
        self.searched = Some(scope);
        let selection = match (&arg.doubt, &place) {
            (Some(Doubt::Paths(selection)), _) => (**selection).clone(),
            (_, Some(place)) if place.kind != Some(Kind::File) && !arg.is("-") => Selection {
                names: self.includes.clone(),
                scope,
                ..Selection::below(vec![place.real.clone()], None)
            },
            _ => return self.touch(arg, Use::Measure),
        };
        self.touch(arg, Use::Measure);
        for root in &selection.roots {
            if let Some(root) = self.analysis.disk.locate(root, selection.base.as_deref(), true) {
                self.analysis.disk.expose(self.op, &selection, &root, hunts);
            }
        }
    }
}
