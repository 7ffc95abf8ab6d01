//! One test for each obligation that the matrix sets before anything may launch.

use std::fs;
use std::os::unix::fs::symlink;

use serde_json::{Value, json};

use super::client::{Bystander, Client, Telltale, made, on, start, with};
use super::support::{Site, id, pinned};
use crate::support::assert_mentions;

#[test]
fn obligation_unsupported_actions_are_rejected() {
    let site = Site::new();
    let client = Client::of(&site);
    let actions =
        json!(["exec", "preflight", "Start", "start ", "", 1, true, ["start"], { "start": null }]);
    for action in actions.as_array().unwrap() {
        let refusal =
            client.refused(&with(start("say hello"), "action", action.clone()), "guarded");
        assert_mentions(&refusal, &["unsupported action", "doctor, start"]);
    }
    assert_eq!(made(&site), 0);
}

#[test]
fn obligation_additional_properties_are_rejected() {
    let site = Site::new();
    let client = Client::of(&site);
    assert_eq!(client.schema()["additionalProperties"], false);
    for value in [json!("blue"), json!({}), Value::Null] {
        for request in [json!({}), start("say hello")] {
            let refusal = client.refused(&with(request, "colour", value.clone()), "guarded");
            assert_mentions(&refusal, &["unknown field `colour`"]);
        }
    }
    client.refused(&with(start("say hello"), "turn", 1), "guarded");
    assert_eq!(made(&site), 0);

    let job = client.busy(&site);
    client.refused(&with(on(&job, "cancel"), "colour", "blue"), "guarded");
    assert_eq!(client.call(&on(&job, "status"))["state"], "working");
}

#[test]
fn obligation_raw_launch_fields_stay_outside_the_public_schema() {
    let site = Site::new();
    let client = Client::of(&site);
    let schema = client.schema();
    let fields = schema["properties"].as_object().unwrap();
    assert_eq!(
        Vec::from_iter(fields.keys()),
        ["action", "task", "profile", "cwd", "job", "turn", "wait_seconds"]
    );
    // No field is open to more fields, and none hides behind a reference.
    let text = schema["properties"].to_string();
    assert!(["\"object\"", "\"array\"", "$ref"].iter().all(|it| !text.contains(it)), "{text}");

    client.refused(&with(start("env"), "profile", json!({ "args": ["--yolo"] })), "guarded");
    client.refused(&with(start("env"), "profile", "review --yolo"), "profile-gated");
    client.refused(&with(start("env"), "argv", json!(["--yolo"])), "operator-owned");
    assert_eq!(made(&site), 0);
}

#[test]
fn obligation_missing_consent_or_preauthorization_blocks_launch() {
    let site = Site::new();
    let grok = Telltale::new(&site);
    site.config(&json!({ "jobs": { "executable": pinned(&grok.path) } }));
    let (client, request) = (Client::of(&site), start("say hello"));
    let refusal = client.refused(&request, "consent-gated");
    let approval = refusal["approval"].as_str().unwrap();
    assert_mentions(&refusal["reason"], &[&format!("toolgate approve {approval}")]);
    for field in
        ["consent", "confirm_provider_use", "approved", "approval", "preauthorized", "yolo"]
    {
        for value in [json!(true), json!(approval)] {
            client.refused(&with(request.clone(), field, value), "consent-gated");
        }
    }
    client.refused(&request, "consent-gated");
    assert!(!grok.has_run() && made(&site) == 0);

    site.approve(approval);
    client.refused(&start("say something else"), "consent-gated");
    client.refused(&with(request.clone(), "cwd", "src"), "consent-gated");
    client.admitted(&request, "consent-gated");
    client.refused(&request, "consent-gated");
    assert!(grok.has_run() && made(&site) == 1);
}

#[test]
fn obligation_path_traversal_cannot_select_artifact_or_cleanup_paths() {
    let site = Site::new();
    let (client, thesis) = (Client::of(&site), site.write("papers/thesis.txt", "all of it"));
    let papers = thesis.parent().unwrap();
    let done = client.admitted(&start("say hello"), "consent-gated");
    let (job, folder) = (id(&done), site.artifacts(id(&done)));
    let paths = [
        "..",
        ".",
        "../../../papers",
        "..\\papers",
        papers.to_str().unwrap(),
        &format!("{job}/.."),
        &format!("../jobs/{job}"),
        &format!("{job}\0"),
    ];
    for path in paths {
        for action in ["result", "changes", "cleanup"] {
            client.refused(&on(path, action), "package-owned");
        }
    }
    client.refused(&with(on(job, "result"), "turn", "../.."), "guarded");
    symlink(papers, site.project.join("link")).unwrap();
    for cwd in ["..", "../papers", "link", "/"] {
        client.refused(&with(start("say hello"), "cwd", cwd), "operator-owned");
    }

    // Nor can a link: in the place of a job, or of an artifact, or in the worktree.
    let linked = "a".repeat(32);
    fs::copy(folder.join("job.json"), papers.join("job.json")).unwrap();
    symlink(papers, site.artifacts(&linked)).unwrap();
    client.refused(&on(&linked, "cleanup"), "job-owned");
    fs::remove_file(folder.join("turns/1/answer.md")).unwrap();
    symlink(&thesis, folder.join("turns/1/answer.md")).unwrap();
    assert!(!client.refused(&on(job, "result"), "fault").to_string().contains("all of it"));
    symlink(papers, folder.join("worktree/out")).unwrap();
    client.admitted(&on(job, "cleanup"), "package-owned");
    assert!(!folder.exists());
    assert_eq!(fs::read_to_string(thesis).unwrap(), "all of it");
}

#[test]
fn obligation_unowned_job_ids_cannot_be_cancelled_or_cleaned() {
    let (site, others) = (Site::new(), Site::new());
    let (client, owner) = (Client::of(&site), Client::of(&others));
    let theirs = owner.busy(&others);
    // It has an id's form and lies in the root, but toolgate did not make it.
    let planted = "b".repeat(32);
    let file = site.write(&format!("toolgate/state/jobs/{planted}/keep.txt"), "kept");
    let mut bystander = Bystander::in_folder(&site.artifacts(&planted));
    for job in [&theirs, &planted, &bystander.pid().to_string()] {
        for action in ["cancel", "cleanup"] {
            client.refused(&on(job, action), "job-owned");
        }
    }
    assert!(bystander.is_alive() && file.exists() && !file.with_file_name("cancel").exists());
    assert_eq!(owner.call(&on(&theirs, "status"))["state"], "working");
}

#[test]
fn obligation_output_is_bounded_or_saved_to_an_artifact_path() {
    let site = Site::new();
    let client = Client::of(&site);
    let task = "flood chunks 200000\nsh seq 50000 >big.txt; for n in $(seq 500); do echo $n >file-$n; done";
    let done = client.admitted(&with(start(task), "profile", "edit"), "consent-gated");
    let changes = client.admitted(&on(id(&done), "changes"), "artifact-backed");
    let refusal = client.refused(&with(json!({}), &"z".repeat(100_000), 1), "guarded");
    for shown in [&done, &changes, &refusal, &client.call(&on(id(&done), "result"))] {
        assert!(shown.to_string().len() < 24_000, "{shown:.500}");
    }
    let diff = &changes["changes"];
    assert_eq!((&diff["truncated"], &diff["count"]), (&json!(true), &json!(501)));
    site.git(&["apply", diff["path"].as_str().unwrap()]);
    assert_eq!(fs::read_to_string(site.project.join("big.txt")).unwrap().lines().count(), 50_000);
    assert!(site.project.join("file-500").exists());
}
