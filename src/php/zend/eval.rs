//! Runs PHP code that is embedded in the extension, from inside another extension's function.

use std::ffi::{c_char, c_int};
use std::ptr::null_mut;

use super::engine::executor;
use super::{Frame, Val, Zv, guarded};

unsafe extern "C" {
    fn zend_eval_stringl(code: *const u8, length: usize, result: *mut Zv, name: *const c_char) -> c_int;
}

/// The first argument of the function that the engine is running.
pub fn get_running_argument() -> Option<Val> {
    // SAFETY: the current frame is null or live, and so are its arguments.
    let frame = unsafe { (*executor()).current_execute_data.as_ref() }?;
    Frame::new(frame).arguments().first().map(Zv::to_owned)
}

/// Compiles and runs the statements in `code`, which has no opening tag.
pub fn evaluate_code(code: &str) {
    // SAFETY: the engine copies `code`, which is valid for its length, and accepts a null result.
    guarded(|| unsafe { zend_eval_stringl(code.as_ptr(), code.len(), null_mut(), c"ocp".as_ptr()) });
}
