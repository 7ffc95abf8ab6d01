//! Ending a job's processes, and no others. No process id is ever stored, so none can go stale.

use rustix::process::{Pid, Signal};

/// The variable that marks a job's processes.
pub(super) const MARK: &str = "TOOLGATE_JOB";

/// Ends all that this process has started, however far it has detached itself. `leader` is a child
/// that leads a process group, and has not been waited for.
pub(super) fn end_descendants(leader: Option<Pid>) {
    if let Some(group) = leader {
        // It may be empty.
        let _ = rustix::process::kill_process_group(group, Signal::KILL);
    }
    #[cfg(target_os = "linux")]
    linux::end_children();
}

#[cfg(target_os = "linux")]
pub(super) use linux::{adopt_descendants, end_marked};

/// Elsewhere, only the agent's process group is within reach.
#[cfg(not(target_os = "linux"))]
pub(super) fn adopt_descendants() -> std::io::Result<()> {
    Ok(())
}

#[cfg(not(target_os = "linux"))]
pub(super) fn end_marked(_: &str) -> usize {
    0
}

#[cfg(target_os = "linux")]
mod linux {
    use std::time::Duration;
    use std::{fs, io};

    use rustix::process::{self, Pid, PidfdFlags, Signal, WaitOptions};

    use super::MARK;

    /// Bounds the chase after processes that keep forking, or that cannot be killed.
    const ROUNDS: usize = 500;
    const PAUSE: Duration = Duration::from_millis(10);

    /// Makes this process the parent of each descendant whose own parent dies.
    pub(in crate::tools::jobs) fn adopt_descendants() -> io::Result<()> {
        Ok(process::set_child_subreaper(Some(process::getpid()))?)
    }

    /// Each round's victims leave their children to us, for the next.
    pub(super) fn end_children() {
        let line = format!("PPid:\t{}", std::process::id());
        let is_child =
            |pid| read(pid, "status").split(|&byte| byte == b'\n').any(|it| it == line.as_bytes());
        for _ in 0..ROUNDS {
            if end_all(is_child) == 0 {
                break;
            }
            std::thread::sleep(PAUSE);
            while let Ok(Some(_)) = process::wait(WaitOptions::NOHANG) {}
        }
    }

    /// Ends what a dead supervisor left behind, and says how many processes that was.
    pub(in crate::tools::jobs) fn end_marked(mark: &str) -> usize {
        let entry = format!("{MARK}={mark}");
        let is_marked =
            |pid| read(pid, "environ").split(|&byte| byte == 0).any(|it| it == entry.as_bytes());
        let rounds = (0..ROUNDS).map(|_| end_all(is_marked)).take_while(|&ended| ended > 0);
        rounds.inspect(|_| std::thread::sleep(PAUSE)).max().unwrap_or(0)
    }

    /// A descriptor stays with its process, so the second look is at the one that gets the signal,
    /// or else the signal reaches nobody.
    fn end_all(is_ours: impl Fn(Pid) -> bool) -> usize {
        let entries = fs::read_dir("/proc").into_iter().flatten().flatten();
        let pids =
            entries.filter_map(|entry| Pid::from_raw(entry.file_name().to_str()?.parse().ok()?));
        let end = |pid| {
            let handle = process::pidfd_open(pid, PidfdFlags::empty());
            handle.is_ok_and(|it| {
                is_ours(pid) && process::pidfd_send_signal(it, Signal::KILL).is_ok()
            })
        };
        pids.filter(|&pid| is_ours(pid) && end(pid)).count()
    }

    fn read(pid: Pid, name: &str) -> Vec<u8> {
        fs::read(format!("/proc/{}/{name}", pid.as_raw_nonzero())).unwrap_or_default()
    }
}
