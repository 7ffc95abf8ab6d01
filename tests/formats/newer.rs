//! What a later release has stored is refused by name, and stays as it is.

use std::fs;
use std::path::PathBuf;

use serde_json::{Value, json};
use sha2::{Digest, Sha256};
use sqlx::{Connection, SqliteConnection};

use super::{lines, payload, printed, read, relocate, restore, restore_trust, revive};
use crate::service::support::RUNTIME;
use crate::support::mock::Mock;
use crate::support::{DELEGABLE, Scratch, assert_mentions, text};

const REFUSAL: &str = "version 2 needs a newer toolgate";

/// Gives the files a later version and a key of that version's, and checks that `uses` leaves them so.
fn as_newer(files: &[PathBuf], uses: impl FnOnce()) {
    let bump = |file| {
        let newer = r#""novelty":true,"version":2"#;
        read(file).replace(r#""version":1"#, newer).replace(r#""version": 1"#, newer)
    };
    let newer = Vec::from_iter(files.iter().map(bump));
    files.iter().zip(&newer).for_each(|(file, text)| fs::write(file, text).unwrap());
    uses();
    assert_eq!(Vec::from_iter(files.iter().map(read)), newer);
}

/// On a terminal, where the answer to any question is yes.
#[track_caller]
fn assert_refuses(scratch: &Scratch, args: &[&str], cause: &str) {
    let output = scratch.run_on_terminal(args, "y");
    let said = [text(&output.stdout), text(&output.stderr)].concat();
    assert!(!output.status.success() && said.contains(cause), "{output:?}");
}

#[test]
fn config_settings_and_cases() {
    let scratch = Scratch::new();
    as_newer(&restore(&scratch, "policy"), || {
        assert_refuses(&scratch, &["policy", "test", "../policy"], "upgrade");
    });
    as_newer(&restore(&scratch, "service.json"), || {
        let serve = ["serve", "--settings", "../service.json", "--listen", "127.0.0.1:0"];
        assert_refuses(&scratch, &serve, REFUSAL);
    });
    restore(&scratch, ".claude");
    as_newer(&restore(&scratch, "toolgate/config.json"), || {
        assert_refuses(&scratch, &["check", "ls"], REFUSAL);
        assert_refuses(&scratch, &["import", "claude", "--write"], REFUSAL);
    });
}

#[test]
fn trust() {
    let scratch = Scratch::new();
    as_newer(&[restore_trust(&scratch)], || {
        assert_refuses(&scratch, &["check", "projectctl up"], REFUSAL);
        assert_refuses(&scratch, &["trust"], REFUSAL);
    });
}

#[test]
fn records_and_their_configs() {
    let scratch = Scratch::new();
    restore(&scratch, "toolgate/state/audit");
    let log = read(scratch.log_file());
    let mut record = lines(&log).remove(0);
    let snapshot =
        |digest: &Value| format!("toolgate/state/audit/configs/{}.json", digest.as_str().unwrap());
    let old = read(scratch.home.join(snapshot(&record["configs"][0])));
    let newer = old.replacen(r#""version":1"#, r#""version":2"#, 1);
    record["configs"][0] = hex::encode(Sha256::digest(&newer)).into();
    scratch.write(&snapshot(&record["configs"][0]), newer);
    fs::write(scratch.log_file(), format!("{record}\n")).unwrap();
    assert_refuses(&scratch, &["replay"], "version 2");

    as_newer(&[scratch.log_file()], || {
        assert_mentions(&text(&scratch.run(&["log"]).stderr).into(), &[REFUSAL]);
        assert_refuses(&scratch, &["replay"], REFUSAL);
    });
    let before = read(scratch.log_file());
    scratch.check("ls");
    assert!(read(scratch.log_file()).starts_with(&before));
}

#[test]
fn approvals_grants_and_the_count_of_denials() {
    let (scratch, mock) = (Scratch::new(), Mock::always_allows());
    let assert_stopped = |agent, command| {
        let input = payload(&scratch, agent, command).to_string();
        let output = scratch.run_with_input(&["hook", agent], input);
        assert_mentions(&[text(&output.stdout), text(&output.stderr)].concat().into(), &[REFUSAL]);
        assert_ne!(scratch.records().pop().unwrap()["decision"], "allow");
    };
    scratch.config(&json!({ "permission": { "bash": { "acmectl deploy": "ask" } } }));
    as_newer(&revive(&scratch, "toolgate/state/approvals"), || {
        assert_stopped("codex", "acmectl deploy")
    });
    let asks = revive(&scratch, "toolgate/state/asks");
    as_newer(&asks, || {
        assert_refuses(
            &scratch,
            &["approve", asks[0].file_name().unwrap().to_str().unwrap()],
            REFUSAL,
        );
        assert_stopped("codex", "git push --force");
    });
    let sessions = "toolgate/state/sessions";
    as_newer(&revive(&scratch, sessions), || assert_stopped("pi", "git push origin main"));

    revive(&scratch, sessions);
    scratch.config(&mock.config());
    as_newer(&restore(&scratch, "toolgate/state/breaker"), || assert_stopped("codex", DELEGABLE));
}

#[test]
fn cohorts_and_jobs() {
    let scratch = Scratch::new();
    let id = lines(&printed("cohorts"))[0]["id"].take();
    as_newer(&restore(&scratch, "toolgate/state/cohorts"), || {
        assert_refuses(&scratch, &["cohort", "report", id.as_str().unwrap()], REFUSAL);
    });
    let id = lines(&printed("job"))[0]["job"].take();
    as_newer(&relocate(&scratch, "toolgate/state/jobs"), || {
        for action in ["status", "cleanup"] {
            assert_refuses(&scratch, &["job", action, id.as_str().unwrap()], REFUSAL);
        }
    });
}

#[test]
fn the_database() {
    let scratch = Scratch::new();
    let file = restore(&scratch, "toolgate/state/service.db").remove(0);
    RUNTIME.block_on(async {
        let mut database = SqliteConnection::connect(file.to_str().unwrap()).await.unwrap();
        let later = "INSERT INTO _sqlx_migrations (version, description, success, checksum, execution_time) \
                     VALUES (1000, '', TRUE, x'00', 0)";
        sqlx::raw_sql(later).execute(&mut database).await.unwrap();
        database.close().await.unwrap();
    });
    let before = fs::read(&file).unwrap();
    assert_refuses(&scratch, &["tenant", "create", "other"], "newer toolgate");
    assert_refuses(&scratch, &["serve", "--listen", "127.0.0.1:0"], "newer toolgate");
    assert!(fs::read(&file).unwrap() == before);
}
