//! Compiling a stranger's component in a child process. No fuel or deadline governs a compiler, and
//! even to parse Wasm can hang or exhaust memory, so this process never looks at the bytes.

use std::io::{self, Read, Write};
use std::process::{ExitCode, Stdio};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::process::Command;
use wasmtime::Engine;
use wasmtime::component::{Component, Linker};

use super::engine::{self, Allocation};
use super::inspection::{World, outline};
use super::load::{self, LoadError};
use super::shelf::{Linked, Policy};
use super::{Ruleset, Sandbox, Triage};
use crate::base::limits;

/// The limit on both the clock and the processors.
const TIME: Duration = Duration::from_secs(120);
const MEMORY: u64 = 2 << 30;
const CODE: usize = 64 << 20;
const PAGE: u64 = 64 << 10;
/// The child's first byte, which says what follows.
const RULESET: u8 = b'r';
const TRIAGE: u8 = b't';
const REFUSAL: u8 = b'!';

/// Why a component is of no use. It continues "the component".
#[derive(Debug, Clone, thiserror::Error)]
#[error("{0}")]
pub(crate) struct Unfit(String);

/// What our own child wrote. Nothing else makes one, so no other bytes are run as machine code.
pub(crate) struct Compiled(Vec<u8>);

/// A custom component, ready to instantiate.
#[derive(Clone)]
pub(crate) enum Custom {
    Ruleset(Arc<Policy<Ruleset>>),
    Triage(Arc<Policy<Triage>>),
}

impl Custom {
    pub(crate) fn world(&self) -> World {
        match self {
            Self::Ruleset(_) => World::Ruleset,
            Self::Triage(_) => World::Triage,
        }
    }
}

impl Compiled {
    /// The outer error is this machine's, and the inner one the component's. To drop the future kills
    /// the child.
    pub(crate) async fn of(wasm: &[u8]) -> Result<Result<Self, Unfit>> {
        // After an upgrade, the path would lead to another release.
        let this = if cfg!(target_os = "linux") {
            "/proc/self/exe".into()
        } else {
            std::env::current_exe()?
        };
        Ok(output(Command::new(this).arg("precompile"), wasm, TIME).await?.map(Self))
    }

    pub(crate) fn size(&self) -> usize {
        self.0.len()
    }
}

async fn output(
    command: &mut Command,
    input: &[u8],
    time: Duration,
) -> Result<Result<Vec<u8>, Unfit>> {
    command.env_clear().current_dir("/").kill_on_drop(true);
    // Out of reach of the terminal's Ctrl-C, which would pass for the component's fault.
    command.process_group(0).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null());
    let mut child = command.spawn().context("cannot start the compiler")?;
    let (mut stdin, stdout) = child.stdin.take().zip(child.stdout.take()).context("no pipes")?;
    let mut written = Vec::new();
    let talk = async {
        // A child that stops reading has died, which its status shows.
        let _ = stdin.write_all(input).await;
        drop(stdin);
        stdout.take(CODE as u64 + 1).read_to_end(&mut written).await?;
        child.wait().await
    };
    let Ok(status) = tokio::time::timeout(time, talk).await else {
        child.kill().await?;
        return Ok(Err(Unfit(format!("takes over {time:?} to compile. Make it smaller"))));
    };
    Ok(match (status?, written.split_first()) {
        (status, _) if !status.success() => Err(Unfit(format!(
            "stopped the compiler ({status}), which has {} GiB of memory and {TIME:?} of processor \
             time. Make it smaller or simpler",
            MEMORY >> 30
        ))),
        (_, Some((&REFUSAL, cause))) => Err(Unfit(String::from_utf8_lossy(cause).into_owned())),
        _ => Ok(written),
    })
}

/// The child: a component on standard input, and its code or a refusal on standard output.
pub(crate) fn precompile() -> Result<ExitCode> {
    // The compiler's threads start later, and inherit this.
    rustix::process::setpriority_process(None, 19)?;
    for (resource, most) in
        [(Resource::Data, MEMORY), (Resource::Cpu, TIME.as_secs()), (Resource::Core, 0)]
    {
        let most = Some(getrlimit(resource).maximum.map_or(most, |hard| hard.min(most)));
        setrlimit(resource, Rlimit { current: most, maximum: most })?;
    }
    let mut wasm = Vec::new();
    io::stdin().read_to_end(&mut wasm)?;
    // The code is the same as for a pool, whose reservations would count against the limit.
    let (kind, body) = compile(&engine::start(Allocation::OnDemand)?, &wasm)
        .unwrap_or_else(|cause| (REFUSAL, limits::clip(cause, limits::MESSAGE).into()));
    let mut out = io::stdout().lock();
    out.write_all(&[kind]).and_then(|()| out.write_all(&body)).and_then(|()| out.flush())?;
    Ok(ExitCode::SUCCESS)
}

fn compile(engine: &Engine, wasm: &[u8]) -> Result<(u8, Vec<u8>), String> {
    if Engine::detect_precompiled(wasm).is_some() {
        return Err("is machine code, which is never accepted. Send the `.wasm` file".into());
    }
    let (kind, world) = match outline(wasm).and_then(|(world, _)| world) {
        Some(World::Triage) => (TRIAGE, load::TRIAGE),
        Some(World::Ruleset) | None => (RULESET, load::RULESET),
        Some(World::Authority) => {
            return Err("is of the world `authority`, and a service starts no jobs. Send a \
                        `ruleset` or a `triage`"
                .into());
        }
    };
    load::inspect(wasm, &world).map_err(|error| error.to_string())?;
    match engine.precompile_component(wasm) {
        Ok(code) if code.len() < CODE => Ok((kind, code)),
        Ok(_) => Err(format!("compiles to over {} MiB. Make it smaller", CODE >> 20)),
        Err(error) => Err(LoadError::Invalid(format!("{error:#}")).to_string()),
    }
}

impl Sandbox {
    /// Loads and links code, for instances that may have `memory` bytes. It runs none of it.
    pub(crate) fn adopt(
        &self,
        Compiled(written): &Compiled,
        digest: String,
        memory: usize,
    ) -> Result<Custom, Unfit> {
        let (kind, code) = written.split_first().unwrap_or((&REFUSAL, &[]));
        #[expect(unsafe_code, reason = "wasmtime cannot authenticate machine code")]
        // SAFETY: a `Compiled` holds all that `precompile` wrote to a pipe, in a process of this very
        // binary that ended well. After its first byte, that is the output of `precompile_component`.
        let component = unsafe { Component::deserialize(&self.compiler.engine, code) };
        let component = component.map_err(|error| {
            Unfit(format!("does not fit the pool of instances ({error:#}). Make it simpler"))
        })?;
        let pages = component.resources_required().and_then(|it| it.max_initial_memory_size);
        if let Some(start) =
            pages.map(|it| it.saturating_mul(PAGE)).filter(|it| *it > memory as u64)
        {
            return Err(Unfit(format!(
                "starts with {start} bytes of memory, and the limit is {memory}. Make it start smaller"
            )));
        }
        match *kind {
            TRIAGE => link(&component, digest).map(Custom::Triage),
            _ => link(&component, digest).map(Custom::Ruleset),
        }
    }
}

fn link<P: Linked>(component: &Component, digest: String) -> Result<Arc<Policy<P>>, Unfit> {
    let mut linker = Linker::new(component.engine());
    let pre = P::define_imports(&mut linker).and_then(|()| linker.instantiate_pre(component));
    let pre = pre.and_then(P::check_exports).map_err(|error| {
        let cause = format!("{error:#}");
        Unfit(LoadError::Mismatch { world: P::WORLD.name, cause }.to_string())
    })?;
    Ok(Arc::new(Policy { digest, pre }))
}

#[cfg(test)]
mod tests {
    use super::*;

    async fn run(script: &str, time: Duration) -> Result<Vec<u8>, Unfit> {
        output(Command::new("/bin/sh").args(["-c", script]), b"input", time).await.unwrap()
    }

    #[tokio::test]
    async fn only_the_output_of_a_child_that_ends_well_counts() {
        assert_eq!(run("/bin/cat; printf %s \"$CARGO\"", TIME).await.unwrap(), b"input");
        assert!(run("printf rcode; exit 1", TIME).await.unwrap_err().0.contains("stopped"));
        assert_eq!(run("printf '!no'", TIME).await.unwrap_err().0, "no");
    }

    #[tokio::test]
    async fn a_late_child_is_killed() {
        let folder = tempfile::tempdir().unwrap();
        let file = folder.path().join("pid");
        let script = format!("echo $$ > '{}'; exec /bin/sleep 600", file.display());
        assert!(run(&script, Duration::from_secs(2)).await.unwrap_err().0.contains("takes over"));
        let pid = std::fs::read_to_string(file).unwrap().trim().parse().unwrap();
        let pid = rustix::process::Pid::from_raw(pid).unwrap();
        assert_eq!(rustix::process::test_kill_process(pid), Err(rustix::io::Errno::SRCH));
    }
}
