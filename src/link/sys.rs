//! The few system calls that the standard library does not wrap.
#![allow(unsafe_code)]

use std::mem::MaybeUninit;
use std::sync::Once;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

/// Sleeps until a descriptor is ready, the time is up or a signal arrives. Callers check for
/// themselves which it was, so an interrupted wait needs no special case.
pub fn poll(descriptors: &mut [libc::pollfd], limit: Duration) {
    let milliseconds = libc::c_int::try_from(limit.as_micros().div_ceil(1000)).unwrap_or(libc::c_int::MAX);
    // SAFETY: the pointer and the length describe one live, exclusively borrowed slice.
    unsafe { libc::poll(descriptors.as_mut_ptr(), descriptors.len() as libc::nfds_t, milliseconds) };
}

/// Has the kernel back the spare room of `bytes` in one go, which is quicker than a fault for each page.
pub fn prefault(bytes: &mut Vec<u8>) {
    #[cfg(target_os = "linux")]
    {
        const PAGE: usize = 4096;
        let room = bytes.spare_capacity_mut();
        let skipped = room.as_ptr().align_offset(PAGE).min(room.len());
        let pages = &mut room[skipped..];
        let length = pages.len() / PAGE * PAGE;
        // SAFETY: the range lies inside the vector's allocation, and this advice changes no content. If the
        // kernel refuses it, the pages fault as usual.
        unsafe { libc::madvise(pages.as_mut_ptr().cast(), length, libc::MADV_POPULATE_WRITE) };
    }
}

/// The effective user id.
pub fn user_id() -> u32 {
    // SAFETY: geteuid has no preconditions and cannot fail.
    unsafe { libc::geteuid() }
}

/// A number that differs between a process and the children it forks, read without a system call.
pub fn fork_count() -> u64 {
    static FORKS: AtomicU64 = AtomicU64::new(0);
    static REGISTER: Once = Once::new();
    extern "C" fn in_child() {
        FORKS.fetch_add(1, Ordering::Relaxed);
    }
    REGISTER.call_once(|| {
        // SAFETY: the handler only touches an atomic, which is allowed in a freshly forked child.
        unsafe { libc::pthread_atfork(None, None, Some(in_child)) };
    });
    FORKS.load(Ordering::Relaxed)
}

/// Runs `spawn` with every signal blocked. A thread started inside inherits that mask, so PHP's
/// handlers (its execution timer among them) keep running on PHP's own thread.
pub fn without_signals<T>(spawn: impl FnOnce() -> T) -> T {
    let mut all = MaybeUninit::<libc::sigset_t>::zeroed();
    let mut previous = MaybeUninit::<libc::sigset_t>::zeroed();
    // SAFETY: both pointers are valid for writes, and sigfillset initialises `all` before it is read.
    unsafe {
        libc::sigfillset(all.as_mut_ptr());
        libc::pthread_sigmask(libc::SIG_SETMASK, all.as_ptr(), previous.as_mut_ptr());
    }
    let result = spawn();
    // SAFETY: the call above filled `previous`.
    unsafe { libc::pthread_sigmask(libc::SIG_SETMASK, previous.as_ptr(), std::ptr::null_mut()) };
    result
}
