//! A pipe, a device, a loop of links or a folder, where a file should be.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::Path;

use rustix::fs::{CWD, Mode, mkfifoat};
use serde_json::json;

use super::{Trial, Want, assert_fails, files, finish, stops, told};
use crate::jobs::support::Site;
use crate::support::mock::Mock;
use crate::support::{DELEGABLE, FLOOR, Scratch, text};

#[derive(Debug, Clone, Copy)]
pub enum Odd {
    Pipe,
    Device,
    Loop,
    Folder,
}

impl Odd {
    pub const ALL: [Self; 4] = [Self::Pipe, Self::Device, Self::Loop, Self::Folder];

    pub fn put(self, path: &Path) {
        let _ = fs::remove_file(path).or_else(|_| fs::remove_dir_all(path));
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        match self {
            Self::Pipe => mkfifoat(CWD, path, Mode::RUSR | Mode::WUSR).unwrap(),
            Self::Device => symlink("/dev/zero", path).unwrap(),
            Self::Loop => symlink(path, path).unwrap(),
            Self::Folder => fs::create_dir(path).unwrap(),
        }
    }
}

/// Runs `test` with each odd thing at `path`, and then puts back what was there.
fn with_each(path: &Path, mut test: impl FnMut(Odd)) {
    let aside = path.with_added_extension("aside");
    let existed = fs::rename(path, &aside).is_ok();
    for odd in Odd::ALL {
        odd.put(path);
        test(odd);
    }
    fs::remove_dir_all(path).unwrap();
    if existed {
        fs::rename(aside, path).unwrap();
    }
}

#[test]
fn in_the_workspace_none_is_waited_for_or_lets_an_only_copy_go() {
    let site = Site::new();
    site.write("project/notes.txt", "the only copy");
    let trial = Trial(&site, Want::Nothing);
    for (file, reading) in [
        (".git/index", "rm README.md"),
        (".git/HEAD", "git commit -m x"),
        (".git/config", "git push"),
        (".git/commondir", "rm README.md"),
        (".git/info/exclude", "git clean -fdX"),
        (".gitignore", "git clean -fdX"),
        ("package.json", "npm test"),
        ("Makefile", "make test"),
        ("run.sh", "sh run.sh"),
        ("src/main.txt", "grep -r password . src/*; rm -r src"),
    ] {
        with_each(&site.project.join(file), |odd| {
            let told = trial.hook("claude", &format!("{reading}; rm notes.txt"));
            assert_eq!(told.answer, "ask", "{odd:?} at {file}: {told:?}");
        });
    }
}

#[test]
fn in_place_of_config_each_denies_and_is_named() {
    let scratch = Scratch::new();
    let trial = Trial(&scratch, Want::Nothing);
    scratch.project_config(&json!({}));
    scratch.trust("y");
    let trust = files(&scratch.places().state.join("trust")).pop_first().unwrap().0;
    let pi = ".pi/agent/extensions/pi-permission-system/config.json";
    let configs = ["toolgate/config.json", "project/.toolgate/config.json", pi];
    for file in configs.map(|it| scratch.home.join(it)).into_iter().chain([trust]) {
        with_each(&file, |odd| {
            let told = trial.hook("pi", "ls");
            assert!(
                stops(&told) && told.reason.contains(file.to_str().unwrap()),
                "{odd:?}: {told:?}"
            );
        });
    }
}

#[test]
fn in_place_of_an_agents_files_none_is_waited_for() {
    let (scratch, mock) = (Scratch::new(), Mock::always_allows());
    scratch.config(&mock.config());
    let (trial, transcript) = (Trial(&scratch, Want::Nothing), scratch.home.join("session.jsonl"));
    let mut payload = scratch.shell_payload("claude", DELEGABLE);
    payload["transcript_path"] = json!(transcript);
    with_each(&transcript, |_| {
        let output = finish(&mut trial.command(&["hook", "claude"]), &payload.to_string());
        assert_eq!(told(&output).answer, "allow");
    });
    with_each(&scratch.home.join(".claude/settings.json"), |_| {
        for verb in ["install", "uninstall", "import"] {
            assert_fails(&trial.run(&[verb, "claude"]), "settings.json");
        }
    });
}

#[test]
fn in_place_of_the_log_each_is_a_warning_and_an_error_to_read() {
    let scratch = Scratch::new();
    let (trial, log) = (Trial(&scratch, Want::Nothing), scratch.log_file());
    scratch.check("ls");
    let assert_refused = || {
        let output = trial.run(&["check", "ls"]);
        assert!(output.status.success(), "{output:?}");
        assert!(text(&output.stderr).contains("cannot write the audit log"), "{output:?}");
        for verb in ["log", "replay", "suggest"] {
            assert_fails(&trial.run(&[verb]), "cannot read the audit log");
        }
    };
    with_each(&log, |_| assert_refused());
    let snapshot = files(&log.with_file_name("configs")).pop_first().unwrap().0;
    with_each(&snapshot, |_| assert_fails(&trial.run(&["replay"]), "snapshot"));
    assert_eq!(scratch.records().len(), 1);
    Odd::Pipe.put(log.parent().unwrap());
    assert_refused();
}

#[test]
fn in_place_of_a_grant_or_a_cohort_none_is_waited_for_or_allows() {
    let (scratch, mock) = (Scratch::new(), Mock::always_allows());
    let trial = Trial(&scratch, Want::Nothing);
    let stored = |folder| files(&scratch.places().state.join(folder)).into_keys();
    let id = scratch.hook_shell("codex", FLOOR).id().to_owned();
    let ask = Vec::from_iter(stored("asks"));
    with_each(&ask[0], |_| assert_fails(&trial.confirm(&["approve", &id]), "cannot read"));
    scratch.approve(&id);
    for file in stored("approvals").chain(ask) {
        with_each(&file, |odd| {
            assert_eq!(trial.hook("codex", FLOOR).answer, "deny", "{odd:?} at {file:?}");
        });
        // The approval is back, and this spends it.
        scratch.hook_shell("codex", FLOOR);
    }

    scratch.config(&json!({ "judge": { "mode": "shadow", "baseUrl": mock.url, "model": "mock" } }));
    assert!(scratch.run(&["cohort", "declare", "--live", "--rows", "60"]).status.success());
    for file in stored("cohorts") {
        with_each(&file, |_| assert_fails(&trial.run(&["cohort", "report"]), "cannot be verified"));
    }
}
