//! Objects: copying them, and reaching their properties.

use std::ptr::NonNull;

use ext_php_rs::ffi::{self, zend_class_entry, zend_property_info};

use super::sys::{self, Object, Table};
use super::{Array, Val, Zv, guarded};

/// The slots of an object's declared properties.
///
/// # Safety
/// `object` must stay alive for `'a`, and nothing else may use its slots meanwhile.
#[inline(always)]
pub(super) unsafe fn slots<'a>(object: *mut Object) -> &'a mut [Zv] {
    // SAFETY: the class says how many slots follow the header.
    unsafe {
        std::slice::from_raw_parts_mut(
            object.add(1).cast(),
            (*(*object).class).default_properties_count as usize,
        )
    }
}

/// Whether the engine's default handlers apply, and the object is not lazy.
///
/// # Safety
/// `object` must be alive.
#[inline(always)]
pub(super) unsafe fn is_standard(object: *const Object) -> bool {
    const LAZY: u32 = 0b11 << 30;
    // SAFETY: the caller keeps it alive.
    unsafe {
        (*object).handlers == &raw const ffi::std_object_handlers
            && (!cfg!(php84) || (*object).extra_flags & LAZY == 0)
    }
}

/// What WordPress hands to or takes from a caller: a clone of an object, or any other value itself. What
/// cannot be cloned, such as an enum case, is shared. `__clone` may throw or be fatal.
#[inline]
pub fn copy_for_caller(value: &Zv) -> Val {
    copy_quietly(value).unwrap_or_else(|| {
        let original = value.to_owned();
        // SAFETY: it is an object, which we keep alive; the handler returns a new one that is ours.
        unsafe {
            match (*(*original.pointer::<Object>()).handlers).clone_obj {
                Some(clone) => Val::own_object(guarded(|| clone(original.pointer())).cast()),
                None => original,
            }
        }
    })
}

/// The same without running PHP code: `None` for an object whose class has a say in its cloning.
#[inline(always)]
pub fn copy_quietly(value: &Zv) -> Option<Val> {
    if !value.is_object() {
        return Some(value.to_owned());
    }
    // SAFETY: the zval keeps the object alive, and a clone is ours.
    unsafe { clone_plain(value.pointer()).map(|copy| Val::own_object(copy.as_ptr())) }
}

/// # Safety
/// `original` must be alive.
unsafe fn clone_plain(original: *mut Object) -> Option<NonNull<Object>> {
    // SAFETY: every slot of the new object is filled before anything can see it, as in the engine's own
    // clone, to which dynamic properties and references are left.
    unsafe {
        let class = (*original).class;
        if !is_standard(original) || !(*class).clone.is_null() {
            return None;
        }
        if !(*original).properties.is_null() {
            return NonNull::new(sys::zend_objects_clone_obj(original));
        }
        let copy = sys::zend_objects_new(class);
        let (from, to) = (slots(original), slots(copy));
        let mut has_references = false;
        for (from, to) in from.iter().zip(to.iter_mut()) {
            std::ptr::copy_nonoverlapping(from, to, 1);
            if from.is_counted() {
                has_references |= from.kind() == sys::REFERENCE;
                (*from.pointer::<sys::Counted>()).refcount += 1;
            }
        }
        if has_references {
            for slot in to.iter_mut().filter(|slot| slot.is_counted()) {
                (*slot.pointer::<sys::Counted>()).refcount -= 1;
                slot.type_info = sys::UNDEF.into();
            }
            sys::zend_objects_clone_members(copy, original);
        }
        NonNull::new(copy)
    }
}

/// Whether `class` has a method.
///
/// # Safety
/// `class` must be alive.
pub(super) unsafe fn has_method(class: *const zend_class_entry, lowercase_name: &[u8]) -> bool {
    // SAFETY: the table is a field of the class.
    Array(unsafe { &*(&raw const (*class).function_table).cast::<Table>() }).find(lowercase_name).is_some()
}

fn declared_property(object: &Zv, name: &str) -> Option<*mut Zv> {
    let object = Some(object).filter(|object| object.is_object())?.pointer::<Object>();
    // SAFETY: the zval keeps the object and its class alive; an instance property's offset lies inside it.
    unsafe {
        let declared = Array(&*(&raw const (*(*object).class).properties_info).cast::<Table>());
        let property = &*declared.find(name.as_bytes())?.pointer::<zend_property_info>();
        let is_slot = property.flags & ffi::ZEND_ACC_STATIC == 0 && property.offset != u32::MAX;
        is_slot.then(|| object.byte_add(property.offset as usize).cast())
    }
}

impl Zv {
    /// The value of a declared property, whatever its visibility.
    pub fn property(&self, name: &str) -> Option<Val> {
        // SAFETY: the slot lives as long as the object.
        declared_property(self, name).map(|slot| unsafe { &*slot }.resolved().to_owned())
    }
}

/// An object's integer property, counted up in place.
pub struct Counter {
    _object: Val,
    slot: *mut Zv,
}

impl Counter {
    /// The declared property `name` of `object`.
    pub fn new(object: &Zv, name: &str) -> Option<Self> {
        declared_property(object, name).map(|slot| Self { _object: object.to_owned(), slot })
    }

    /// Adds to it, unless somebody has made it something other than an integer.
    #[inline(always)]
    pub fn add(&self, amount: u64) {
        // SAFETY: we keep the object alive, and its slots never move.
        let slot = unsafe { &mut *self.slot };
        if slot.kind() == sys::LONG {
            slot.bits = slot.bits.wrapping_add(amount);
        }
    }
}
