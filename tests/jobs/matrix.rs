//! One test for each row of the authority matrix, in its order.

use std::fs;
use std::path::Path;

use serde_json::{Value, json};

use super::client::{Bystander, Client, Protocol, Telltale, made, on, start, with, yes};
use super::support::{KEY, Site, answer, id, pinned, processes_in};
use crate::support::assert_mentions;

fn path(value: &Value) -> &Path {
    Path::new(value.as_str().unwrap())
}

#[test]
fn row_a_missing_action_is_doctor() {
    let site = Site::new();
    let client = Client::of(&site);
    let doctor = client.admitted(&json!({ "action": "doctor" }), "allowed");
    for arguments in [json!({}), json!({ "action": null, "task": null })] {
        assert_eq!(client.admitted(&arguments, "allowed"), doctor);
    }
    client.refused(&json!({ "task": "say hello" }), "guarded");
    assert_eq!(made(&site), 0);
}

#[test]
fn row_doctor_is_a_read_only_candidate_check() {
    let site = Site::new();
    let grok = Telltale::new(&site);
    let client = grok.on_path(&site);
    site.config(&json!({}));
    let found = client.admitted(&json!({ "action": "doctor" }), "allowed");
    assert_eq!((&found["ready"], &found["executable"]), (&json!(false), &json!("unset")));
    assert_eq!(found["candidates"][0], with(pinned(&grok.path), "script", true));

    site.configure(|it| it["jobs"]["executable"] = pinned(&grok.path));
    assert_eq!(client.admitted(&json!({ "action": "doctor" }), "allowed")["ready"], true);
    assert!(!grok.has_run() && !site.places().state.join("jobs").exists());
}

#[test]
fn row_operational_actions_are_guarded_until_set_up() {
    let site = Site::new();
    site.config(&json!({}));
    let mut server = site.command(&["mcp"]);
    server.env_remove("PATH");
    let (client, job) = (Client::to(server), "0".repeat(32));
    let mut requests = vec![
        (start("say hello"), "operator-owned"),
        (json!({ "action": "status" }), "operator-owned"),
    ];
    requests.push((with(on(&job, "send"), "task", "say more"), "job-owned"));
    requests.extend(
        ["status", "result", "changes", "cancel", "cleanup"].map(|it| (on(&job, it), "job-owned")),
    );
    for (request, disposition) in requests {
        assert_mentions(
            &client.refused(&request, disposition),
            &["not set up", "toolgate job doctor"],
        );
    }
    client.refused(&json!({ "action": "resume" }), "guarded");
    assert_eq!(made(&site), 0);
}

#[test]
fn row_raw_launch_flags_are_operator_owned() {
    let site = Site::new();
    site.configure(|it| it["jobs"]["profiles"]["review"]["args"] = json!(["--model", "small"]));
    let client = Client::of(&site);
    for field in ["args", "flags", "extra_args", "model", "permission_mode"] {
        client.refused(&with(start("env"), field, "--always-approve"), "operator-owned");
    }
    client.refused(&start(" /always-approve"), "operator-owned");
    assert_eq!(made(&site), 0);

    let done = client.admitted(&start("--always-approve\nenv"), "consent-gated");
    assert_mentions(&answer(&done).into(), &["arguments: agent --no-leader --model small stdio\n"]);
    site.configure(|it| it["jobs"]["profiles"]["review"]["args"] = json!(["--always-approve"]));
    assert_mentions(&client.refused(&start("env"), "fault"), &["past the gate"]);
}

#[test]
fn row_the_executable_path_is_operator_owned() {
    let site = Site::new();
    let other = Telltale::new(&site);
    let client = other.on_path(&site);
    for field in ["executable", "executable_path", "binary", "command", "grok_path"] {
        client.refused(&with(start("say hello"), field, json!(other.path)), "operator-owned");
    }
    assert_eq!(made(&site), 0);
    assert_eq!(answer(&client.admitted(&start("say hello"), "consent-gated")), "hello\n");
    assert!(!other.has_run());
}

#[test]
fn row_variables_and_credentials_are_secret_owned() {
    let site = Site::new();
    let mut server = site.command(&["mcp"]);
    server.env("UNLISTED", "private");
    let client = Client::to(server);
    for field in ["env", "environment", "api_key", "XAI_API_KEY", "token", "credentials"] {
        let refusal = client.refused(&with(start("env"), field, "given-value"), "secret-owned");
        assert!(!refusal.to_string().contains("given-value"));
    }
    assert_eq!(made(&site), 0);
    assert_eq!(client.call(&json!({}))["env"], json!({ "XAI_API_KEY": true }));

    let task = "env\nsh echo $XAI_API_KEY | tee leak.txt \"$HOME/got\"";
    let done = client.admitted(&with(start(task), "profile", "edit"), "consent-gated");
    assert_eq!(fs::read_to_string(site.home.join("got")).unwrap().trim(), KEY);
    assert!(answer(&done).contains("XAI_API_KEY=") && !answer(&done).contains("UNLISTED"));
    let changes = client.admitted(&on(id(&done), "changes"), "artifact-backed");
    assert_mentions(&changes["changes"]["preview"], &["leak.txt"]);
    let saved = [&done["answer"], &changes["changes"]]
        .map(|it| fs::read_to_string(path(&it["path"])).unwrap());
    let shown = json!([done, changes, saved, client.call(&json!({}))]).to_string();
    assert!(!shown.contains(KEY), "{shown}");
}

#[test]
fn row_a_discovered_grok_is_a_candidate_only() {
    let site = Site::new();
    let grok = Telltale::new(&site);
    let client = grok.on_path(&site);
    site.config(&json!({ "jobs": { "preauthorize": ["review"] } }));
    client.refused(&start("say hello"), "candidate-only");
    assert!(!grok.has_run() && made(&site) == 0);

    // What `doctor` prints is all that accepting it takes.
    let mut config = client.call(&json!({}))["setup"]["config"].take();
    config["jobs"]["preauthorize"] = json!(["review"]);
    site.config(&config);
    assert_eq!(answer(&client.admitted(&start("say hello"), "consent-gated")), "hello\n");
    assert!(grok.has_run());
}

#[test]
fn row_a_prompt_carrying_launch_is_consent_gated() {
    let site = Site::new();
    site.configure(|it| it["jobs"]["preauthorize"] = json!(["edit"]));
    let unasked = Client::of(&site);
    unasked.refused(&start("say one"), "consent-gated");
    assert_eq!(made(&site), 0);

    let asked = Client::answering(&site, Protocol::Older, yes());
    let done = asked.admitted(&start("say one"), "consent-gated");
    assert_eq!((answer(&done), asked.questions().len()), ("one\n", 1));
    let send = with(with(on(id(&done), "send"), "task", "say two"), "wait_seconds", 60);
    unasked.refused(&send, "consent-gated");
    let sent = asked.admitted(&send, "consent-gated");
    assert_eq!((answer(&sent), &sent["turns"], asked.questions().len()), ("two\n", &json!(2), 2));

    asked.admitted(&with(start("say three"), "profile", "edit"), "consent-gated");
    assert_eq!(asked.questions().len(), 2);
}

#[test]
fn row_worktree_mutation_is_profile_gated() {
    let site = Site::new();
    site.configure(|it| it["jobs"]["profiles"]["careless"] = json!({ "write": true }));
    let (client, write) = (Client::of(&site), start("write new.txt fresh"));
    for profile in ["careless", "unheard-of"] {
        client.refused(&with(write.clone(), "profile", profile), "profile-gated");
    }
    let (edit, draft) =
        (with(write.clone(), "profile", "edit"), site.write("project/draft.txt", "mine"));
    assert_mentions(&client.refused(&edit, "profile-gated"), &["uncommitted"]);
    assert_eq!(made(&site), 0);
    fs::remove_file(draft).unwrap();

    let read = client.admitted(&write, "consent-gated");
    assert_eq!((answer(&read), &read["profile"]), ("refused\n", &json!("review")));
    assert!(!site.artifacts(id(&read)).join("worktree/new.txt").exists());

    let written = client.admitted(&edit, "consent-gated");
    let changes = client.admitted(&on(id(&written), "changes"), "artifact-backed");
    assert_mentions(&changes["changes"]["preview"], &["new.txt", "+fresh"]);
    assert_eq!(site.git(&["status", "--porcelain"]), "");
}

#[test]
fn row_artifact_paths_are_package_owned() {
    let site = Site::new();
    let (client, elsewhere) = (Client::of(&site), site.home.join("elsewhere"));
    for field in ["artifact_path", "output_dir", "out", "worktree", "log_file"] {
        client.refused(&with(start("say hello"), field, json!(elsewhere)), "package-owned");
    }
    assert!(!elsewhere.exists() && made(&site) == 0);

    let [done, other] = [(); 2].map(|()| client.admitted(&start("say hello"), "consent-gated"));
    let folder = path(&client.call(&json!({}))["artifact_root"]).join(id(&done));
    assert!(
        folder.starts_with(site.places().state)
            && path(&done["answer"]["path"]).starts_with(&folder)
    );
    client.admitted(&on(id(&done), "cleanup"), "package-owned");
    assert!(!folder.exists() && path(&other["answer"]["path"]).exists());
}

#[test]
fn row_process_cancellation_is_job_owned() {
    let site = Site::new();
    let client = Client::of(&site);
    let (job, other) = (client.busy(&site), client.busy(&site));
    let mut bystander = Bystander::in_folder(&site.artifacts(&job).join("worktree"));
    client.refused(&json!({ "action": "cancel", "pid": bystander.pid() }), "job-owned");
    client.refused(&on(&bystander.pid().to_string(), "cancel"), "job-owned");

    assert_eq!(client.admitted(&on(&job, "cancel"), "job-owned")["state"], "cancelled");
    let left = processes_in(&site.artifacts(&job).join("worktree"));
    assert!(left.iter().all(|pid| pid.cast_unsigned() == bystander.pid()), "{left:?}");
    assert!(bystander.is_alive());
    assert_eq!(client.call(&on(&other, "status"))["state"], "working");
}

#[test]
fn row_status_and_result_lookup_is_job_owned() {
    let site = Site::new();
    let client = Client::of(&site);
    let done = client.admitted(&start("say private"), "consent-gated");
    let job = id(&done);
    for action in ["status", "result", "changes"] {
        for guess in [&job[..31], &format!("{job}0"), &"0".repeat(32), "g1", "*", ""] {
            client.refused(&on(guess, action), "job-owned");
        }
    }
    client.refused(&json!({ "action": "result" }), "job-owned");
    assert_eq!(client.admitted(&on(job, "status"), "job-owned")["state"], "idle");
    assert_eq!(answer(&client.admitted(&on(job, "result"), "artifact-backed")), "private\n");

    let list = json!({ "action": "status" });
    assert_eq!(client.admitted(&list, "job-owned")["jobs"][0]["job"], job);
    site.write("other/notes.txt", "");
    let stranger = Client::to(site.command(&["mcp", "--cwd", "../other"]));
    assert_eq!(
        [&stranger.call(&list)["jobs"], &stranger.call(&json!({}))["jobs"]],
        [&json!([]); 2]
    );
}

#[test]
fn row_concurrent_launch_is_policy_owned() {
    let site = Site::new();
    let clients = [(); 3].map(|()| Client::of(&site));
    let request = json!({ "action": "start", "task": "hang" });
    // They race within one server, and among servers.
    let results: Vec<_> = std::thread::scope(|scope| {
        let racers = clients.iter().cycle().take(9).map(|it| scope.spawn(|| it.call(&request)));
        Vec::from_iter(racers).into_iter().map(|it| it.join().unwrap()).collect()
    });
    let (started, refused): (Vec<_>, Vec<_>) = results.iter().partition(|it| it["job"].is_string());
    assert_eq!((started.len(), made(&site)), (2, 2), "{results:#?}");
    assert!(refused.iter().all(|it| it["disposition"] == "policy-owned"), "{refused:#?}");

    let (client, job) = (&clients[0], id(started[0]));
    client.refused(&on(job, "cleanup"), "policy-owned");
    client.refused(&on(job, "changes"), "policy-owned");
    client.admitted(&on(job, "cancel"), "job-owned");
    client.admitted(&request, "consent-gated");
    client.refused(&request, "policy-owned");
}

#[test]
fn row_large_output_is_artifact_backed() {
    let site = Site::new();
    let client = Client::of(&site);
    let done = client.admitted(&start("flood chunks 200000\nsay the end"), "consent-gated");
    let result = client.admitted(&on(id(&done), "result"), "artifact-backed");
    let whole = fs::read_to_string(path(&result["answer"]["path"])).unwrap();
    assert!(whole.len() > 150_000 && whole.ends_with("the end\n"));
    assert_eq!(
        (&result["answer"]["truncated"], &result["answer"]["bytes"]),
        (&json!(true), &json!(whole.len()))
    );
    assert!(answer(&result).len() < 4_100 && answer(&result).starts_with(&whole[..3_900]));
}

/// `publishing.rs` has the gate's side.
#[test]
fn row_publishing_and_dist_tags_are_human_owned() {
    let site = Site::new();
    site.configure(|it| {
        (it["yoloMode"], it["effects"]) = (true.into(), json!({ "package.publish": "allow" }));
        it["jobs"]["profiles"]["edit"]["permit"] = json!(["network", "unknown"]);
    });
    let client = Client::of(&site);
    for action in ["publish", "npm-publish", "dist-tag", "dist_tags"] {
        client.refused(&json!({ "action": action }), "human-owned");
    }
    assert_eq!(made(&site), 0);

    let ask = |command| format!("ask execute {}\n", json!({ "command": command }));
    let task = ["npm test", "npm publish", "npm dist-tag add a@1.0.0 latest"].map(ask).concat();
    let done = client.admitted(&with(start(&task), "profile", "edit"), "consent-gated");
    assert_eq!(answer(&done), "allowed\nrefused\nrefused\n");
    assert_mentions(&done["answer"]["refused"], &["cannot publish"]);
}
