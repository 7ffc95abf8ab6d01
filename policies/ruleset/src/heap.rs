//! The heap of an instance that lives for one call.
//!
//! Small blocks come from a fixed arena, with a free list for each size. A usual call then never grows
//! the memory, which would cost the host two system calls. All else goes to the usual allocator.
#![allow(unsafe_code, reason = "an allocator has no safe interface")]

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::{Cell, UnsafeCell};
use std::mem::MaybeUninit;
use std::ptr::null_mut;

const SIZE: usize = 256 << 10;
const SMALLEST: usize = 16;
const CLASSES: usize = 11;

#[repr(align(16))]
struct Arena(UnsafeCell<MaybeUninit<[u8; SIZE]>>);

struct Heap {
    arena: Arena,
    used: Cell<usize>,
    /// For blocks of `SMALLEST << index` bytes. A free block starts with the address of the next.
    free: [Cell<*mut u8>; CLASSES],
}

// SAFETY: the host runs a guest on one thread.
unsafe impl Sync for Heap {}

#[global_allocator]
static HEAP: Heap = Heap {
    arena: Arena(UnsafeCell::new(MaybeUninit::zeroed())),
    used: Cell::new(0),
    free: [const { Cell::new(null_mut()) }; CLASSES],
};

fn class(size: usize) -> usize {
    (size.max(SMALLEST).next_power_of_two() / SMALLEST).trailing_zeros() as usize
}

impl Heap {
    fn start(&self) -> *mut u8 {
        self.arena.0.get().cast()
    }

    fn holds(&self, block: *mut u8) -> bool {
        block.addr().wrapping_sub(self.start().addr()) < SIZE
    }
}

// SAFETY: a block of the arena is a multiple of `SMALLEST` from its start, is as large as its class,
// and is either in use or on its class's list. Its address tells it from a block of `System`'s.
unsafe impl GlobalAlloc for Heap {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        let class = class(layout.size());
        if let Some(free) = self.free.get(class).filter(|_| layout.align() <= SMALLEST) {
            let (block, used) = (free.get(), self.used.get());
            if !block.is_null() {
                free.set(unsafe { block.cast::<*mut u8>().read() });
                return block;
            }
            if used + (SMALLEST << class) <= SIZE {
                self.used.set(used + (SMALLEST << class));
                return self.start().wrapping_add(used);
            }
        }
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        if self.holds(block) {
            unsafe { block.cast::<*mut u8>().write(self.free[class(layout.size())].replace(block)) }
        } else {
            unsafe { System.dealloc(block, layout) }
        }
    }

    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        if !self.holds(block) {
            return unsafe { System.realloc(block, layout, size) };
        }
        if class(size) == class(layout.size()) {
            return block;
        }
        let moved = unsafe { self.alloc(Layout::from_size_align_unchecked(size, layout.align())) };
        if !moved.is_null() {
            unsafe {
                block.copy_to_nonoverlapping(moved, layout.size().min(size));
                self.dealloc(block, layout);
            }
        }
        moved
    }
}
