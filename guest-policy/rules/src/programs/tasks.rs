//! Tasks, which count as runners by their names, and the package scripts behind them.

use super::Run;
use crate::effect::{Cause, Effect, effects};
use crate::files::Zone;
use crate::path;
use crate::shell::Arg;
use crate::tables::{self, lists};
use serde_json::Value;

/// Whether a task's name says that it builds, tests, lints or formats, and nothing riskier.
fn is_routine(name: &str) -> bool {
    let mut spaced = String::new();
    for c in name.chars() {
        if c.is_ascii_uppercase() && spaced.ends_with(|c: char| c.is_ascii_lowercase()) {
            spaced.push(' ');
        }
        spaced.push(c);
    }
    let spaced = spaced.to_lowercase();
    let words: Vec<_> =
        spaced.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty()).collect();
    // In `build:prod` and `assembleRelease` the last word only names a flavour.
    let flavoured = words.first().is_some_and(|word| lists::BUILD_TASKS.contains(word));
    let risky = |word: &&str| {
        lists::RISKY_TASKS.matches(word) || !flavoured && lists::FLAVOURS.contains(word)
    };
    words
        .iter()
        .any(|word| lists::ROUTINE_TASKS.contains(word) || lists::BUILD_TASKS.contains(word))
        && !words.iter().any(risky)
}

impl Run<'_, '_> {
    pub(super) fn task(&mut self, name: &Arg) {
        match name.literal() {
            Some(text) if text.split_once('=').is_some_and(|it| crate::syntax::is_name(it.0)) => {
                self.assign(name)
            }
            Some(name) if is_routine(name) => {
                self.op
                    .effects
                    .push(Effect { cause: Cause::Flags, ..Effect::new(&effects::RUNNER, name) });
            }
            Some(name) if lists::PUBLISHING_TASKS.matches(&name.to_lowercase()) => {
                self.op.add(&effects::PACKAGE_PUBLISH, name)
            }
            Some(name) if lists::DROPPING_TASKS.matches(&name.to_lowercase()) => {
                self.op.add(&effects::DATABASE_DROP, name)
            }
            Some(name) if lists::INSTALLING_TASKS.matches(&name.to_lowercase()) => {
                self.op.add(&effects::PACKAGE_GLOBAL, name)
            }
            Some("env") if self.op.name.starts_with("npm") => {
                self.op.add(&effects::SECRET_ENVIRONMENT, "")
            }
            Some(name) => self.op.add(&effects::TASK_RUN, name),
            None => self.op.add(&effects::SHELL_UNKNOWN_PROGRAM, ""),
        }
    }

    /// `npm run NAME`, and `yarn NAME`, which runs an installed program if no script has the name.
    pub(super) fn package_task(&mut self, name: &Arg, args: &[Arg]) {
        let is_script =
            self.manifest().is_some_and(|(_, scripts)| scripts.get(&name.text).is_some());
        let is_program = tables::program(&name.text).is_some() && !is_routine(&name.text);
        if !is_script && is_program && !self.op.name.starts_with("npm") {
            return self.package(name, args);
        }
        // npm takes its own options from anywhere before `--`.
        let own = args.iter().take_while(|it| self.op.name.starts_with("npm") && !it.is("--"));
        if let Some(option) = own.into_iter().find(|it| lists::NPM_STEERING.matches(&it.text)) {
            self.op.add(&effects::SHELL_HIJACK, &option.text);
        }
        self.task(name);
        self.package_script(&name.text, args);
        let writes = args.iter().any(|it| lists::WRITING_OPTIONS.matches(&it.text));
        for arg in args {
            self.apply(tables::roles::Role::Mention, arg);
            let path = arg.part(arg.text.rsplit('=').next().unwrap_or_default());
            if writes && path.doubt.is_none() && path::looks_like_path(&path.text) {
                self.touch(&path, crate::files::Use::Edit);
            }
        }
    }

    pub(super) fn package_script(&mut self, name: &str, args: &[Arg]) {
        // The first `--` only ends the package manager's own options.
        let args = &args.splitn(2, |it| it.is("--")).collect::<Vec<_>>().concat()[..];
        let Some((folder, scripts)) = self.manifest() else { return self.passed_outputs(args) };
        for (name, args) in
            [(format!("pre{name}"), &[][..]), (name.into(), args), (format!("post{name}"), &[])]
        {
            if let Some(script) = scripts.get(&name).and_then(Value::as_str) {
                let mut state = self.state.clone();
                state.cwd = Some(folder.as_str().into());
                state.set("@", args);
                self.read_script(
                    &format!("the script {name} of package.json"),
                    &format!("{script} \"$@\""),
                    state,
                );
            }
        }
        // The script may end in a program that no table has, or belong to another package.
        let cwd = self.state.cwd.replace(folder.as_str().into());
        self.passed_outputs(args);
        self.state.cwd = cwd;
    }

    /// The folder and the scripts of the nearest `package.json`.
    fn manifest(&mut self) -> Option<(String, Value)> {
        let (folder, text) = self.nearest(&["package.json"], true)?;
        // Bun takes comments and trailing commas.
        let text = text.trim_start_matches('\u{feff}');
        let mut manifest: Value =
            jsonc_parser::parse_to_serde_value(text, &Default::default()).ok()?;
        Some((folder, manifest.get_mut("scripts")?.take()))
    }

    /// The folder and text of the first of these files, here or with `upwards` in a folder above.
    pub(super) fn nearest(&mut self, names: &[&str], upwards: bool) -> Option<(String, String)> {
        let (disk, mut folder) = (&self.analysis.disk, self.state.cwd.as_deref()?);
        loop {
            for name in names {
                let place = disk
                    .locate(name, Some(folder), true)
                    .filter(|it| it.zone == Zone::Workspace)?;
                let Some(texts) = disk.texts(&place, true) else {
                    self.op.add(&effects::SHELL_PIPED_CODE, "");
                    return None;
                };
                if disk.is_written(&place) {
                    self.op.add(
                        &effects::SCRIPT_RUN,
                        format!("a task of {name}, which this call changes"),
                    );
                }
                if let Some(text) = texts.into_iter().next() {
                    return Some((path::parent(&place.absolute).into(), text));
                }
            }
            if !upwards || folder == "/" {
                return None;
            }
            folder = path::parent(folder);
        }
    }
}
