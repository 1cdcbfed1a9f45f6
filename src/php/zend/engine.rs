//! The running engine: calls into PHP, fatal errors, exceptions, globals and the log.

use std::cell::{Cell, RefCell};
use std::ffi::{CStr, CString, c_int, c_void};
use std::ops::Deref;
use std::panic::resume_unwind;
use std::ptr::null_mut;

use ext_php_rs::ffi;

use super::sys::{self, Object, Table};
use super::value::string_bytes;
use super::{Array, Val, Zv};
use crate::clock::{Micros, SECOND};

/// A static that only PHP's one thread uses. Unlike a thread-local, it costs nothing to reach.
pub struct Shared<T>(T);

// SAFETY: the build refuses a thread-safe PHP, and no thread of ours uses these.
unsafe impl<T> Sync for Shared<T> {}

impl<T> Shared<T> {
    /// Wraps `value`.
    pub const fn new(value: T) -> Self {
        Self(value)
    }
}

impl<T> Deref for Shared<T> {
    type Target = T;

    #[inline(always)]
    fn deref(&self) -> &T {
        &self.0
    }
}

/// A mutable [`Shared`]. No borrow of one may be held while PHP code runs.
pub struct Global<T>(Shared<RefCell<T>>);

impl<T> Global<T> {
    /// Wraps `value`.
    pub const fn new(value: T) -> Self {
        Self(Shared(RefCell::new(value)))
    }
}

impl<T> Global<T> {
    /// Ends a borrow that a fatal error jumped over. Call it only where the engine has just entered Rust,
    /// and none can be live: no borrow is held while PHP code runs.
    #[inline(always)]
    pub fn free(&self) {
        if self.try_borrow_mut().is_err() {
            let cell = std::ptr::from_ref::<RefCell<T>>(self).cast_mut();
            // SAFETY: the borrower's frame is gone. The value is moved into a new cell in the same place,
            // all of which is interiorly mutable.
            unsafe { cell.write(RefCell::new(self.as_ptr().read())) };
        }
    }
}

impl<T> Deref for Global<T> {
    type Target = RefCell<T>;

    #[inline(always)]
    fn deref(&self) -> &RefCell<T> {
        &self.0
    }
}

/// What unwinds the Rust frames between a fatal error and the handler that passes it on.
pub(super) struct Bailout;

/// Runs `work`, which calls the engine and owns nothing that needs dropping. After a fatal error in it,
/// Rust unwinds to [`super::run_handler`], so that destructors run.
pub fn guarded<F: FnOnce() -> R, R>(work: F) -> R {
    unsafe extern "C" fn enter<F: FnOnce() -> R, R>(context: *const c_void) -> *const c_void {
        // SAFETY: the context is the pair below, which outlives the call.
        let (work, result) = unsafe { &mut *context.cast_mut().cast::<(Option<F>, Option<R>)>() };
        *result = work.take().map(|work| work());
        context
    }
    let (mut context, mut unused) = ((Some(work), None::<R>), null_mut());
    // SAFETY: `enter` gets the context that it expects.
    unsafe { ffi::ext_php_rs_zend_try_catch(enter::<F, R>, (&raw mut context).cast(), &raw mut unused) };
    context.1.unwrap_or_else(|| resume_unwind(Box::new(Bailout)))
}

#[inline(always)]
pub(super) fn executor() -> *mut ffi::zend_executor_globals {
    &raw mut ffi::executor_globals
}

/// One of the engine's tables, which live as long as the request.
fn table(table: *const ffi::HashTable) -> Array<'static> {
    // SAFETY: the callers pass tables of the executor, which is running.
    Array(unsafe { &*table.cast::<Table>() })
}

/// Whether an exception, or an `exit`, is on its way up.
#[inline]
pub fn has_exception() -> bool {
    // SAFETY: reads one field of the executor.
    unsafe { !(*executor()).exception.is_null() }
}

/// Catches the pending exception and returns its class. An `exit` cannot be caught, and gives `None`.
pub fn catch_exception() -> Option<String> {
    // SAFETY: a pending exception is a live object, and so are its class and that class's name.
    unsafe {
        let exception = (*executor()).exception.cast::<Object>();
        if exception.is_null() || sys::zend_is_unwind_exit(exception) || sys::zend_is_graceful_exit(exception)
        {
            return None;
        }
        let class = string_bytes((*(*exception).class).name.cast()).escape_ascii().to_string();
        guarded(|| sys::zend_clear_exception());
        Some(class.replace(r"\\", r"\"))
    }
}

/// The exceptions that the extension throws.
#[derive(Clone, Copy)]
pub enum Throwable {
    /// `TypeError`.
    Type,
    /// `ValueError`.
    Value,
    /// `RuntimeException`.
    Runtime,
}

/// Throws, unless something else is already being thrown.
pub fn throw(kind: Throwable, message: &str) {
    let message = c_string(message);
    // SAFETY: the classes are the engine's own, set before any request; the message is copied.
    guarded(|| unsafe {
        let class = match kind {
            Throwable::Type => ffi::zend_ce_type_error,
            Throwable::Value => ffi::zend_ce_value_error,
            Throwable::Runtime => sys::spl_ce_RuntimeException,
        };
        if !has_exception() {
            ffi::zend_throw_exception(class, message.as_ptr(), 0);
        }
    });
}

/// Writes a line to PHP's error log.
pub fn log(message: &str) {
    let line = c_string(&format!("Oxide Cache: {message}"));
    // SAFETY: the line is a C string, and is not kept.
    guarded(|| unsafe { sys::php_log_err_with_severity(line.as_ptr(), libc::LOG_NOTICE) });
}

fn c_string(text: &str) -> CString {
    CString::new(text.replace('\0', r"\0")).unwrap_or_default()
}

fn function(lowercase_name: &str) -> Option<*mut ffi::zend_function> {
    // SAFETY: reads one field of the executor.
    let functions = table(unsafe { (*executor()).function_table });
    functions.find(lowercase_name.as_bytes()).map(Zv::pointer)
}

/// Whether a global function is defined.
pub fn function_exists(lowercase_name: &str) -> bool {
    function(lowercase_name).is_some()
}

/// Calls a global function. `None` if it does not exist, or threw.
pub fn call_function(lowercase_name: &str, arguments: &[Val]) -> Option<Val> {
    let function = function(lowercase_name)?;
    let (count, arguments) = (arguments.len() as u32, arguments.as_ptr().cast());
    // SAFETY: the function is in the table for the whole request; the engine copies the arguments.
    returned(|result| unsafe {
        sys::zend_call_known_function(function, null_mut(), null_mut(), result, count, arguments, null_mut());
    })
}

/// Calls a callable. `None` if it threw.
pub fn call(callable: &Zv, arguments: &[Val]) -> Option<Val> {
    let (count, arguments) = (arguments.len() as u32, arguments.as_ptr().cast());
    // SAFETY: the engine checks the callable, and copies the arguments.
    returned(|result| unsafe {
        sys::_call_user_function_impl(null_mut(), callable, result, count, arguments, null_mut());
    })
}

/// The value that `work` leaves in a zval, unless an exception is pending before or after.
pub(super) fn returned(work: impl FnOnce(*mut Zv)) -> Option<Val> {
    if has_exception() {
        return None;
    }
    let mut result = Zv::raw(0, sys::UNDEF.into());
    guarded(|| work(&raw mut result));
    let result = Val(result);
    match result.kind() {
        _ if has_exception() => None,
        sys::UNDEF => None,
        sys::REFERENCE => Some(result.resolved().to_owned()),
        _ => Some(result),
    }
}

/// Whether `value` is a `Closure`.
#[inline]
pub fn is_closure(value: &Zv) -> bool {
    // SAFETY: the zval keeps an object alive, and the class is the engine's own.
    value.is_object() && unsafe { (*value.pointer::<Object>()).class == sys::zend_ce_closure }
}

/// Whether `value` can be called. It may autoload a class.
pub fn is_callable(value: &Zv) -> bool {
    // SAFETY: the check accepts any zval, and all its outputs are optional.
    is_closure(value)
        || guarded(|| unsafe {
            sys::zend_is_callable_ex(value, null_mut(), 0, null_mut(), null_mut(), null_mut())
        })
}

/// A global constant.
#[inline]
pub fn constant(name: &str) -> Option<&'static Zv> {
    // SAFETY: reads one field of the executor.
    let constants = table(unsafe { (*executor()).zend_constants });
    // SAFETY: a constant starts with its value, and stays as it is until the request ends.
    constants.find(name.as_bytes()).map(|entry| unsafe { &*entry.pointer::<Zv>() })
}

/// A global variable.
pub fn variable(name: &str) -> Option<Val> {
    // SAFETY: takes the address of one field of the executor.
    table(unsafe { &raw const (*executor()).symbol_table }).get(name.as_bytes()).map(Zv::to_owned)
}

/// `$_SERVER`, which PHP fills only once something asks for it.
pub fn server_variables() -> Option<Val> {
    variable("_SERVER").or_else(|| {
        // SAFETY: the name is valid for its length.
        guarded(|| unsafe { sys::zend_is_auto_global_str(b"_SERVER".as_ptr(), 7) });
        variable("_SERVER")
    })
}

/// An environment variable, as PHP's `getenv()` finds it: the request's first, then the process's.
pub fn environment(name: &CStr) -> Option<Vec<u8>> {
    // SAFETY: both functions take a C string and give one or null; the SAPI's copy is ours to free.
    unsafe {
        let copy = sys::sapi_getenv(name.as_ptr(), name.count_bytes());
        let value = if copy.is_null() { libc::getenv(name.as_ptr()) } else { copy };
        let bytes = (!value.is_null()).then(|| CStr::from_ptr(value).to_bytes().to_vec());
        if !copy.is_null() {
            ext_php_rs::alloc::efree(copy.cast());
        }
        bytes
    }
}

/// The name that `PHP_SAPI` has.
pub fn sapi_name() -> &'static [u8] {
    // SAFETY: every SAPI sets its name to a static C string before it starts the engine.
    unsafe { CStr::from_ptr(ffi::sapi_module.name) }.to_bytes()
}

/// Runs a function at the last moment at which values can be released: after every module's shutdown,
/// which may still use the cache, and before the engine frees the objects.
pub struct LastCall(Shared<Cell<c_int>>);

impl LastCall {
    /// One that is yet to be registered.
    pub const fn new() -> Self {
        Self(Shared::new(Cell::new(0)))
    }

    /// Sets the function, when the module starts.
    pub fn register(&self, function: extern "C" fn(*mut c_void), module: c_int) {
        // SAFETY: the name is static, and the function has a resource destructor's signature.
        self.0
            .set(unsafe { sys::zend_register_list_destructors_ex(function, None, c"ocp".as_ptr(), module) });
    }

    /// Has it called at the end of this request, when the engine closes its resources.
    pub fn arm(&self) {
        // SAFETY: the kind was registered, and its destructor ignores the pointer.
        unsafe { sys::zend_register_resource(null_mut(), self.0.get()) };
    }
}

/// Reads `CLOCK_MONOTONIC`, which a step of the wall clock does not affect.
#[inline]
pub fn read_monotonic_clock() -> Micros {
    read_clock(libc::CLOCK_MONOTONIC)
}

/// [`read_monotonic_clock`] as of the kernel's last tick, which is several times faster to read.
#[inline]
pub fn read_coarse_monotonic_clock() -> Micros {
    read_clock(cfg_select! {
        target_os = "linux" => libc::CLOCK_MONOTONIC_COARSE,
        _ => libc::CLOCK_MONOTONIC,
    })
}

#[inline]
fn read_clock(clock_id: libc::clockid_t) -> Micros {
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: the pointer is to a local timespec.
    unsafe { libc::clock_gettime(clock_id, &raw mut time) };
    time.tv_sec as u64 * SECOND + time.tv_nsec as u64 / 1000
}

/// Prints the extension's table in `phpinfo()`.
pub fn print_info(rows: &[(&str, String)]) {
    let rows: Vec<_> = rows.iter().map(|(name, value)| (c_string(name), c_string(value))).collect();
    // SAFETY: each row is given as the two C strings that it announces.
    unsafe {
        ffi::php_info_print_table_start();
        rows.iter().for_each(|(name, value)| ffi::php_info_print_table_row(2, name.as_ptr(), value.as_ptr()));
        ffi::php_info_print_table_end();
    }
}
