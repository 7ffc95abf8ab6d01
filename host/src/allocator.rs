//! The binary's allocator. mimalloc makes each decision of a long-lived process cheaper, but its
//! first allocations cost a hook more than it could save. So the system's serves until [`settle_in`].
#![allow(unsafe_code, reason = "an allocator has no safe interface")]

use std::alloc::{GlobalAlloc, Layout, System};
use std::sync::atomic::{AtomicBool, Ordering};

use mimalloc::MiMalloc;

static SETTLED: AtomicBool = AtomicBool::new(false);

#[global_allocator]
static ALLOCATOR: Allocator = Allocator;

struct Allocator;

/// Call it before any other thread starts.
pub(crate) fn settle_in() {
    SETTLED.store(true, Ordering::Relaxed);
}

fn is_settled() -> bool {
    SETTLED.load(Ordering::Relaxed)
}

fn is_mimallocs(block: *mut u8) -> bool {
    // SAFETY: it takes any address.
    is_settled() && unsafe { libmimalloc_sys::mi_any_heap_contains(block.cast()) }
}

// SAFETY: a block goes back to the allocator that it came from.
unsafe impl GlobalAlloc for Allocator {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        unsafe { if is_settled() { MiMalloc.alloc(layout) } else { System.alloc(layout) } }
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        if is_mimallocs(block) {
            unsafe { MiMalloc.dealloc(block, layout) }
        } else {
            unsafe { System.dealloc(block, layout) }
        }
    }

    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        if is_mimallocs(block) {
            unsafe { MiMalloc.realloc(block, layout, size) }
        } else {
            unsafe { System.realloc(block, layout, size) }
        }
    }
}
