//! The gate with parts of an embedder's own, and the limits that only an embedder can set.

use std::path::PathBuf;
use std::sync::{Arc, Mutex, mpsc};
use std::time::{Duration, Instant};

use anyhow::Result;
use serde_json::{Value, json};
use toolgate::audit::{AuditSink, Sealed};
use toolgate::config::{Config, Global, Loaded};
use toolgate::facts::{Entry, Facts, State};
use toolgate::model::{Model, Prompt, Reply};
use toolgate::{
    Authorizer, Consent, Decision, Gate, GateBuilder, Limits, Machine, Request, Role, Site,
    async_trait,
};

use crate::support::{DELEGABLE, FLOOR, Scratch, assert_answer, assert_mentions, guests};

async fn decide(gate: &Gate, command: &str, config: Value) -> Value {
    let mut request = Request::bash(command, "/made/up");
    request.config = Global::Inline(config);
    serde_json::to_value(gate.decide(request).await).unwrap()
}

async fn decide_with_ruleset(act: &str, build: impl FnOnce(GateBuilder) -> GateBuilder) -> Value {
    let scratch = Scratch::new();
    let path = scratch.write("team.wasm", guests::ruleset(act));
    let gate = build(Gate::builder(scratch.places())).build().unwrap();
    decide(&gate, "ls", json!({ "components": [{ "path": path }] })).await
}

fn limits(deadline: Duration) -> Limits {
    let mut limits = Limits::default();
    (limits.deadline, limits.fuel) = (deadline, u64::MAX);
    limits
}

struct Yes(Role);

#[async_trait]
impl Authorizer for Yes {
    async fn authorize(&self, _: &Request, _: &Decision) -> Result<Consent> {
        Ok(Consent::Given("go ahead".into()))
    }

    fn role(&self) -> Role {
        self.0
    }
}

struct Panics;

#[async_trait]
impl Authorizer for Panics {
    async fn authorize(&self, _: &Request, _: &Decision) -> Result<Consent> {
        panic!("the dialog broke")
    }
}

#[async_trait]
impl Model for Panics {
    async fn complete(&self, _: &Prompt, _: Instant) -> Result<Reply> {
        panic!("the client broke")
    }
}

/// A machine with no disk. It calls its function when a guest asks for a file's text.
#[derive(Clone)]
struct MadeUp(Arc<dyn Fn() -> Option<String> + Send + Sync>);

impl MadeUp {
    fn reading(read: impl Fn() -> Option<String> + Send + Sync + 'static) -> Self {
        Self(Arc::new(read))
    }
}

impl Machine for MadeUp {
    fn locate(&self, _: &Request, _: Instant) -> Result<Site> {
        let mut site = Site::default();
        (site.cwd, site.workspace) = ("/made/up".into(), Some("/made/up".into()));
        Ok(site)
    }

    fn facts(&self, _: &Site, _: &[PathBuf], _: Instant) -> Box<dyn Facts> {
        Box::new(self.clone())
    }
}

impl Facts for MadeUp {
    fn read_text(&mut self, _: &str) -> Option<String> {
        self.0()
    }

    fn resolve(&mut self, _: &str, _: bool) -> Option<Entry> {
        None
    }

    fn children(&mut self, _: &str) -> Option<Vec<String>> {
        None
    }

    fn find(&mut self, _: &str, _: &[String], _: &[String]) -> Option<Vec<String>> {
        None
    }

    fn unsaved(&mut self, _: &str) -> Option<Vec<(String, State)>> {
        None
    }

    fn repository(&mut self, _: &str, _: &str) -> Option<String> {
        None
    }
}

#[derive(Clone, Default)]
struct Memory(Arc<Mutex<Vec<Value>>>);

#[async_trait]
impl AuditSink for Memory {
    async fn append(&self, record: Sealed) -> Result<()> {
        self.0.lock().unwrap().push(serde_json::from_str(record.json())?);
        Ok(())
    }
}

#[tokio::test]
async fn an_authorizer_settles_asks_and_nothing_else() {
    let scratch = Scratch::new();
    for (role, wanted) in [
        (Role::User, "allow authorizer:user"),
        (Role::Parent, "allow authorizer:parent"),
        (Role::Denying, "deny authorizer:denying"),
    ] {
        let gate = Gate::builder(scratch.places()).authorizer(Yes(role)).build().unwrap();
        assert_answer(&decide(&gate, FLOOR, json!({})).await, wanted);
        assert_answer(&decide(&gate, "rm -rf /", json!({})).await, "deny builtin");
        assert_answer(&decide(&gate, "ls", json!({ "preset": 1 })).await, "deny fault");
    }
}

#[tokio::test]
async fn a_panic_in_an_embedders_part_never_allows() {
    let scratch = Scratch::new();
    let builder = || Gate::builder(scratch.places());
    let judged = json!({ "judge": { "mode": "enforce", "allowUnproven": true } });
    for (builder, wanted) in [
        (builder().model(Panics), "ask builtin delegable"),
        (builder().model(Panics).authorizer(Panics), "deny fault"),
    ] {
        let decision = decide(&builder.build().unwrap(), DELEGABLE, judged.clone()).await;
        assert_answer(&decision, wanted);
        assert_mentions(&decision, &["broke"]);
    }

    let machine = MadeUp::reading(|| panic!("the disk broke"));
    let decision = decide_with_ruleset("read-fact", |gate| gate.machine(machine)).await;
    assert_answer(&decision, "deny fault");
    assert_mentions(&decision["reason"], &["broke"]);
}

#[tokio::test]
async fn the_deadline_stops_a_loop_that_fuel_does_not() {
    let short = limits(Duration::from_secs(1));
    let decision = decide_with_ruleset("faults/loop", |gate| gate.limits(short)).await;
    assert_answer(&decision, "deny fault");
    assert_mentions(&decision["reason"], &["out of time"]);
    // The runtime now waits for its blocking threads, so a guest that still ran would hang this.
}

#[tokio::test]
async fn the_deadline_stops_a_loop_on_the_calling_thread() {
    let short = limits(Duration::from_secs(1));
    let build = |gate: GateBuilder| gate.limits(short).on_calling_thread(|| ());
    let decision = decide_with_ruleset("faults/loop", build).await;
    assert_answer(&decision, "deny fault");
    assert_mentions(&decision["reason"], &["out of time"]);
}

#[tokio::test]
async fn the_deadline_covers_a_blocked_host_call() {
    let (release, blocked) = mpsc::channel();
    let blocked = Mutex::new(blocked);
    let machine = MadeUp::reading(move || blocked.lock().unwrap().recv().ok());
    let short = limits(Duration::from_secs(1));
    let decision =
        decide_with_ruleset("read-fact", |gate| gate.machine(machine).limits(short)).await;
    drop(release);
    assert_answer(&decision, "deny fault");
    assert_mentions(&decision["reason"], &["out of time"]);
}

#[tokio::test]
async fn a_flood_of_empty_calls_ends_before_the_deadline_does() {
    let long = limits(Duration::from_secs(600));
    let decision = decide_with_ruleset("faults/call-flood", |gate| gate.limits(long)).await;
    assert_mentions(&decision["reason"], &["too many calls"]);
}

#[tokio::test]
async fn fuel_is_granted_for_each_byte_of_input() {
    let scratch = Scratch::new();
    for (fuel_per_byte, wanted) in [(0, "deny fault"), (10_000_000, "allow builtin")] {
        let mut limits = Limits::default();
        (limits.fuel, limits.fuel_per_byte) = (1000, fuel_per_byte);
        let gate = Gate::builder(scratch.places()).limits(limits).build().unwrap();
        assert_answer(&decide(&gate, "pwd", json!({})).await, wanted);
    }
}

#[tokio::test]
async fn a_custom_rulesets_facts_reach_the_embedders_sink_masked() {
    let sink = Memory::default();
    let machine = MadeUp::reading(|| Some("API_KEY=abc".into()));
    decide_with_ruleset("read-fact", |gate| gate.machine(machine).audit(sink.clone())).await;
    let records = sink.0.lock().unwrap();
    let fact = json!({ "question": "read-text", "arguments": ["/made/up/notes"], "answer": "API_KEY=[masked]" });
    assert_eq!(records[0]["facts"].as_array().unwrap().last(), Some(&fact));
    assert_eq!(records[0]["components"].as_array().unwrap().len(), 2);
}

#[tokio::test]
async fn a_fixed_config_stands_in_for_the_files() {
    let scratch = Scratch::new();
    scratch.config(&json!({ "permission": { "bash": "deny" } }));
    let config = Config::alone(r#"{ "permission": { "bash": { "acmectl *": "allow" } } }"#);
    let gate = Gate::builder(scratch.places()).config(Loaded::of(Arc::new(config.unwrap())));
    let decision = gate.build().unwrap().decide(Request::bash(DELEGABLE, "/made/up")).await;
    assert_answer(&json!(decision), "allow global");
}

#[tokio::test]
async fn a_record_tells_an_authorizers_fault_from_a_rulesets() {
    let (scratch, sink) = (Scratch::new(), Memory::default());
    let gate = Gate::builder(scratch.places()).authorizer(Panics).audit(sink.clone());
    let gate = gate.build().unwrap();
    for config in [json!({}), json!({ "preset": 1 })] {
        assert_answer(&decide(&gate, FLOOR, config).await, "deny fault");
    }
    let records = sink.0.lock().unwrap();
    let flags = Vec::from_iter(records.iter().map(|it| it["authorizer_failed"] == true));
    assert_eq!(flags, [true, false]);
}

#[test]
fn a_request_from_json_cannot_bring_its_own_config() {
    let request =
        json!({ "tool": "bash", "input": {}, "cwd": "/", "config": { "yoloMode": true } });
    assert_eq!(serde_json::from_value::<Request>(request).unwrap().config, Global::Default);
}
