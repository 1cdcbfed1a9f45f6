//! The engine's layouts that are the same from PHP 8.1 to 8.5, and the functions that use them.

use std::ffi::{c_char, c_int, c_void};

use ext_php_rs::ffi::{self, zend_class_entry, zend_function};

use super::Zv;

pub const UNDEF: u8 = 0;
pub const NULL: u8 = 1;
pub const FALSE: u8 = 2;
pub const TRUE: u8 = 3;
pub const LONG: u8 = 4;
pub const DOUBLE: u8 = 5;
pub const STRING: u8 = 6;
pub const ARRAY: u8 = 7;
pub const OBJECT: u8 = 8;
pub const RESOURCE: u8 = 9;
pub const REFERENCE: u8 = 10;
pub const INDIRECT: u8 = 12;

/// Flags of a zval's type.
pub const REFCOUNTED: u32 = 1 << 8;
pub const COLLECTABLE: u32 = 1 << 9;
/// Flags of a counted value's header. An immutable string is an interned one.
pub const NOT_COLLECTABLE: u32 = 1 << 4;
pub const IMMUTABLE: u32 = 1 << 6;
/// Flags of a hash table.
pub const PACKED: u32 = 1 << 2;
pub const STATIC_KEYS: u32 = 1 << 4;

#[repr(C)]
pub struct Counted {
    pub refcount: u32,
    pub type_info: u32,
}

/// The bytes follow, and then a NUL.
#[repr(C)]
pub struct Str {
    pub gc: Counted,
    pub hash: u64,
    pub len: usize,
}

#[repr(C)]
pub struct Table {
    pub gc: Counted,
    pub flags: u32,
    /// The negated number of hash slots, which lie just before `data`.
    pub mask: u32,
    pub data: *mut u8,
    pub used: u32,
    pub count: u32,
    pub size: u32,
    pub cursor: u32,
    pub next_index: i64,
    pub destructor: *const c_void,
}

#[repr(C)]
pub struct Bucket {
    pub value: Zv,
    pub hash: u64,
    pub key: *mut Str,
}

#[repr(C)]
pub struct Reference {
    pub gc: Counted,
    pub value: Zv,
    /// The typed properties that it is bound to.
    pub sources: *const c_void,
}

/// The declared properties follow.
#[repr(C)]
pub struct Object {
    pub gc: Counted,
    pub handle: u32,
    /// Padding before PHP 8.4.
    pub extra_flags: u32,
    pub class: *mut zend_class_entry,
    pub handlers: *const ffi::zend_object_handlers,
    pub properties: *mut Table,
}

#[repr(C)]
pub struct SmartStr {
    pub string: *mut Str,
    pub capacity: usize,
}

const _: () = {
    assert!(size_of::<Zv>() == size_of::<ffi::zval>());
    assert!(size_of::<Table>() == size_of::<ffi::HashTable>());
    assert!(size_of::<Bucket>() == size_of::<ffi::Bucket>());
    assert!(size_of::<Str>() == std::mem::offset_of!(ffi::zend_string, val));
    assert!(size_of::<Object>() == std::mem::offset_of!(ffi::zend_object, properties_table));
    assert!(std::mem::offset_of!(Object, properties) == std::mem::offset_of!(ffi::zend_object, properties));
    assert!(INDIRECT as u32 == ffi::IS_INDIRECT && IMMUTABLE == ffi::GC_IMMUTABLE);
};

// The same symbols as in `ext_php_rs::ffi`, where it has them, with the layouts above.
#[allow(clashing_extern_declarations)]
/// As in `serial.c`.
#[repr(C)]
pub struct SerialState {
    pub lock: u32,
    pub levels: [u32; 2],
    pub data: [*mut c_void; 2],
}

unsafe extern "C" {
    pub fn ocp_swap_serial_state(other: *mut SerialState);
    pub safe fn ocp_count_incomplete_objects() -> u64;
    pub fn zval_ptr_dtor(value: *mut Zv);
    pub fn zval_get_long_func(value: *const Zv, strict: bool) -> i64;
    pub fn zval_try_get_string_func(value: *const Zv) -> *mut Str;
    /// `int` before PHP 8.4 and `bool` since; either way the low byte says it.
    pub fn zend_is_true(value: *const Zv) -> u8;
    pub fn zend_is_identical(left: *const Zv, right: *const Zv) -> bool;
    pub fn zend_string_hash_func(string: *mut Str) -> u64;
    pub fn _is_numeric_string_ex(
        text: *const u8,
        length: usize,
        long: *mut i64,
        double: *mut f64,
        allow_errors: bool,
        overflow: *mut c_int,
        trailing: *mut bool,
    ) -> u8;

    pub fn _zend_new_array(size: u32) -> *mut Table;
    pub fn zend_array_dup(source: *const Table) -> *mut Table;
    pub fn zend_hash_update(table: *mut Table, key: *mut Str, value: *const Zv) -> *mut Zv;
    pub fn zend_hash_index_update(table: *mut Table, index: i64, value: *const Zv) -> *mut Zv;
    pub fn zend_hash_index_find(table: *const Table, index: i64) -> *mut Zv;
    pub fn zend_hash_str_find(table: *const Table, key: *const u8, length: usize) -> *mut Zv;
    pub fn zend_try_assign_typed_ref_ex(reference: *mut Reference, value: *mut Zv, strict: bool) -> c_int;

    pub fn zend_objects_new(class: *mut zend_class_entry) -> *mut Object;
    pub fn zend_objects_clone_members(copy: *mut Object, original: *mut Object);
    pub fn zend_objects_clone_obj(original: *mut Object) -> *mut Object;
    pub fn zend_std_get_properties(object: *mut Object) -> *mut Table;
    pub fn zend_lookup_class(name: *mut Str) -> *mut zend_class_entry;

    pub fn php_var_serialize_init() -> *mut c_void;
    pub fn php_var_serialize(buffer: *mut SmartStr, value: *const Zv, state: *mut *mut c_void);
    pub fn php_var_serialize_destroy(state: *mut c_void);
    pub fn php_unserialize_with_options(
        result: *mut Zv,
        bytes: *const u8,
        length: usize,
        options: *mut Table,
        function: *const c_char,
    );

    pub fn _call_user_function_impl(
        object: *mut Zv,
        callable: *const Zv,
        result: *mut Zv,
        count: u32,
        arguments: *const Zv,
        named: *mut Table,
    ) -> c_int;
    pub fn zend_call_known_function(
        function: *mut zend_function,
        object: *mut Object,
        scope: *mut zend_class_entry,
        result: *mut Zv,
        count: u32,
        arguments: *const Zv,
        named: *mut Table,
    );
    pub fn zend_is_callable_ex(
        callable: *const Zv,
        object: *mut Object,
        flags: u32,
        name: *mut *mut Str,
        cache: *mut c_void,
        error: *mut *mut c_char,
    ) -> bool;
    pub fn zend_clear_exception();
    pub fn zend_is_unwind_exit(exception: *const Object) -> bool;
    pub fn zend_is_graceful_exit(exception: *const Object) -> bool;
    pub fn zend_is_auto_global_str(name: *const u8, length: usize) -> bool;
    pub fn sapi_getenv(name: *const c_char, length: usize) -> *mut c_char;
    pub fn php_log_err_with_severity(message: *const c_char, severity: c_int);
    pub fn zend_register_list_destructors_ex(
        destructor: extern "C" fn(*mut c_void),
        persistent: Option<extern "C" fn(*mut c_void)>,
        name: *const c_char,
        module: c_int,
    ) -> c_int;
    pub fn zend_register_resource(pointer: *mut c_void, kind: c_int) -> *mut c_void;

    pub static zend_ce_closure: *mut zend_class_entry;
    pub static spl_ce_RuntimeException: *mut zend_class_entry;
}
