//! The settings of the Wasm engine.

use std::thread;
use std::time::Duration;

use anyhow::{Context, Result};
use wasmtime::{Config, Engine};

/// How often a running guest is made to look at its deadline.
const TICK: Duration = Duration::from_millis(50);

/// Well below the 2 MiB of the threads and fibers that run guests: an overflow of the native stack
/// would abort the process, where this one traps.
const WASM_STACK: usize = 1 << 20;

/// A metered, deterministic engine, with a thread that advances its epoch while it lives.
pub(super) fn start() -> Result<Engine> {
    let mut config = Config::new();
    config
        .consume_fuel(true)
        .epoch_interruption(true)
        .max_wasm_stack(WASM_STACK)
        .cranelift_nan_canonicalization(true)
        .wasm_relaxed_simd(false)
        .wasm_memory64(false)
        // Nothing reads a guest's backtrace, and these tables cost time at every start.
        .wasm_backtrace_max_frames(None)
        .generate_address_map(false)
        .native_unwind_info(false);
    let engine = Engine::new(&config)?;

    let weak = engine.weak();
    thread::Builder::new()
        .name("toolgate-epoch".into())
        .spawn(move || {
            loop {
                thread::sleep(TICK);
                let Some(engine) = weak.upgrade() else { break };
                engine.increment_epoch();
            }
        })
        .context("cannot start the thread that enforces deadlines")?;
    Ok(engine)
}
