//! Runs code of ours before and after another extension's functions and methods.

use std::cell::Cell;
use std::ffi::c_void;

use ext_php_rs::ffi;
use ext_php_rs::types::Zval;
use ext_php_rs::zend::ExecuteData;

use super::engine::executor;
use super::sys::{self, Object, Table};
use super::{Array, Frame, Shared, Val, Zv};

/// The most functions that can be intercepted.
pub const MAX_INTERCEPTIONS: usize = 37;

type Handler = extern "C" fn(&mut ExecuteData, &mut Zval);

/// Gets the index that was given to [`intercept`] and the call: before it runs with no result, and afterwards
/// with one. It must not unwind.
pub type Observer = fn(usize, Call<'_>, Option<&Zv>);

/// The original handler, and who observes it.
type Interception = Cell<Option<(Handler, Observer)>>;

static INTERCEPTIONS: Shared<[Interception; MAX_INTERCEPTIONS]> =
    Shared::new([const { Cell::new(None) }; MAX_INTERCEPTIONS]);

/// A subclass copies its parent's methods, so only the handler's address can tell which function was called.
const WRAPPERS: [Handler; MAX_INTERCEPTIONS] = {
    macro_rules! wrappers {
        ($($index:literal)*) => { [$(call_wrapped::<$index>),*] };
    }
    wrappers!(0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18 19 20 21 22 23 24 25 26 27 28 29 30 31 32 33 34 35 36)
};

/// A fatal error in the original jumps over this frame, which owns nothing.
extern "C" fn call_wrapped<const INDEX: usize>(data: &mut ExecuteData, result: &mut Zval) {
    let Some((original, observer)) = INTERCEPTIONS[INDEX].get() else { return };
    observer(INDEX, Call(data), None);
    original(data, result);
    // SAFETY: a `Zval` and a `Zv` have the same layout.
    observer(INDEX, Call(data), Some(unsafe { &*std::ptr::from_ref(result).cast::<Zv>() }));
}

/// Passes the calls of the internal function or `class::method` called `lowercase_name` to `observer`. Returns
/// `false` if that is already so. A name that does not exist is ignored. Call it when a request starts, before
/// any PHP code is compiled or inherits the method.
pub fn intercept(index: usize, lowercase_name: &str, observer: Observer) -> bool {
    // SAFETY: the executor is running, so its tables and their entries are alive. An internal function's entry
    // is writable memory of this process, which no call is using, and its handler has the type of a `Handler`.
    unsafe {
        let find = |table: *const ffi::HashTable, name: &str| {
            Array(&*table.cast::<Table>()).find(name.as_bytes()).map(Zv::pointer::<c_void>)
        };
        let function = match lowercase_name.split_once("::") {
            Some((class, method)) => find((*executor()).class_table, class).and_then(|class| {
                find(&raw const (*class.cast::<ffi::zend_class_entry>()).function_table, method)
            }),
            None => find((*executor()).function_table, lowercase_name),
        };
        let function = function.map(<*mut c_void>::cast::<ffi::zend_internal_function>);
        let Some(function) =
            function.filter(|&function| u32::from((*function).type_) == ffi::ZEND_INTERNAL_FUNCTION)
        else {
            return true;
        };
        let handler = (&raw mut (*function).handler).cast::<Handler>();
        if std::ptr::fn_addr_eq(*handler, WRAPPERS[index]) {
            return false;
        }
        INTERCEPTIONS[index].set(Some((handler.replace(WRAPPERS[index]), observer)));
    }
    true
}

/// A call of an intercepted function.
#[derive(Clone, Copy)]
pub struct Call<'a>(&'a ExecuteData);

impl<'a> Call<'a> {
    /// The object and the other arguments: `$this` for a method, and the first argument for a function.
    pub fn split_receiver(self) -> Option<(Val, &'a [Zv])> {
        // SAFETY: `This` is a zval, whose type is that of an object exactly if a method was called on one.
        let this = unsafe { &*(&raw const self.0.This).cast::<Zv>() };
        let arguments = Frame::new(self.0).arguments();
        if this.is_object() {
            return Some((share_object(this.pointer()), arguments));
        }
        let (first, rest) = arguments.split_first()?;
        first.is_object().then(|| (first.to_owned(), rest))
    }
}

fn share_object(object: *mut Object) -> Val {
    Zv::raw(object as u64, u32::from(sys::OBJECT) | sys::REFCOUNTED | sys::COLLECTABLE).to_owned()
}

/// The handle of the object `value`, which no other live object has and is never 0.
pub fn get_handle(value: &Zv) -> Option<u32> {
    // SAFETY: the zval keeps an object alive.
    value.is_object().then(|| unsafe { (*value.pointer::<Object>()).handle })
}

/// Whether `value` is an object of the class called `name`, or of a subclass.
pub fn is_instance_of(value: &Zv, name: &str) -> bool {
    // SAFETY: the zval keeps the object alive, and so its class, which is linked to its live ancestors.
    unsafe {
        let class = value.is_object().then(|| (*value.pointer::<Object>()).class);
        std::iter::successors(class, |&class| {
            Some((*class).__bindgen_anon_1.parent).filter(|parent| !parent.is_null())
        })
        .any(|class| super::value::string_bytes((*class).name.cast()) == name.as_bytes())
    }
}

/// The live object that has `handle`.
pub fn find_object(handle: u32) -> Option<Val> {
    // SAFETY: the store has `top` slots. The lowest bit of a free one is set, and any other points to an object.
    unsafe {
        let store = &(*executor()).objects_store;
        let exists = !store.object_buckets.is_null() && (1..store.top).contains(&handle);
        let object = exists.then(|| store.object_buckets.add(handle as usize).read())?.cast::<Object>();
        // An object whose destructor is running may have no owner, and must not get one.
        (object.addr() & 1 == 0 && (*object).gc.refcount > 0).then(|| share_object(object))
    }
}

/// The exception that is being thrown.
pub fn get_exception() -> Option<Val> {
    // SAFETY: reads one field of the executor.
    let exception = unsafe { (*executor()).exception };
    (!exception.is_null()).then(|| share_object(exception.cast()))
}
