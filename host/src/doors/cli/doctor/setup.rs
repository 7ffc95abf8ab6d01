//! toolgate's own side: the state folder, config, trust and the judge.

use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use super::{Doctor, request};
use crate::base::places::create_private_dir;
use crate::base::verdict::Origin;
use crate::capabilities::facts::workspace_of;
use crate::doors::agents::Agent;
use crate::doors::agents::install::Problem;
use crate::gate::Inquiry;
use crate::stores::cohorts::Store;
use crate::stores::config::{self, Global, Judge, JudgeMode, Loader, Scope, trust};

/// A program that no table knows, as most of what a judge hears is.
const FOR_THE_JUDGE: &str = "examplectl status";

impl Doctor<'_> {
    pub(super) fn state(&mut self) {
        let state = &self.places.state;
        let folders = [state.clone(), state.join("audit"), state.join("code")];
        let made = folders.iter().filter(|folder| *folder == state || folder.exists());
        match made.filter_map(|folder| unfit(folder)).next() {
            Some(problem) => self.report.problem("state", problem),
            None => {
                self.report.ok("state", format_args!("{} is private and writable", state.display()))
            }
        }
    }

    pub(super) async fn config(&mut self, clients: &[Option<Agent>]) {
        let (loader, mut is_sound) = (Loader::new(self.places.clone()), true);
        for client in clients {
            // A decision also loads the custom rulesets.
            let rules =
                self.gate.examine(request(*client, "pwd", &self.cwd), Inquiry::Dry).await.rules;
            let loaded = match loader.load(&self.scope(*client)) {
                Ok(loaded) if rules.origin != Origin::Fault => loaded,
                _ => {
                    let fix = "correct that; until then, calls are denied";
                    self.report.problem("config", Problem::grave(rules.reason, fix));
                    is_sound = false;
                    continue;
                }
            };
            let lints = config::lint(loaded.with_untrusted.as_ref().unwrap_or(&loaded.trusted));
            for lint in &lints {
                let cause = format!(
                    "{}: {} \"{}\" has no effect",
                    lint.location, lint.surface, lint.pattern
                );
                self.report.problem("config", Problem::minor(cause, &lint.problem));
            }
            // Trust has a check of its own.
            let is_news = |warning: &&String| {
                !warning.contains("run `toolgate trust`")
                    && !lints.iter().any(|lint| warning.contains(&lint.problem))
            };
            for warning in loaded.warnings.iter().filter(is_news) {
                self.report.problem("config", Problem::minor(warning, "edit that file"));
            }
        }
        let file = self.places.config_file.display();
        match (is_sound, self.places.config_file.exists()) {
            (true, true) => self.report.ok("config", format_args!("{file} loads")),
            (true, false) => {
                self.report.ok("config", format_args!("there is no {file}, and none is needed"))
            }
            (false, _) => {}
        }
    }

    pub(super) fn trust(&mut self) {
        match trust::pending(self.places, &self.scope(None)) {
            Ok(pending) if pending.files.is_empty() => {
                self.report.skip("trust", format_args!("{} has no config", pending.root.display()));
            }
            Ok(pending) if pending.already_trusted => {
                self.report.ok(
                    "trust",
                    format_args!("the config of {} is trusted", pending.root.display()),
                );
            }
            Ok(pending) => {
                let root = pending.root.display();
                let cause = format!(
                    "the config of {root} is not trusted as it stands, so it can only tighten"
                );
                self.report
                    .problem("trust", Problem::minor(cause, "read it, then run `toolgate trust`"));
            }
            Err(error) => {
                self.report.problem(
                    "trust",
                    Problem::minor(error, "correct that, then run `toolgate trust`"),
                );
            }
        }
    }

    /// Checks each distinct judge once.
    pub(super) async fn judges(&mut self, clients: &[Option<Agent>]) {
        let (loader, mut seen) = (Loader::new(self.places.clone()), Vec::new());
        let mut is_off = false;
        for client in clients {
            let Ok(loaded) = loader.load(&self.scope(*client)) else { continue };
            let judge = (loaded.trusted.judge().clone(), loaded.trusted.triage().cloned());
            if judge.0.mode == JudgeMode::Off {
                is_off = true;
            } else if !seen.contains(&judge) {
                self.judge(*client, &judge.0).await;
                seen.push(judge);
            }
        }
        if is_off && seen.is_empty() {
            self.report.skip("judge", "off");
        }
    }

    async fn judge(&mut self, client: Option<Agent>, judge: &Judge) {
        let is_unset = |name: &&str| std::env::var_os(name).is_none_or(|key| key.is_empty());
        if let Some(name) = judge.key_variable().filter(is_unset) {
            let fix = format!("export {name}, here and where the agent starts");
            let cause = format!("the judge's key variable {name} is not set");
            return self.report.problem("judge", Problem::grave(cause, fix));
        }
        let found =
            self.gate.examine(request(client, FOR_THE_JUDGE, &self.cwd), Inquiry::Call).await;
        let (heard, candidate) = match (found.judgement, found.candidate) {
            (Some(heard), Some(candidate)) if heard.verdict.is_some() => (heard, candidate),
            (heard, _) => {
                let cause = heard.map(|it| it.reason).or(found.problem).unwrap_or_default();
                let cause = format!("the judge gave no verdict: {cause}");
                let fix = "check the config's `judge`; `toolgate probe call` shows the exchange";
                return self.report.problem("judge", Problem::grave(cause, fix));
            }
        };
        let is_shadow = judge.mode == JudgeMode::Shadow;
        let mode = if is_shadow { "shadow" } else { "enforce" };
        let served = heard.model.unwrap_or_default();
        self.report.ok("judge", format_args!("{mode}: {served} answered in {} ms", heard.millis));

        let qualify = "run `toolgate cohort run`";
        let cause = match Store::new(self.places).passed(&candidate.identity) {
            Ok(Some(versions)) if versions.contains(&served) => {
                return self.report.ok("judge", "it has passed a cohort");
            }
            Err(error) => format!("its cohorts cannot be read: {error:#}"),
            Ok(_) if is_shadow => return self.report.skip("judge", "it has passed no cohort yet"),
            Ok(_) if judge.allow_unproven => "it enforces without a passed cohort".into(),
            Ok(Some(_)) => format!("its cohort never saw {served}, so its answers do not count"),
            Ok(None) => "it has passed no cohort, so `enforce` acts as `shadow`".into(),
        };
        self.report.problem("judge", Problem::minor(cause, qualify));
    }

    pub(super) fn scope(&self, client: Option<Agent>) -> Scope {
        let request = request(client, "", &self.cwd);
        Scope {
            workspace: workspace_of(&self.cwd, self.places.user_home.as_deref()),
            cwd: request.cwd,
            client: request.client,
            agent_name: None,
            read_pi_files: request.read_pi_files,
            global: Global::Default,
        }
    }
}

/// Why a folder cannot hold the log, approvals or machine code.
fn unfit(folder: &Path) -> Option<Problem> {
    let name = folder.to_string_lossy();
    let quoted = shlex::try_quote(&name).unwrap_or_default();
    let unwritable = |error: io::Error| {
        let fix = "make it a folder that you can write, with room on its disk, or choose another with --state";
        Some(Problem::grave(format_args!("cannot write in {name}: {error}"), fix))
    };
    match create_private_dir(folder).and_then(|()| folder.metadata()) {
        Err(error) => unwritable(error),
        Ok(found) if found.uid() != rustix::process::geteuid().as_raw() => Some(Problem::grave(
            format_args!("{name} belongs to another user"),
            format_args!("run `sudo chown -R \"$USER\" {quoted}`"),
        )),
        Ok(found) if found.mode() & 0o077 != 0 => Some(Problem::grave(
            format_args!("{name} is open to other users"),
            format_args!("run `chmod 700 {quoted}`"),
        )),
        // A full disk still has room for an empty file.
        Ok(_) => (tempfile::tempfile_in(folder))
            .and_then(|mut file| io::Write::write_all(&mut file, b"\n"))
            .err()
            .and_then(unwritable),
    }
}
