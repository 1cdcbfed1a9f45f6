//! PHP values, borrowed and owned.

use std::cell::Cell;
use std::ops::Deref;
use std::ptr::null_mut;

use ext_php_rs::ffi;

use super::sys::{self, Counted, Object, Reference, Str, Table};
use super::{Array, Global, Shared, guarded};

/// Values whose release may run a destructor, and so must wait until nothing is borrowed.
static GARBAGE: Global<Vec<Zv>> = Global::new(Vec::new());
static HEAP_ALIVE: Shared<Cell<bool>> = Shared::new(Cell::new(false));

/// Says whether a request's heap exists. Without one, dropping a [`Val`] does nothing.
pub fn set_heap_alive(alive: bool) {
    HEAP_ALIVE.set(alive);
    *GARBAGE.borrow_mut() = Vec::new();
}

pub(super) fn is_heap_alive() -> bool {
    HEAP_ALIVE.get()
}

/// Releases the values that were dropped. Runs destructors, so nothing may be borrowed.
#[inline]
pub fn collect_garbage() {
    let next = || GARBAGE.borrow_mut().pop();
    while let Some(mut value) = next() {
        // SAFETY: the list owns one count of each value, and the heap is alive while it has any.
        unsafe { sys::zval_ptr_dtor(&raw mut value) };
    }
}

/// A zval that somebody else owns.
#[repr(C)]
pub struct Zv {
    pub(super) bits: u64,
    pub(super) type_info: u32,
    /// Belongs to the place where the zval lies, not to its value.
    pub(super) extra: u32,
}

/// What a zval holds.
pub enum View<'a> {
    /// `null`, or nothing at all.
    Null,
    /// A boolean.
    Bool(bool),
    /// An integer.
    Long(i64),
    /// A float.
    Double(f64),
    /// A string's bytes.
    String(&'a [u8]),
    /// An array.
    Array(Array<'a>),
    /// An object.
    Object,
    /// A resource.
    Resource,
}

impl Zv {
    pub(super) const fn raw(bits: u64, type_info: u32) -> Self {
        Self { bits, type_info, extra: 0 }
    }

    #[inline(always)]
    pub(super) fn kind(&self) -> u8 {
        self.type_info as u8
    }

    #[inline(always)]
    pub(super) fn pointer<T>(&self) -> *mut T {
        self.bits as *mut T
    }

    #[inline(always)]
    pub(super) fn is_counted(&self) -> bool {
        self.type_info & 0xff00 != 0
    }

    /// The value behind a PHP reference or a symbol table's indirection.
    #[inline(always)]
    pub fn resolved(&self) -> &Self {
        // SAFETY: each pointer is what the zval's type says, and lives as long as the zval does.
        unsafe {
            let direct = if self.kind() == sys::INDIRECT { &*self.pointer::<Self>() } else { self };
            if direct.kind() == sys::REFERENCE { &(*direct.pointer::<Reference>()).value } else { direct }
        }
    }

    /// What it holds. It must have been [`Self::resolved`].
    #[inline(always)]
    pub fn view(&self) -> View<'_> {
        match self.kind() {
            sys::UNDEF | sys::NULL => View::Null,
            sys::FALSE => View::Bool(false),
            sys::TRUE => View::Bool(true),
            sys::LONG => View::Long(self.bits as i64),
            sys::DOUBLE => View::Double(f64::from_bits(self.bits)),
            // SAFETY: the zval is a string, and keeps it alive.
            sys::STRING => View::String(unsafe { string_bytes(self.pointer()) }),
            // SAFETY: the zval is an array, and keeps it alive.
            sys::ARRAY => View::Array(Array(unsafe { &*self.pointer::<Table>() })),
            sys::OBJECT => View::Object,
            _ => View::Resource,
        }
    }

    /// The bytes, if it is a string.
    #[inline(always)]
    pub fn bytes(&self) -> Option<&[u8]> {
        // SAFETY: the zval is a string, and keeps it alive.
        (self.kind() == sys::STRING).then(|| unsafe { string_bytes(self.pointer()) })
    }

    /// The array, if it is one.
    #[inline(always)]
    pub fn array(&self) -> Option<Array<'_>> {
        // SAFETY: the zval is an array, and keeps it alive.
        (self.kind() == sys::ARRAY).then(|| Array(unsafe { &*self.pointer::<Table>() }))
    }

    /// Whether it is an object.
    #[inline(always)]
    pub fn is_object(&self) -> bool {
        self.kind() == sys::OBJECT
    }

    /// The address of an array that can never change, which identifies it until the request ends.
    #[inline]
    pub fn constant_array(&self) -> Option<usize> {
        (self.type_info == u32::from(sys::ARRAY)).then_some(self.bits as usize)
    }

    /// The name that `gettype()` gives.
    pub fn type_name(&self) -> &'static str {
        match self.view() {
            View::Null => "NULL",
            View::Bool(_) => "boolean",
            View::Long(_) => "integer",
            View::Double(_) => "double",
            View::String(_) => "string",
            View::Array(_) => "array",
            View::Object => "object",
            View::Resource => "resource",
        }
    }

    /// `(bool) $value`.
    #[inline(always)]
    pub fn is_true(&self) -> bool {
        // SAFETY: any zval may be tested.
        self.kind() > sys::FALSE && unsafe { sys::zend_is_true(self) } != 0
    }

    /// Whether it is `false` or `null`.
    #[inline(always)]
    pub fn is_false(&self) -> bool {
        self.kind() <= sys::FALSE
    }

    /// Whether it is a reference that has no type to check and no old value to release.
    #[inline(always)]
    pub fn is_plain_reference(&self) -> bool {
        // SAFETY: the zval is a reference, and keeps it alive.
        self.kind() == sys::REFERENCE
            && unsafe { (*self.pointer::<Reference>()).sources.is_null() }
            && !self.resolved().is_counted()
    }

    /// Assigns to it, if it [`Self::is_plain_reference`].
    #[inline(always)]
    pub fn assign_plain(&self, value: bool) {
        if self.is_plain_reference() {
            // SAFETY: the reference is alive, and nothing is overwritten that needs releasing.
            unsafe { (*self.pointer::<Reference>()).value.type_info = Val::bool(value).type_info };
        }
    }

    /// `$value === $other`.
    pub fn is_identical(&self, other: &Self) -> bool {
        // SAFETY: any two zvals that are not references may be compared; recursive arrays are fatal.
        guarded(|| unsafe { sys::zend_is_identical(self, other) })
    }

    /// `(int) $value`. An object's cast warns, which may run an error handler.
    #[inline]
    pub fn to_long(&self) -> i64 {
        match self.view() {
            View::Long(number) => number,
            // SAFETY: any zval may be cast.
            _ => guarded(|| unsafe { sys::zval_get_long_func(self, false) }),
        }
    }

    /// `(string) $value`; `None` if that threw.
    pub fn to_string(&self) -> Option<Val> {
        // SAFETY: any zval may be cast, and the result is a string that we own, or null.
        unsafe {
            let string = guarded(|| sys::zval_try_get_string_func(self));
            (!string.is_null()).then(|| Val::own_string(string))
        }
    }

    /// The integer or float that `is_numeric()` sees in it.
    pub fn to_number(&self) -> Option<Val> {
        let Some(text) = self.bytes() else {
            return matches!(self.kind(), sys::LONG | sys::DOUBLE).then(|| self.to_owned());
        };
        let (mut long, mut double) = (0, 0.0);
        // SAFETY: the bytes are a PHP string's, so a NUL follows them; the last two outputs are optional.
        let kind = unsafe {
            sys::_is_numeric_string_ex(
                text.as_ptr(),
                text.len(),
                &raw mut long,
                &raw mut double,
                false,
                null_mut(),
                null_mut(),
            )
        };
        match kind {
            sys::LONG => Some(Val::long(long)),
            sys::DOUBLE => Some(Val::double(double)),
            _ => None,
        }
    }

    /// Another owner of the same value.
    #[inline(always)]
    pub fn to_owned(&self) -> Val {
        if self.is_counted() {
            // SAFETY: a counted zval points at a header, which it keeps alive.
            unsafe { (*self.pointer::<Counted>()).refcount += 1 };
        }
        Val(Self::raw(self.bits, self.type_info))
    }
}

/// # Safety
/// `string` must stay alive for `'a`.
#[inline(always)]
pub(super) unsafe fn string_bytes<'a>(string: *const Str) -> &'a [u8] {
    // SAFETY: the bytes follow the header.
    unsafe { std::slice::from_raw_parts(string.add(1).cast(), (*string).len) }
}

/// A PHP value that we own one count of. It must not outlive the request.
#[repr(transparent)]
pub struct Val(pub(super) Zv);

impl Val {
    /// `null`.
    pub const NULL: Self = Self(Zv::raw(0, sys::NULL as u32));

    /// A boolean.
    #[inline(always)]
    pub const fn bool(value: bool) -> Self {
        Self(Zv::raw(0, if value { sys::TRUE } else { sys::FALSE } as u32))
    }

    /// An integer.
    #[inline(always)]
    pub const fn long(value: i64) -> Self {
        Self(Zv::raw(value as u64, sys::LONG as u32))
    }

    /// A float.
    pub const fn double(value: f64) -> Self {
        Self(Zv::raw(value.to_bits(), sys::DOUBLE as u32))
    }

    /// A copy of `bytes`.
    pub fn string(bytes: &[u8]) -> Self {
        // SAFETY: the bytes are valid for their length, and the new string is ours.
        unsafe {
            let string =
                guarded(|| ffi::ext_php_rs_zend_string_init(bytes.as_ptr().cast(), bytes.len(), false));
            Self::own_string(string.cast())
        }
    }

    /// # Safety
    /// The caller must give up one count of `string`.
    pub(super) unsafe fn own_string(string: *mut Str) -> Self {
        // SAFETY: the caller's count keeps it alive.
        let interned = unsafe { (*string).gc.type_info } & sys::IMMUTABLE != 0;
        Self(Zv::raw(string as u64, u32::from(sys::STRING) | if interned { 0 } else { sys::REFCOUNTED }))
    }

    /// # Safety
    /// The caller must give up one count of `object`.
    #[inline(always)]
    pub(super) unsafe fn own_object(object: *mut Object) -> Self {
        Self(Zv::raw(object as u64, u32::from(sys::OBJECT) | sys::REFCOUNTED | sys::COLLECTABLE))
    }

    /// Hands the count to whoever stores the zval.
    #[inline(always)]
    pub(super) fn into_raw(self) -> Zv {
        let raw = Zv::raw(self.0.bits, self.0.type_info);
        std::mem::forget(self);
        raw
    }

    #[inline(never)]
    fn release(&mut self) {
        if !HEAP_ALIVE.get() {
            return;
        }
        if self.kind() == sys::STRING {
            // SAFETY: we own a count, and freeing a string runs no PHP code.
            unsafe { sys::zval_ptr_dtor(&raw mut self.0) };
        } else {
            GARBAGE.borrow_mut().push(Zv::raw(self.0.bits, self.0.type_info));
        }
    }
}

impl Deref for Val {
    type Target = Zv;

    #[inline(always)]
    fn deref(&self) -> &Zv {
        &self.0
    }
}

impl Clone for Val {
    #[inline(always)]
    fn clone(&self) -> Self {
        self.0.to_owned()
    }
}

impl Drop for Val {
    #[inline(always)]
    fn drop(&mut self) {
        if self.is_counted() {
            self.release();
        }
    }
}
