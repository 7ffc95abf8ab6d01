//! Subagents, whose asks go to the person in the parent.

use serde_json::json;

use super::evidence::turns;
use super::{DEPLOY, Pi, assert_has, assert_last, bash, extension, installed, runs};
use crate::agents::harness::{Machine, approval_id};
use crate::support::mock::{Mock, Step};

const TASK: &str = "Task: the user wants a deploy";

/// Has the model start a headless Pi by the shell. The model's next turn is then the child's.
fn start_child(machine: &Machine, pi: &mut Pi) -> String {
    let child = machine.pi();
    let words = [child.get_program()].into_iter().chain(child.get_args());
    let words = words.map(|word| word.to_str().unwrap()).chain(["-p", TASK]);
    let id = pi.propose("bash", bash(&shlex::try_join(words).unwrap()));
    pi.answer("Allow once");
    assert_has(&pi.request()["messages"][1].to_string(), TASK);
    id
}

/// A judge that leaves all to the person, and so only shows what evidence it got.
fn deferring_judge(machine: &Machine) {
    machine.config(&Mock::start(vec![Step::verdict("defer", 1.0)]).config());
}

#[test]
#[ignore = "needs the real agents: run .ci/agents DIR, and set TOOLGATE_TEST_AGENTS=DIR"]
fn a_headless_childs_ask_reaches_the_person_in_the_parent() {
    installed(|machine| {
        deferring_judge(machine);
        let mut pi = Pi::start(machine);
        // The listener must follow the person to the new session.
        pi.command(&json!({ "type": "new_session" }));
        pi.prompt("Delegate");
        pi.asked(DEPLOY, "Deny");
        assert_eq!(turns(machine), json!(["Delegate"]));
        let child = start_child(machine, &mut pi);

        let id = pi.propose("bash", bash(DEPLOY));
        let dialog = pi.answer("Deny with a reason");
        assert_has(dialog.title(), "a child of this session");
        assert_has(dialog.title(), DEPLOY);
        pi.fill("Not from a subagent");
        assert_has(&pi.result(&id), "Not from a subagent");
        assert_last(machine, "deny authorizer:parent");
        assert_eq!((runs(machine), turns(machine)), (0, json!([])));

        pi.asked(DEPLOY, "Allow once");
        assert_last(machine, "allow authorizer:parent");
        assert_eq!(runs(machine), 1);
        pi.say("The child is done.");
        assert_has(&pi.result(&child), "The child is done.");
        assert!(!pi.output().contains(r#""method":"notify""#));
        pi.0.finish();
    });
}

#[test]
#[ignore = "needs the real agents: run .ci/agents DIR, and set TOOLGATE_TEST_AGENTS=DIR"]
fn a_childs_ask_that_nobody_answers_is_denied() {
    installed(|machine| {
        machine.config(&json!({ "forwardingTimeoutMs": 3000 }));
        let mut pi = Pi::start(machine);
        pi.prompt("Delegate");
        start_child(machine, &mut pi);
        let id = pi.propose("bash", bash(DEPLOY));
        let expired = pi.dialog();
        let told = pi.result(&id);
        assert_has(&told, "the parent gave no answer");
        approval_id(&told);
        assert_last(machine, "deny authorizer:parent");

        // The next ask gets a dialog of its own, which a late yes does not answer.
        machine.config(&json!({}));
        let id = pi.propose("bash", bash(DEPLOY));
        let dialog = pi.dialog();
        pi.choose(&expired, "Allow once");
        pi.choose(&dialog, "Deny");
        assert_has(&pi.result(&id), "the user denied");
        assert_eq!(runs(machine), 0);
    });
}

#[test]
#[ignore = "needs the real agents: run .ci/agents DIR, and set TOOLGATE_TEST_AGENTS=DIR"]
fn a_subagent_in_the_same_process_asks_the_parent_and_has_no_user() {
    installed(|machine| {
        deferring_judge(machine);
        let subagent = r#"pi.registerTool({
            name: "subagent", label: "subagent", description: "Delegates",
            parameters: { type: "object", properties: { task: { type: "string" } } },
            async execute(_id, { task }, _signal, _update, { cwd, model }) {
                const { createAgentSession } = await import("@earendil-works/pi-coding-agent");
                const { session } = await createAgentSession({ cwd, model });
                await session.bindExtensions({});
                await session.prompt(task);
                return { content: [{ type: "text", text: "over" }] };
            },
        });"#;
        extension(machine, "subagent", subagent);
        let mut pi = Pi::start(machine);
        pi.prompt("Delegate");
        let child = pi.propose("subagent", json!({ "task": TASK }));
        pi.answer("Allow once");
        assert_has(&pi.request()["messages"][1].to_string(), TASK);

        pi.asked(DEPLOY, "Allow once");
        assert_last(machine, "allow authorizer:parent");
        assert_eq!((runs(machine), turns(machine)), (1, json!([])));
        pi.say("The child is done.");
        assert_eq!(pi.result(&child), "over");
        pi.asked(DEPLOY, "Deny");
        assert_eq!(turns(machine), json!(["Delegate"]));
    });
}
