//! PHP's heap and the C allocator, as far as they account for the extension's own memory.

use std::alloc::Layout;

use super::guarded;
use super::value::is_heap_alive;

/// A block of PHP's heap that is never written. It counts towards `memory_limit` but takes no physical memory.
pub struct Reservation(*mut u8);

/// Reserves `byte_count` bytes until the result is dropped or the request ends. Exceeding `memory_limit` is PHP's
/// usual fatal error.
pub fn reserve_memory(byte_count: usize) -> Reservation {
    let layout = Layout::array::<u8>(byte_count).unwrap_or(Layout::new::<u8>());
    Reservation(guarded(|| ext_php_rs::alloc::emalloc(layout)))
}

impl Drop for Reservation {
    fn drop(&mut self) {
        if is_heap_alive() {
            // SAFETY: the block is from this request's heap, because request memory is reset between requests.
            unsafe { ext_php_rs::alloc::efree(self.0) };
        }
    }
}

/// Returns the C allocator's free pages to the system. glibc keeps those below its highest allocation.
pub fn trim_allocator() {
    // SAFETY: `malloc_trim` has no preconditions.
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    unsafe {
        libc::malloc_trim(0);
    }
}
