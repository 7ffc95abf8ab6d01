//! The settings of the Wasm engine.

use std::thread;
use std::time::Duration;

use anyhow::{Context, Result};
use wasmtime::{Config, Enabled, Engine, PoolingAllocationConfig};

/// How often a running guest is made to look at its deadline.
const TICK: Duration = Duration::from_millis(50);

/// Well below the 2 MiB of the threads and fibers that run guests: an overflow of the native stack
/// would abort the process, where this one traps.
const WASM_STACK: usize = 1 << 20;

/// Instances that can live at once in a pool. Each reserves 4 GiB of address space.
const SLOTS: u32 = 1_000;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Allocation {
    /// Cheapest for one decision.
    OnDemand,
    Pooled,
}

/// A slot's memory is put back to the component's image before it is used again, so nothing passes
/// from one decision to the next.
fn pool() -> PoolingAllocationConfig {
    let mut pool = PoolingAllocationConfig::new();
    pool.total_component_instances(SLOTS)
        .total_core_instances(8 * SLOTS)
        .total_memories(SLOTS)
        .total_tables(4 * SLOTS)
        .total_stacks(SLOTS)
        // So that no component takes many slots.
        .max_core_instances_per_component(32)
        .max_memories_per_component(2)
        .max_tables_per_component(8)
        .max_unused_warm_slots(32)
        .linear_memory_keep_resident(2 << 20)
        .table_keep_resident(64 << 10)
        .pagemap_scan(Enabled::Auto);
    pool
}

/// A metered, deterministic engine, with a thread that advances its epoch while it lives.
pub(super) fn start(allocation: Allocation) -> Result<Engine> {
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
    if allocation == Allocation::Pooled {
        config.allocation_strategy(pool());
    }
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
