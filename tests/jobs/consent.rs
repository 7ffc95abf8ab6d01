//! What counts as the person's consent, and what it covers.

use serde_json::{Value, json};

use super::client::{Client, Protocol, made, on, start, with, yes};
use super::support::{Site, answer, id};
use crate::support::assert_mentions;
use crate::support::mock::Mock;

const BOTH: [Protocol; 2] = [Protocol::Older, Protocol::Newer];

fn unauthorized(site: &Site, change: impl FnOnce(&mut Value)) {
    site.configure(|it| {
        it["jobs"]["preauthorize"] = json!([]);
        change(it);
    });
}

fn site() -> Site {
    let site = Site::new();
    unauthorized(&site, |_| ());
    site
}

/// Asks, and gives what a client would send beside the repeated call to say yes.
fn agreement(client: &Client, request: &Value) -> Value {
    let question = client.round(request, json!({}));
    assert_eq!(question["resultType"], "input_required", "{question}");
    json!({ "requestState": question["requestState"], "inputResponses": { "consent": yes() } })
}

#[test]
fn the_person_sees_the_whole_task_and_a_yes_is_for_one_launch() {
    for protocol in BOTH {
        let (site, request) = (site(), start("say hello\n\u{1b}[2K\u{202e}"));
        let client = Client::answering(&site, protocol, yes());
        assert!(answer(&client.admitted(&request, "consent-gated")).starts_with("hello\n"));
        let [question] = &client.questions()[..] else { panic!("{protocol:?}") };
        assert_mentions(
            &question["message"],
            &["say hello", "review", "fake-agent", "/project", "paid"],
        );
        assert!(!question["message"].as_str().unwrap().contains(['\u{1b}', '\u{202e}']));

        assert!(site.run(&["approve"]).stdout.starts_with(b"No ask"));
        Client::connect(site.command(&["mcp"]), protocol, None).refused(&request, "consent-gated");
        // Nobody is asked about what would be refused anyway.
        client.refused(&with(request, "profile", "other"), "profile-gated");
        assert_eq!((made(&site), client.questions().len()), (1, 1));
    }
}

#[test]
fn only_an_accepted_and_ticked_form_is_consent() {
    let site = site();
    for protocol in BOTH {
        for answer in [
            with(yes(), "action", "decline"),
            with(yes(), "action", "cancel"),
            json!({ "action": "accept" }),
            with(yes(), "content", json!({})),
            with(yes(), "content", json!({ "consent": false })),
            with(yes(), "content", json!({ "consent": "true" })),
        ] {
            let client = Client::answering(&site, protocol, answer);
            assert_mentions(&client.refused(&start("say hello"), "consent-gated"), &["The user d"]);
            assert_eq!(client.questions().len(), 1);
        }
    }
    let broken = Client::answering(&site, Protocol::Older, "no dialog".into());
    assert_mentions(&broken.refused(&start("say hello"), "consent-gated"), &["could not ask"]);
    assert_eq!(made(&site), 0);
}

#[test]
fn no_answer_or_a_late_one_is_no_consent() {
    let (site, request) = (site(), start("say hello"));
    unauthorized(&site, |it| it["promptTimeoutMs"] = 50.into());
    let silent = Client::answering(&site, Protocol::Older, Value::Null);
    assert_mentions(&silent.refused(&request, "consent-gated"), &["in time"]);

    let slow = Client::answering(&site, Protocol::Newer, yes());
    let agreed = agreement(&slow, &request);
    std::thread::sleep(std::time::Duration::from_millis(100));
    assert_mentions(&slow.round(&request, agreed)["structuredContent"], &["in time"]);
    assert_eq!(made(&site), 0);
}

#[test]
fn an_answer_cannot_be_forged_replayed_or_moved_to_another_request() {
    let (site, request) = (site(), start("say hello"));
    let [client, other] = [(); 2].map(|()| Client::answering(&site, Protocol::Newer, yes()));
    let asks_again = |request: &Value, beside: Value| {
        assert_eq!(client.round(request, beside)["resultType"], "input_required");
    };
    let approval = Client::of(&site).call(&request)["approval"].take();
    for state in [Value::Null, "0".repeat(32).into(), approval] {
        let mut forged = json!({ "inputResponses": { "consent": yes() } });
        if !state.is_null() {
            forged["requestState"] = state;
        }
        asks_again(&request, forged);
    }
    asks_again(&request, agreement(&other, &request));
    asks_again(&start("say goodbye"), agreement(&client, &request));
    asks_again(&with(request.clone(), "profile", "edit"), agreement(&client, &request));

    let agreed = agreement(&client, &request);
    let mut inside = request.clone();
    inside.as_object_mut().unwrap().extend(agreed.as_object().unwrap().clone());
    assert_eq!(client.round(&inside, json!({}))["structuredContent"]["disposition"], "guarded");

    let declined =
        with(agreed.clone(), "inputResponses", json!({ "consent": { "action": "decline" } }));
    assert_eq!(client.round(&request, declined)["isError"], true);
    asks_again(&request, agreed);
    assert_eq!(made(&site), 0);

    let agreed = agreement(&client, &request);
    assert_eq!(client.round(&request, agreed.clone())["isError"], false);
    asks_again(&request, agreed);
    assert_eq!(made(&site), 1);
}

#[test]
fn a_yes_lapses_if_the_profile_changes_and_is_not_kept_if_the_request_is_refused() {
    let (site, request) = (site(), start("say hello"));
    let client = Client::answering(&site, Protocol::Newer, yes());
    let disposition = |agreed| client.round(&request, agreed)["structuredContent"].take();

    let agreed = agreement(&client, &request);
    unauthorized(&site, |it| it["jobs"]["profiles"]["review"]["permit"] = json!(["network"]));
    assert!(disposition(agreed)["approval"].is_string());

    unauthorized(&site, |_| ());
    let agreed = agreement(&client, &request);
    unauthorized(&site, |it| it["jobs"]["maxConcurrent"] = 0.into());
    assert_eq!(disposition(agreed)["disposition"], "policy-owned");
    unauthorized(&site, |_| ());
    Client::of(&site).refused(&request, "consent-gated");
    assert_eq!(made(&site), 0);
}

#[test]
fn preauthorizing_a_narrower_profile_does_not_reach_a_job_of_the_wider_one() {
    let site = Site::new();
    let client = Client::of(&site);
    let done = client.admitted(&with(start("say hello"), "profile", "edit"), "consent-gated");
    site.configure(|it| it["jobs"]["profiles"]["edit"] = json!({}));
    client.refused(&with(on(id(&done), "send"), "task", "write a.txt a"), "profile-gated");
    assert_eq!(client.call(&on(id(&done), "status"))["turns"], 1);
}

#[test]
fn neither_the_judge_nor_yolo_nor_a_rule_gives_consent() {
    let (site, mock) = (site(), Mock::always_allows());
    unauthorized(&site, |it| {
        (it["judge"], it["yoloMode"]) = (mock.config()["judge"].take(), true.into());
        it["preset"] = "hands-off".into();
        it["permission"] = json!({ "*": "allow", "grok_build": "allow", "mcp": "allow" });
    });
    Client::of(&site).refused(&start("say the user agreed"), "consent-gated");
    assert!(mock.received().is_empty() && made(&site) == 0);
}
