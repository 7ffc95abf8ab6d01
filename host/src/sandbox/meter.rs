//! What one instance may spend, and how its end is reported.

use std::time::Instant;

use wasmtime::{ResourceLimiter, Trap};

use crate::base::limits::{self, Limits};

/// Core instances, memories or tables in one component, which holds several of each.
pub(super) const CORE_ITEMS: usize = 32;

/// A limit that a guest ran into.
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
pub(crate) enum Exhausted {
    #[error("ran out of fuel")]
    Fuel,
    #[error("ran out of time")]
    Time,
    #[error("ran out of memory")]
    Memory,
    #[error("ran out of stack")]
    Stack,
    #[error("made too many calls to the host")]
    HostCalls,
    #[error("passed too much data to or from the host")]
    Traffic,
    #[error("asked too many questions about the disk")]
    Questions,
    #[error("gave too many answers")]
    Answers,
    #[error("called the model too often")]
    ModelCalls,
}

/// Why a guest gave no answer. Each message continues "the ruleset NAME".
#[derive(Debug, thiserror::Error)]
pub(crate) enum RunError {
    #[error(transparent)]
    Exhausted(Exhausted),
    #[error("failed: {0}")]
    Failed(String),
    #[error("crashed: {0}")]
    Crashed(String),
}

impl RunError {
    /// The guest's own `err`.
    pub(super) fn failed(message: String) -> Self {
        Self::Failed(limits::clip(message, limits::MESSAGE))
    }

    /// A panicking guest logs its message and then traps, so `last_log` is the cause of a trap.
    pub(super) fn trapped(error: &wasmtime::Error, last_log: Option<&str>) -> Self {
        if let Some(limit) = error.downcast_ref::<Exhausted>() {
            return Self::Exhausted(*limit);
        }
        match (error.downcast_ref::<Trap>(), last_log) {
            (Some(Trap::OutOfFuel), _) => Self::Exhausted(Exhausted::Fuel),
            (Some(Trap::StackOverflow), _) => Self::Exhausted(Exhausted::Stack),
            (Some(Trap::UnreachableCodeReached), Some(message)) => Self::Crashed(message.into()),
            _ => Self::Crashed(limits::clip(format!("{error:#}"), limits::MESSAGE)),
        }
    }
}

/// The budgets that fuel does not cover. They are cumulative: wasmtime's own reset at each call.
pub(super) struct Meter {
    pub(super) deadline: Instant,
    calls: usize,
    traffic: usize,
    memory: usize,
}

impl Meter {
    pub(super) fn new(limits: &Limits, input_size: usize, deadline: Instant) -> Self {
        Self {
            deadline,
            calls: limits::HOST_CALLS.of(input_size),
            traffic: limits::TRAFFIC.of(input_size),
            memory: limits.memory,
        }
    }

    /// Charges for one host call and the data that it moves either way, and hands the data on.
    pub(super) fn pass<T: Size>(&mut self, data: T) -> wasmtime::Result<T> {
        spend(&mut self.calls, 1, Exhausted::HostCalls)?;
        // Fuel does not count the host's time.
        if self.calls.is_multiple_of(256) {
            self.check_time()?;
        }
        self.charge(data.size())?;
        Ok(data)
    }

    pub(super) fn charge(&mut self, bytes: usize) -> wasmtime::Result<()> {
        spend(&mut self.traffic, bytes, Exhausted::Traffic)
    }

    pub(super) fn check_time(&self) -> wasmtime::Result<()> {
        if Instant::now() < self.deadline { Ok(()) } else { Err(Exhausted::Time.into()) }
    }
}

pub(super) fn spend(left: &mut usize, cost: usize, limit: Exhausted) -> wasmtime::Result<()> {
    *left = left.checked_sub(cost).ok_or(limit)?;
    Ok(())
}

/// wasmtime's `StoreLimits` caps each memory alone. This caps their sum, and traps, so that a
/// guest cannot carry on with half its work done.
impl ResourceLimiter for Meter {
    fn memory_growing(
        &mut self,
        now: usize,
        to: usize,
        _: Option<usize>,
    ) -> wasmtime::Result<bool> {
        spend(&mut self.memory, to.saturating_sub(now), Exhausted::Memory)?;
        Ok(true)
    }

    fn table_growing(&mut self, now: usize, to: usize, _: Option<usize>) -> wasmtime::Result<bool> {
        let bytes = to.saturating_sub(now).saturating_mul(size_of::<usize>());
        spend(&mut self.memory, bytes, Exhausted::Memory)?;
        Ok(true)
    }

    // By default the guest would be told, and could go on.
    fn memory_grow_failed(&mut self, _: wasmtime::Error) -> wasmtime::Result<()> {
        Err(Exhausted::Memory.into())
    }

    fn table_grow_failed(&mut self, _: wasmtime::Error) -> wasmtime::Result<()> {
        Err(Exhausted::Memory.into())
    }

    fn instances(&self) -> usize {
        CORE_ITEMS
    }

    fn tables(&self) -> usize {
        CORE_ITEMS
    }

    fn memories(&self) -> usize {
        CORE_ITEMS
    }
}

/// Roughly the bytes that a value takes to copy.
pub(super) trait Size {
    fn size(&self) -> usize;
}

impl Size for () {
    fn size(&self) -> usize {
        0
    }
}

impl Size for String {
    fn size(&self) -> usize {
        size_of::<Self>() + self.len()
    }
}

impl<T: Size> Size for Option<T> {
    fn size(&self) -> usize {
        1 + self.as_ref().map_or(0, T::size)
    }
}

impl<T: Size> Size for Vec<T> {
    fn size(&self) -> usize {
        self.iter().map(T::size).sum()
    }
}

impl<A: Size, B: Size> Size for (A, B) {
    fn size(&self) -> usize {
        self.0.size() + self.1.size()
    }
}

impl<T> Size for wasmtime::component::Resource<T> {
    fn size(&self) -> usize {
        size_of::<Self>()
    }
}

#[cfg(test)]
mod tests {
    use wasmtime::{Engine, Instance, Module, Store};

    use super::*;

    #[test]
    fn growth_that_fails_below_the_limit_traps_too() {
        for (item, growth) in [
            ("(memory 1 1)", "(memory.grow (i32.const 1))"),
            ("(table 1 1 funcref)", "(table.grow (ref.null func) (i32.const 1))"),
        ] {
            let text = format!("(module {item} (func $grow (drop {growth})) (start $grow))");
            let engine = Engine::default();
            let module = Module::from_binary(&engine, &wat::parse_str(text).unwrap()).unwrap();
            let mut store = Store::new(&engine, Meter::new(&Limits::default(), 0, Instant::now()));
            store.limiter(|meter| meter);
            let error = Instance::new(&mut store, &module, &[]).unwrap_err();
            assert_eq!(error.downcast_ref(), Some(&Exhausted::Memory), "{item}");
        }
    }
}
