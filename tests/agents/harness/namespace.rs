//! A test runs itself again in namespaces of its own, so that its mocks are inside them too.

use std::process::{Command, Stdio};
use std::{env, fs, thread};

use super::Machine;
use super::launch::{self, AGENTS};

const INSIDE: &str = "TOOLGATE_TEST_ISOLATED";
/// Seconds for a whole test. Each wait in a session has a shorter limit, and a better message.
const DEADLINE: &str = "1200";
/// Only the namespace's root can bring up loopback, so a second user namespace drops that role.
/// The shell stays as process 1, which reaps orphans and whose exit ends all that is left.
const ENTER: &str = r#"ip link set lo up && unshare --map-user=1000 --map-group=1000 "$@"; exit"#;

/// Runs `test` as an ordinary user, on a machine that has only loopback and no other process.
pub fn isolated(test: impl FnOnce(&Machine)) {
    if env::var_os(INSIDE).is_none() {
        return run_again();
    }
    let devices = fs::read_to_string("/proc/net/dev").unwrap();
    let routes = fs::read_to_string("/proc/net/route").unwrap();
    assert!(devices.contains("lo:") && routes.lines().count() <= 1, "{devices}{routes}");
    assert!(!rustix::process::getuid().is_root());
    test(&Machine::new());
}

fn run_again() {
    let name = thread::current().name().unwrap().to_owned();
    let output = Command::new("timeout")
        .args(["--foreground", "--signal=KILL", DEADLINE])
        .args(["unshare", "--map-root-user", "--net", "--pid", "--mount-proc", "--kill-child"])
        .args(["sh", "-c", ENTER, "sh"])
        .arg(env::current_exe().unwrap())
        .args(["--exact", &name, "--include-ignored", "--nocapture"])
        .env_clear()
        .env("PATH", "/usr/sbin:/usr/bin:/sbin:/bin")
        .env(AGENTS, launch::installation())
        .env(INSIDE, "1")
        .stdin(Stdio::null())
        .output()
        .unwrap();
    let [stdout, stderr] = [&output.stdout, &output.stderr].map(|it| String::from_utf8_lossy(it));
    eprint!("{stderr}");
    assert!(stdout.contains("test result: ok. 1 passed"), "{}{stdout}", output.status);
}
