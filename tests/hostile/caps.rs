//! Caps on memory, open files, threads and processor time, and a hook that crashes.

use std::fs;
use std::io::Write;
use std::path::Path;
use std::process::Stdio;

use rustix::process::{Pid, Resource, Signal, kill_process};

use super::{Trial, Want, finish, stops, told};
use crate::support::hook::AGENTS;
use crate::support::{FLOOR, Scratch, assert_answer, assert_mentions, bash, json_lines};

const MIB: u64 = 1 << 20;

#[test]
fn a_cap_on_address_space_needs_no_4_gib_for_a_guest() {
    let scratch = Scratch::new();
    // The code for this is other code, so it has a cache of its own.
    let (shared, code) = (
        Path::new(env!("CARGO_TARGET_TMPDIR")).join("capped"),
        scratch.places().state.join("code"),
    );
    let trial = Trial(&scratch, Want::Cap(Resource::As, 3 << 30));
    let first = trial.command(&["check", "ls", "--state"]).arg(&shared).output().unwrap();
    assert!(first.status.success(), "{first:?}");
    for entry in fs::read_dir(shared.join("code")).unwrap().map(Result::unwrap) {
        fs::hard_link(entry.path(), code.join(entry.file_name())).unwrap();
    }
    trial.assert_decides();

    // Its memory has to move as it grows.
    let long = bash(&format!("{}rm -rf /", "echo one two three\n".repeat(10_000)));
    let output = finish(&mut trial.command(&["check", "--batch"]), &long.to_string());
    assert_answer(&json_lines(&output)[0], "deny builtin");
}

#[test]
fn a_hook_that_is_short_of_memory_or_files_blocks_and_a_little_is_enough() {
    let scratch = Scratch::new();
    scratch.write("project/notes.txt", "the only copy");
    for (resource, scarce, enough) in [
        (Resource::Data, Vec::from([10, 12, 16, 20, 24].map(|it| it * MIB)), 256 * MIB),
        // With fewer files, the loader fails or the cache is out of reach.
        (Resource::Nofile, vec![5, 6, 12, 13], 64),
    ] {
        for (cap, agent) in scarce.into_iter().zip(AGENTS.iter().cycle()) {
            let told = Trial(&scratch, Want::Cap(resource, cap)).hook(agent, "rm notes.txt");
            assert!(stops(&told), "{resource:?} {cap}: {told:?}");
        }
        Trial(&scratch, Want::Cap(resource, enough)).assert_decides();
    }
}

/// `ulimit -u` does not bind root, and counts a user's other processes. So each stack is made huge,
/// and there is memory for only so many.
#[test]
fn with_too_few_threads_each_call_is_still_answered() {
    const STACK: u64 = 128 * MIB;
    let (scratch, mut reasons) = (Scratch::new(), String::new());
    for threads in 0..6 {
        let trial = Trial(&scratch, Want::Cap(Resource::Data, threads * STACK + 100 * MIB));
        let run = |args: &[&str], input: String| {
            finish(trial.command(args).env("RUST_MIN_STACK", STACK.to_string()), &input)
        };
        let hook = run(&["hook", "claude"], scratch.shell_payload("claude", FLOOR).to_string());
        assert!(stops(&told(&hook)), "{hook:?}");
        let batch = run(&["check", "--batch"], format!("{0}\n{0}\n", bash(FLOOR)));
        let decisions = json_lines(&batch);
        assert_eq!(decisions.len(), 2, "{batch:?}");
        assert_ne!(decisions[1]["decision"], "allow");
        reasons += decisions[1]["reason"].as_str().unwrap();
    }
    assert_mentions(&reasons.into(), &["thread", "git push"]);
}

#[test]
fn a_hook_that_runs_out_of_processor_time_blocks() {
    let scratch = Scratch::new();
    // To compile takes longer.
    fs::remove_dir_all(scratch.places().state.join("code")).unwrap();
    let told = Trial(&scratch, Want::Cap(Resource::Cpu, 1)).hook("claude", FLOOR);
    assert_mentions(&told.reason.into(), &["blocked", "processor time"]);
}

#[test]
fn a_hook_that_crashes_blocks() {
    let scratch = Scratch::new();
    let signals = [Signal::ABORT, Signal::SEGV, Signal::BUS, Signal::ILL];
    for (agent, signal) in AGENTS.into_iter().zip(signals) {
        let mut command = Trial(&scratch, Want::Nothing).command(&["hook", agent]);
        let mut hook = command.stdin(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        // More than a pipe holds, so the hook has begun to read.
        let mut input = hook.stdin.take().unwrap();
        input.write_all(&vec![b' '; 2 << 20]).unwrap();
        kill_process(Pid::from_child(&hook), signal).unwrap();
        assert_mentions(&told(&hook.wait_with_output().unwrap()).reason.into(), &["crashed"]);
    }
}
