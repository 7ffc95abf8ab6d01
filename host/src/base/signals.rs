//! Signals that would end the process without a word.
#![expect(unsafe_code, reason = "neither std nor rustix sets a signal's handler")]

use std::ffi::c_int;

use libc::{SIGABRT, SIGBUS, SIGFPE, SIGILL, SIGSEGV, SIGXCPU, SIGXFSZ};

/// Makes a write past `ulimit -f` an error, as on a full disk. A child would inherit an ignored
/// signal, and does not inherit a handler.
pub(crate) fn outlive_file_size_limit() {
    extern "C" fn carry_on(_: c_int) {}
    // SAFETY: the handler does nothing.
    unsafe { handle(SIGXFSZ, carry_on) };
}

/// Turns a crash, exhausted memory or `ulimit -t` into a reason and this exit status. Call it before
/// the engine starts, which takes a guest's faults for itself and passes on the rest.
pub(crate) fn exit_on_crash<const STATUS: u8>() {
    extern "C" fn exit<const STATUS: u8>(_: c_int) {
        let reason =
            b"toolgate: blocked, since the hook crashed or ran out of memory or processor \
                       time; check `ulimit -a`, and run `toolgate doctor`\n";
        let _ = rustix::io::write(rustix::stdio::stderr(), reason);
        // SAFETY: it ends the process, and runs nothing.
        unsafe { libc::_exit(STATUS.into()) }
    }
    for fatal in [SIGABRT, SIGBUS, SIGFPE, SIGILL, SIGSEGV, SIGXCPU] {
        // SAFETY: the handler only calls `write` and `_exit`, which are async-signal-safe.
        unsafe { handle(fatal, exit::<STATUS>) };
    }
}

/// # Safety
///
/// The handler must be async-signal-safe.
unsafe fn handle(signal: c_int, handler: extern "C" fn(c_int)) {
    // SAFETY: all zeros is a valid `sigaction`, with no signal masked.
    let mut action: libc::sigaction = unsafe { std::mem::zeroed() };
    action.sa_sigaction = handler as libc::sighandler_t;
    // The signal may be for a full stack.
    action.sa_flags = libc::SA_ONSTACK | libc::SA_RESTART;
    // SAFETY: the action is valid, and the caller vouches for the handler.
    unsafe { libc::sigaction(signal, &action, std::ptr::null_mut()) };
}
