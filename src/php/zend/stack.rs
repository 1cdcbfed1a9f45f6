//! The files on the engine's call stack.

use std::marker::PhantomData;

use ext_php_rs::ffi;

use super::engine::executor;
use super::sys::{self, Str};
use super::value::string_bytes;

/// The name of a file whose code is running.
#[derive(Clone, Copy)]
pub struct File<'a>(*mut Str, PhantomData<&'a [u8]>);

impl<'a> File<'a> {
    /// The path, as `__FILE__` has it.
    pub fn name(self) -> &'a [u8] {
        // SAFETY: the running function keeps its file's name alive.
        unsafe { string_bytes(self.0) }
    }

    /// Tells files apart without reading their names. The address alone would not: a name can be freed,
    /// and another put in its place.
    #[inline(always)]
    pub fn identity(self) -> (usize, u64) {
        // SAFETY: as above. Only a string that is not shared lacks its hash.
        unsafe {
            let hash = (*self.0).hash;
            (self.0.addr(), if hash == 0 { sys::zend_string_hash_func(self.0) } else { hash })
        }
    }
}

/// The first answer that `visit` gives for the file of one of the innermost `depth` frames. It may not run
/// PHP code.
#[inline(always)]
pub fn find_on_stack<R>(depth: usize, mut visit: impl FnMut(File<'_>) -> Option<R>) -> Option<R> {
    // SAFETY: the frames that lead to a running handler are all live, and so are their functions. Only the
    // placeholders that the engine puts between them have none. All but internal functions are op arrays.
    unsafe {
        let mut next = (*executor()).current_execute_data;
        for _ in 0..depth {
            let frame = next.as_ref()?;
            next = frame.prev_execute_data;
            let function = frame.func;
            if function.is_null() || u32::from((*function).type_) == ffi::ZEND_INTERNAL_FUNCTION {
                continue;
            }
            let name = (*function).op_array.filename;
            if !name.is_null()
                && let Some(answer) = visit(File(name.cast(), PhantomData))
            {
                return Some(answer);
            }
        }
    }
    None
}
