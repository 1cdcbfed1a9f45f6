//! PHP's request shutdown: what it has yet to do, and the point at which it ends the response.

use super::sys::Object;
use super::{Val, guarded};

unsafe extern "C" {
    fn ocp_has_object_cleanup() -> bool;
    fn ocp_has_resource_cleanup() -> bool;
    fn ocp_find_mysqli_link(handle: *mut u32) -> *mut Object;
    fn ocp_count_shutdown_functions() -> u32;
    fn ocp_hook_sapi_deactivate(finish_name: *const u8, length: usize, callback: extern "C" fn()) -> bool;
    fn ocp_unhook_sapi_deactivate();
    fn ocp_finish_response();
    fn php_output_end_all();
}

/// Whether a live object has a pending destructor, or belongs to an extension that may act when it is freed.
pub fn has_object_cleanup() -> bool {
    // SAFETY: only reads the object store of the running request.
    unsafe { ocp_has_object_cleanup() }
}

/// Whether a file, socket, child process or other resource with an external effect is open.
pub fn has_resource_cleanup() -> bool {
    // SAFETY: only reads the resource list of the running request.
    unsafe { ocp_has_resource_cleanup() }
}

/// Every live `mysqli` object.
pub fn list_mysqli_links() -> Vec<Val> {
    let mut handle = 0;
    // SAFETY: the function returns null, or a live object with one count for the caller.
    std::iter::from_fn(|| unsafe {
        let link = ocp_find_mysqli_link(&raw mut handle);
        (!link.is_null()).then(|| Val::own_object(link))
    })
    .collect()
}

/// The number of shutdown functions that the request has registered, including those that have run.
pub fn count_shutdown_functions() -> u32 {
    // SAFETY: only reads the request's table of shutdown functions, which may be null.
    unsafe { ocp_count_shutdown_functions() }
}

/// Flushes and closes all output buffers. Runs their handlers.
pub fn end_output_buffers() {
    // SAFETY: the output layer is active while PHP code runs.
    guarded(|| unsafe { php_output_end_all() });
}

/// Has `callback` run at the last step of each request before the SAPI ends the response. Returns `false`
/// and does nothing unless the SAPI defines the function `finish_name`. For module startup only.
pub fn hook_sapi_deactivate(finish_name: &str, callback: extern "C" fn()) -> bool {
    // SAFETY: the name is valid for its length, and no request is running.
    unsafe { ocp_hook_sapi_deactivate(finish_name.as_ptr(), finish_name.len(), callback) }
}

/// Reverts [`hook_sapi_deactivate`].
pub fn unhook_sapi_deactivate() {
    // SAFETY: only restores a function pointer that the hook saved.
    unsafe { ocp_unhook_sapi_deactivate() }
}

/// Ends the response from the callback of [`hook_sapi_deactivate`].
pub fn finish_response_on_deactivate() {
    // SAFETY: the SAPI's request is still open. With the output buffers closed and the headers sent, its finish
    // function reads only the argument count of its frame, and runs no PHP code.
    unsafe { ocp_finish_response() }
}
