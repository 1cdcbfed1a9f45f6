//! What the SAPI says of the request.

use std::ffi::CStr;

use ext_php_rs::ffi;

/// Whether the request's HTTP method is GET or HEAD.
pub fn is_safe_request_method() -> bool {
    // SAFETY: reads one field of the SAPI's globals, which is null or a C string that lasts for the request.
    unsafe {
        let method = (*ffi::ext_php_rs_sapi_globals()).request_info.request_method;
        !method.is_null() && matches!(CStr::from_ptr(method).to_bytes(), b"GET" | b"HEAD")
    }
}
