//! Finds what a serializer would corrupt or crash on: resources, excessive depth and excessive size.
//!
//! The walk runs no PHP code and stops at objects with `__serialize` or `__sleep`. It continues into each
//! hook's result when the serializer has called that hook, so a hook runs once and may leave a resource out.

use std::collections::HashSet;
use std::ffi::{c_int, c_void};

use ext_php_rs::ffi;

use super::object::{has_method, is_standard, slots};
use super::serial::Unstorable;
use super::sys::{self, Object};
use super::value::string_bytes;
use super::{Array, Val, Zv, catch_exception};
use crate::codec::{MAX_DEPTH, MAX_VALUE_BYTES};

type AcceptResult = unsafe extern "C" fn(*mut c_void, *mut Object, *const Zv) -> bool;
type AddressSet = HashSet<u64, foldhash::fast::RandomState>;

unsafe extern "C" {
    fn ocp_get_internal_values(object: *mut Object, count: *mut c_int) -> *const Zv;
    fn ocp_observe_hooks(accept_result: AcceptResult, context: *mut c_void);
    fn ocp_stop_observing_hooks();
}

/// How a class takes part in its serialization, in PHP's order of precedence.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Hook {
    Serialize,
    Serializable,
    Sleep,
    None,
}

/// # Safety
/// `object` must be alive.
unsafe fn get_hook(object: *mut Object) -> Hook {
    // SAFETY: an object's class outlives it.
    unsafe {
        match (*object).class {
            class if !(*class).__serialize.is_null() => Hook::Serialize,
            class if (*class).serialize.is_some() => Hook::Serializable,
            class if has_method(class, b"__sleep") => Hook::Sleep,
            _ => Hook::None,
        }
    }
}

/// Validates one value. Each walk takes time in proportion to the serialized size at most.
#[derive(Default)]
pub(super) struct Validator {
    /// The objects and references that the serializer writes before the current position. It writes each once.
    written: AddressSet,
    /// The address and depth of those that follow a hook that has not run yet; the last is written first.
    /// That hook's result may contain them, at a greater depth.
    pending: Vec<(u64, usize)>,
    /// Whether the current walk has passed a hook.
    is_after_hook: bool,
    /// The depth of the object whose hook ran last.
    hook_depth: usize,
    /// A lower bound on the serialized size of the current walk.
    byte_count: usize,
    /// A `Serializable` returns a string, so all that it holds is walked in advance, with these addresses.
    opaque_visited: AddressSet,
    has_opaque_resource: bool,
    /// Hook results, kept alive so that no address in `written` is reused.
    results: Vec<Val>,
    error: Option<Unstorable>,
}

/// Stops the observer on return, and when a fatal error unwinds.
struct ObserverGuard;

impl Drop for ObserverGuard {
    fn drop(&mut self) {
        // SAFETY: only restores the function pointers that the observer replaced, if it is active.
        unsafe { ocp_stop_observing_hooks() }
    }
}

impl Validator {
    /// Calls `serialize`, which must serialize `value`, unless or until `value` proves to be unstorable.
    pub(super) fn validate_during<R>(value: &Zv, serialize: impl FnOnce() -> R) -> Result<R, Unstorable> {
        let mut validator = Self::default();
        validator.walk(|validator| validator.visit(value, 0, false))?;
        if validator.pending.is_empty() && !validator.has_opaque_resource {
            return Ok(serialize());
        }
        let guard = ObserverGuard;
        // SAFETY: `validator` stays in place, and is not used, until `guard` has stopped the observer.
        unsafe { ocp_observe_hooks(accept_result, (&raw mut validator).cast()) };
        let result = serialize();
        drop(guard);
        // The observer aborts the serializer with an exception.
        validator.error.inspect(|_| _ = catch_exception()).map_or(Ok(result), Err)
    }

    fn walk(&mut self, visit: impl FnOnce(&mut Self) -> Result<(), Unstorable>) -> Result<(), Unstorable> {
        let start = self.pending.len();
        (self.is_after_hook, self.byte_count) = (false, 0);
        visit(self)?;
        let added = &mut self.pending[start..];
        added.reverse();
        added.iter().for_each(|(address, _)| _ = self.written.remove(address));
        Ok(())
    }

    /// Returns `false` if `address` was visited before.
    fn mark_visited(&mut self, address: u64, depth: usize, is_opaque: bool) -> bool {
        if is_opaque {
            return self.opaque_visited.insert(address);
        }
        let is_new = self.written.insert(address);
        if is_new && self.is_after_hook {
            self.pending.push((address, depth));
        }
        is_new
    }

    /// `is_opaque` says that `value` lies inside a `Serializable`, which may leave it out.
    #[inline]
    fn visit(&mut self, value: &Zv, depth: usize, is_opaque: bool) -> Result<(), Unstorable> {
        self.byte_count += 4 + if is_opaque { 0 } else { value.bytes().map_or(0, <[u8]>::len) };
        match value.kind() {
            _ if self.byte_count > MAX_VALUE_BYTES => Err(Unstorable::TooLarge),
            ..=sys::STRING => Ok(()),
            _ => self.visit_compound(value, depth, is_opaque),
        }
    }

    fn visit_compound(&mut self, value: &Zv, depth: usize, is_opaque: bool) -> Result<(), Unstorable> {
        match value.kind() {
            sys::REFERENCE if self.mark_visited(value.bits, depth, is_opaque) => {
                self.visit(value.resolved(), depth, is_opaque)
            }
            sys::ARRAY | sys::OBJECT if depth >= MAX_DEPTH => Err(Unstorable::TooDeep),
            sys::ARRAY => value.array().map_or(Ok(()), |array| self.visit_all(array, depth + 1, is_opaque)),
            // SAFETY: the zval keeps the object alive.
            sys::OBJECT => unsafe { self.visit_object(value.pointer(), depth, is_opaque) },
            sys::RESOURCE if !is_opaque => Err(Unstorable::Resource),
            // Declared properties, which a table lists as INDIRECT, are visited as the object's slots.
            kind => {
                self.has_opaque_resource |= kind == sys::RESOURCE;
                Ok(())
            }
        }
    }

    fn visit_all(&mut self, array: Array<'_>, depth: usize, is_opaque: bool) -> Result<(), Unstorable> {
        array.raw_entries().try_for_each(|(_, value)| self.visit(value, depth, is_opaque))
    }

    /// # Safety
    /// `object` must be alive.
    unsafe fn visit_object(
        &mut self,
        object: *mut Object,
        depth: usize,
        is_opaque: bool,
    ) -> Result<(), Unstorable> {
        // SAFETY: no PHP code runs that could change the object. The internal values are copied before
        // another object's replace them, and the copies are not dropped as values.
        unsafe {
            // The serializer throws on such a class.
            if (*(*object).class).ce_flags & ffi::ZEND_ACC_NOT_SERIALIZABLE != 0 {
                return Ok(());
            }
            let hook = if is_opaque { Hook::None } else { get_hook(object) };
            let has_result = matches!(hook, Hook::Serialize | Hook::Sleep);
            self.is_after_hook |= has_result;
            // A plain object at the top is not recorded, which saves most values an allocation.
            if (depth > 0 || has_result) && !self.mark_visited(object as u64, depth, is_opaque) || has_result
            {
                return Ok(());
            }
            let is_opaque = is_opaque || hook == Hook::Serializable;
            slots(object).iter().try_for_each(|slot| self.visit(slot, depth + 1, is_opaque))?;
            if let Some(table) = (*object).properties.as_ref() {
                self.visit_all(Array(table), depth + 1, is_opaque)?;
            }
            if is_standard(object) {
                return Ok(());
            }
            let mut count = 0;
            let first = ocp_get_internal_values(object, &raw mut count);
            let values: Vec<Zv> = (0..count as usize).map(|index| first.add(index).read()).collect();
            values.iter().try_for_each(|value| self.visit(value, depth + 1, is_opaque))
        }
    }

    /// Moves the position to `object`, whose hook has run, and returns its depth.
    fn advance_to(&mut self, object: *mut Object) -> usize {
        self.hook_depth = match self.pending.iter().rposition(|(address, _)| *address == object as u64) {
            Some(index) => {
                let depth = self.pending[index].1;
                self.written.extend(self.pending.drain(index..).map(|(address, _)| address));
                depth
            }
            // An earlier hook has put `object` into a part of the value that was already walked.
            None => self.hook_depth + 1,
        };
        self.hook_depth
    }

    /// # Safety
    /// `object` must be alive.
    unsafe fn validate_result(&mut self, object: *mut Object, result: &Zv) -> Result<(), Unstorable> {
        // SAFETY: the caller keeps the object alive, and with it its class and its properties.
        unsafe {
            let (hook, class) = (get_hook(object), (*object).class);
            if hook == Hook::Serializable {
                let may_hold_resource =
                    self.has_opaque_resource && result.bytes().is_some_and(has_zero_value);
                return if may_hold_resource { Err(Unstorable::Resource) } else { Ok(()) };
            }
            let Some(array) = result.array() else { return Ok(()) };
            let depth = self.advance_to(object);
            if depth >= MAX_DEPTH {
                return Err(Unstorable::TooDeep);
            }
            self.results.push(result.to_owned());
            if hook == Hook::Serialize {
                // SPL's containers return their elements in an inner array, which is no level of its own.
                let is_internal = u32::from((*(*class).__serialize).type_) == ffi::ZEND_INTERNAL_FUNCTION;
                let get_depth =
                    |value: &Zv| depth + usize::from(!(is_internal && value.kind() == sys::ARRAY));
                return self.walk(|validator| {
                    array
                        .raw_entries()
                        .try_for_each(|(_, value)| validator.visit(value, get_depth(value), false))
                });
            }
            let properties = Array(&*sys::zend_std_get_properties(object));
            let private_prefix = [b"\0", string_bytes((*class).name.cast()), b"\0"].concat();
            let find_property = |name: &[u8]| {
                let prefixes: [&[u8]; 3] = [b"", &private_prefix, b"\0*\0"];
                let property =
                    prefixes.iter().find_map(|prefix| properties.find(&[prefix, name].concat()))?;
                Some(if property.kind() == sys::INDIRECT { &*property.pointer::<Zv>() } else { property })
            };
            self.walk(|validator| {
                let mut values = array.values().filter_map(Zv::bytes).filter_map(find_property);
                values.try_for_each(|value| validator.visit(value, depth + 1, false))
            })
        }
    }
}

/// Whether `serialized` holds the integer 0, as which `serialize()` writes a resource, other than as the
/// first key of an array.
fn has_zero_value(serialized: &[u8]) -> bool {
    serialized.starts_with(b"i:0;")
        || serialized.array_windows().any(|[before, rest @ ..]: &[u8; 5]| *before != b'{' && rest == b"i:0;")
}

/// # Safety
/// `context` must be the validator given to `ocp_observe_hooks`, and `object` and `result` must be alive.
unsafe extern "C" fn accept_result(context: *mut c_void, object: *mut Object, result: *const Zv) -> bool {
    // SAFETY: as above; the validator runs no PHP code, so nothing else uses it meanwhile.
    unsafe {
        let validator = &mut *context.cast::<Validator>();
        if validator.error.is_none() {
            validator.error = validator.validate_result(object, (*result).resolved()).err();
        }
        validator.error.is_none()
    }
}
