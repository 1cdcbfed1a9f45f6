//! Values that outlive the request: immutable copies that PHP uses in place, as it does opcache's.
//!
//! Strings are flagged interned and arrays immutable, so the engine never counts, changes or frees them.
//! A plain object is kept as the values of its properties, from which each request builds its own.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::mem::MaybeUninit;
use std::rc::Rc;

use ext_php_rs::ffi::{self, zend_class_entry};

use super::object::{has_method, is_standard, slots};
use super::sys::{self, Bucket, Counted, Object, Str, Table};
use super::value::string_bytes;
use super::{Array, Global, Shared, Val, Zv, guarded};
use crate::codec::MAX_DEPTH;
use crate::store::{retired_bytes, set_retired_bytes};

type Arena = Box<[MaybeUninit<u64>]>;

/// Arenas that left worker memory while this request, or the last, could still point into them.
static RETIRED: Global<Vec<Arena>> = Global::new(Vec::new());
static REQUEST: Shared<Cell<u64>> = Shared::new(Cell::new(1));
static SHAPES: Global<BTreeMap<Vec<u8>, Rc<Shape>>> = Global::new(BTreeMap::new());

/// Frees what the last request used. Only at the start of the next is nothing left that points into it.
pub fn free_retired() {
    REQUEST.set(REQUEST.get() + 1);
    *RETIRED.borrow_mut() = Vec::new();
    set_retired_bytes(0);
    SHAPES.borrow_mut().retain(|_, shape| Rc::strong_count(shape) > 1);
}

/// A class as it was when an object was frozen. A deployment, or another site, may define it otherwise.
struct Shape {
    name: Vec<u8>,
    description: Vec<u8>,
    /// The request in which the class was found to match, and the class.
    matched: Cell<(u64, *mut zend_class_entry)>,
}

impl Shape {
    /// The name and the properties' names and types; `None` if serializing does more than copy them.
    ///
    /// # Safety
    /// `class` must be alive and linked.
    unsafe fn describe(class: *const zend_class_entry) -> Option<Vec<u8>> {
        const UNFIT: u32 = ffi::ZEND_ACC_INTERFACE
            | ffi::ZEND_ACC_TRAIT
            | ffi::ZEND_ACC_ABSTRACT
            | ffi::ZEND_ACC_ENUM
            | ffi::ZEND_ACC_NOT_SERIALIZABLE;
        const PLAIN_TYPES: u32 = (1 << (sys::ARRAY + 1)) - 1;
        // SAFETY: the table has an entry, possibly null, for each slot, and the names are the class's.
        unsafe {
            #[cfg(php84)]
            if (*class).num_hooked_props > 0 {
                return None;
            }
            let hooks = !(*class).__unserialize.is_null()
                || (*class).unserialize.is_some()
                || has_method(class, b"__wakeup")
                || !(*class).__serialize.is_null()
                || has_method(class, b"__sleep");
            if hooks || (*class).ce_flags & UNFIT != 0 || (*class).__bindgen_anon_2.create_object.is_some() {
                return None;
            }
            let mut description = Vec::with_capacity(512);
            description.extend_from_slice(string_bytes((*class).name.cast()));
            for slot in 0..(*class).default_properties_count as usize {
                description.push(b';');
                if let Some(property) = (*(*class).properties_info_table.add(slot)).as_ref() {
                    description.extend_from_slice(&(property.type_.type_mask & PLAIN_TYPES).to_ne_bytes());
                    description.push(property.type_.ptr.is_null().into());
                    description.extend_from_slice(string_bytes(property.name.cast()));
                }
            }
            Some(description)
        }
    }

    /// Finds the class in this request, if it matches. May autoload it.
    fn find_class(&self) -> Option<()> {
        if self.matched.get().0 != REQUEST.get() {
            let name = Val::string(&self.name);
            // SAFETY: the name is a string; a class that is found is linked, and lasts for the request.
            unsafe {
                let class = guarded(|| sys::zend_lookup_class(name.pointer()));
                if class.is_null() || Self::describe(class)? != self.description {
                    return None;
                }
                self.matched.set((REQUEST.get(), class));
            }
        }
        Some(())
    }
}

/// One value in one allocation.
pub struct Frozen {
    /// The value; for an object, its dynamic properties or null.
    root: Zv,
    /// For an object, its class; the arena then starts with its slots.
    shape: Option<Rc<Shape>>,
    arena: Arena,
    /// The last request that was given a pointer into the arena.
    lent: Cell<u64>,
}

impl Frozen {
    /// A copy of `value`, if it holds no reference and no object but at the top, and `fits` its size.
    pub fn new(value: &Zv, fits: impl FnOnce(usize) -> bool) -> Option<Self> {
        // SAFETY: the zval keeps an object alive, and no PHP code runs here.
        let (slots, root, shape) = unsafe {
            if value.is_object() {
                let object = value.pointer::<Object>();
                let description = is_standard(object).then(|| Shape::describe((*object).class))??;
                let name = string_bytes((*(*object).class).name.cast()).to_vec();
                let mut shapes = SHAPES.borrow_mut();
                let shape = shapes.entry(description).or_insert_with_key(|description| {
                    Rc::new(Shape {
                        name,
                        description: description.clone(),
                        matched: Cell::new((0, std::ptr::null_mut())),
                    })
                });
                let table = (*object).properties.as_ref().map(Array);
                let dynamic =
                    table.filter(|table| table.raw_entries().any(|(_, value)| value.kind() != sys::INDIRECT));
                let root = dynamic.map_or(Val::NULL.into_raw(), |_| {
                    Zv::raw((*object).properties as u64, sys::ARRAY.into())
                });
                (&*slots(object), root, Some(Rc::clone(shape)))
            } else {
                (&[][..], Zv::raw(value.bits, value.type_info), None)
            }
        };
        let mut size = size_of_val(slots);
        for value in slots.iter().chain([&root]) {
            size += measure(value, 0)?;
        }
        if !fits(size + size_of::<Self>()) {
            return None;
        }
        let mut arena = Box::new_uninit_slice(size / 8);
        let mut copier = Copier { next: arena.as_mut_ptr().cast() };
        // SAFETY: the arena has exactly the room that `measure` found the copier to need.
        let root = unsafe {
            let copies = copier.take(size_of_val(slots)).cast::<Zv>();
            for (index, slot) in slots.iter().enumerate() {
                copies.add(index).write(copier.copy(slot));
            }
            copier.copy(&root)
        };
        Some(Self { root, shape, arena, lent: Cell::new(0) })
    }

    /// Its size in bytes.
    pub fn size(&self) -> usize {
        size_of_val(&*self.arena) + size_of::<Self>()
    }

    /// Whether [`Self::thaw`] always gives a value.
    pub fn is_complete(&self) -> bool {
        self.shape.is_none()
    }

    /// The value for this request. `None` for an object whose class is not what it was. May autoload that.
    pub fn thaw(&self) -> Option<Val> {
        self.shape.as_ref().map_or(Some(()), |shape| shape.find_class())?;
        self.thaw_quietly()
    }

    /// The same without running PHP code: `None` also if no object of the class was thawed in this request.
    #[inline]
    pub fn thaw_quietly(&self) -> Option<Val> {
        self.lent.set(REQUEST.get());
        match self.shape.as_ref().map(|shape| shape.matched.get()) {
            None => Some(self.root.to_owned()),
            Some((request, class)) => (request == REQUEST.get()).then(|| self.build(class)),
        }
    }

    fn build(&self, class: *mut zend_class_entry) -> Val {
        // SAFETY: the class matches the shape, so the arena starts with one valid value for each of its
        // slots. They are not counted, so copying their bits is enough. The new object is ours alone.
        unsafe {
            let object = sys::zend_objects_new(class);
            std::ptr::copy_nonoverlapping(
                self.arena.as_ptr().cast(),
                slots(object).as_mut_ptr(),
                slots(object).len(),
            );
            match self.root.array() {
                None => {}
                Some(dynamic) if slots(object).is_empty() => {
                    (*object).properties = sys::zend_array_dup(dynamic.0)
                }
                Some(dynamic) => {
                    let table = sys::zend_std_get_properties(object);
                    let buckets =
                        std::slice::from_raw_parts(dynamic.0.data.cast::<Bucket>(), dynamic.0.used as usize);
                    for bucket in buckets
                        .iter()
                        .filter(|bucket| !matches!(bucket.value.kind(), sys::UNDEF | sys::INDIRECT))
                    {
                        match bucket.key.is_null() {
                            true => sys::zend_hash_index_update(
                                table,
                                bucket.hash as i64,
                                &raw const bucket.value,
                            ),
                            false => sys::zend_hash_update(table, bucket.key, &raw const bucket.value),
                        };
                    }
                }
            }
            Val::own_object(object)
        }
    }
}

impl Drop for Frozen {
    fn drop(&mut self) {
        if self.lent.get() == REQUEST.get() {
            set_retired_bytes(retired_bytes() + self.size());
            RETIRED.borrow_mut().push(std::mem::take(&mut self.arena));
        }
    }
}

fn string_size(length: usize) -> usize {
    (size_of::<Str>() + length + 1).next_multiple_of(8)
}

/// The sizes of a table's hash slots, which are even in number, and of its elements.
fn table_sizes(array: Array<'_>) -> (usize, usize) {
    let element = if array.is_bare() { size_of::<Zv>() } else { size_of::<Bucket>() };
    (array.0.mask.wrapping_neg() as usize * size_of::<u32>(), array.0.used as usize * element)
}

/// The room that [`Copier::copy`] takes for `value`; `None` if it cannot be frozen.
fn measure(value: &Zv, depth: usize) -> Option<usize> {
    let Some(array) = value.array() else {
        return match value.kind() {
            sys::STRING => value.bytes().map(|bytes| string_size(bytes.len())),
            ..sys::STRING | sys::INDIRECT => Some(0),
            _ => None,
        };
    };
    if array.len() == 0 {
        return Some(0);
    }
    let (hash, elements) = table_sizes(array);
    let mut size = size_of::<Table>() + hash + elements;
    for (key, element) in array.raw_entries() {
        size += key.string().map_or(0, |key| string_size(key.len()))
            + measure(element, Some(depth + 1).filter(|&depth| depth <= MAX_DEPTH)?)?;
    }
    Some(size)
}

struct Copier {
    next: *mut u8,
}

/// # Safety
/// For every method: the arena must have the room that [`measure`] gave, and the source must be alive.
impl Copier {
    unsafe fn take(&mut self, bytes: usize) -> *mut u8 {
        // SAFETY: the caller vouches for the room.
        unsafe { std::ptr::replace(&raw mut self.next, self.next.add(bytes)) }
    }

    unsafe fn copy(&mut self, value: &Zv) -> Zv {
        // SAFETY: each pointer is what the zval's type says.
        let bits = unsafe {
            match value.array() {
                Some(array) if array.len() == 0 => &raw const ffi::zend_empty_array as u64,
                Some(array) => self.copy_table(array) as u64,
                None if value.kind() == sys::STRING => self.copy_string(value.pointer()) as u64,
                None => value.bits,
            }
        };
        Zv { bits, type_info: value.kind().into(), extra: value.extra }
    }

    /// Never flagged permanent: PCRE's cache would keep the pointer beyond the request.
    unsafe fn copy_string(&mut self, source: *mut Str) -> *mut Str {
        // SAFETY: the copy has room for the header, the bytes and the NUL. Hashing it writes only to it.
        unsafe {
            let (hash, len) = ((*source).hash, (*source).len);
            let copy = self.take(string_size(len)).cast::<Str>();
            copy.write(Str { gc: immutable(sys::STRING), hash, len });
            std::ptr::copy_nonoverlapping(source.add(1).cast::<u8>(), copy.add(1).cast(), len);
            copy.add(1).cast::<u8>().add(len).write(0);
            if hash == 0 {
                sys::zend_string_hash_func(copy);
            }
            copy
        }
    }

    unsafe fn copy_table(&mut self, source: Array<'_>) -> *mut Table {
        let (hash, elements) = table_sizes(source);
        // SAFETY: the hash slots lie just before the elements, and refer to them by index. The engine
        // reads only the used elements of an immutable table, also when it duplicates one.
        unsafe {
            let copy = self.take(size_of::<Table>()).cast::<Table>();
            let start = self.take(hash + elements);
            std::ptr::copy_nonoverlapping(source.0.data.sub(hash), start, hash + elements);
            let data = start.add(hash);
            let flags = source.0.flags & sys::PACKED | sys::STATIC_KEYS;
            copy.write(Table { gc: immutable(sys::ARRAY), flags, data, cursor: 0, ..*source.0 });
            let stride = elements / source.0.used as usize;
            for element in (0..source.0.used as usize).map(|index| data.add(index * stride).cast::<Zv>()) {
                if (*element).kind() == sys::UNDEF {
                    continue;
                }
                element.write(self.copy(&*element));
                let bucket = element.cast::<Bucket>();
                if !source.is_bare() && !(*bucket).key.is_null() {
                    (*bucket).key = self.copy_string((*bucket).key);
                }
            }
            copy
        }
    }
}

/// A count of 2 makes the engine copy an array before it writes to it.
fn immutable(kind: u8) -> Counted {
    Counted { refcount: 2, type_info: u32::from(kind) | sys::IMMUTABLE | sys::NOT_COLLECTABLE }
}
