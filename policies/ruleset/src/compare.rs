//! Comparing bytes eight at a time. The toolchain's own `memcmp` takes them singly, and paths share
//! long starts.
#![allow(unsafe_code, reason = "it replaces a C function")]

/// # Safety
///
/// Both must point to `length` readable bytes.
#[unsafe(no_mangle)]
unsafe extern "C" fn memcmp(a: *const u8, b: *const u8, length: usize) -> i32 {
    let word = |start: *const u8, at| unsafe { start.add(at).cast::<u64>().read_unaligned() };
    let mut at = 0;
    while length - at >= 8 && word(a, at) == word(b, at) {
        at += 8;
    }
    while at < length {
        let difference = unsafe { i32::from(*a.add(at)) - i32::from(*b.add(at)) };
        if difference != 0 {
            return difference;
        }
        at += 1;
    }
    0
}
