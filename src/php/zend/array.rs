//! PHP arrays and their keys.

use core::fmt::NumBuffer;

use super::sys::{self, Bucket, Str, Table};
use super::value::string_bytes;
use super::{Val, Zv};

/// Spreads PHP's string hashes and small integers over all 64 bits.
const SPREAD: u64 = 0x9E37_79B9_7F4A_7C15;

/// An array key: an integer, or a string that does not spell one.
#[derive(Clone, Copy)]
pub struct KeyRef<'a> {
    /// Null for an integer.
    string: *mut Str,
    /// The integer, or the string's hash.
    number: u64,
    owner: std::marker::PhantomData<&'a Zv>,
}

impl<'a> KeyRef<'a> {
    /// The key that `value` makes, if it is an integer or a string.
    #[inline(always)]
    pub fn of(value: &'a Zv) -> Option<Self> {
        if value.kind() == sys::LONG {
            return Some(Self::integer(value.bits as i64));
        }
        let text = value.bytes()?;
        if text.first().is_some_and(|&first| first <= b'9')
            && let Some(number) = spelled_integer(text)
        {
            return Some(Self::integer(number));
        }
        Self::text(value)
    }

    /// The key that a string makes if it is never taken for an integer.
    #[inline(always)]
    pub fn text(value: &'a Zv) -> Option<Self> {
        let string = value.pointer::<Str>();
        // SAFETY: the zval is a string, and keeps it alive. Only one that is not shared lacks its hash.
        (value.kind() == sys::STRING).then(|| unsafe {
            let hash = (*string).hash;
            Self {
                string,
                number: if hash == 0 { sys::zend_string_hash_func(string) } else { hash },
                owner: <_>::default(),
            }
        })
    }

    /// An integer key.
    #[inline(always)]
    pub fn integer(number: i64) -> Self {
        Self { string: std::ptr::null_mut(), number: number as u64, owner: <_>::default() }
    }

    /// A hash for Rust's tables.
    #[inline(always)]
    pub fn hash(self) -> u64 {
        let spread = self.number.wrapping_mul(SPREAD);
        spread ^ (spread >> 32)
    }

    /// The string, if it is one.
    #[inline(always)]
    pub fn string(self) -> Option<&'a [u8]> {
        // SAFETY: whatever the key was taken from keeps the string alive for `'a`.
        (!self.string.is_null()).then(|| unsafe { string_bytes(self.string) })
    }

    /// The key as text.
    #[inline]
    pub fn bytes(self, digits: &'a mut NumBuffer<i64>) -> &'a [u8] {
        self.string().unwrap_or_else(|| (self.number as i64).format_into(digits).as_bytes())
    }

    /// The key as text of its own.
    pub fn to_vec(self) -> Vec<u8> {
        self.bytes(&mut NumBuffer::new()).to_vec()
    }

    /// A key that keeps its string alive.
    #[inline(always)]
    pub fn to_owned(self) -> Key {
        if self.string.is_null() {
            return Key { value: Val::long(self.number as i64), number: self.number };
        }
        // SAFETY: the string is alive. The first `Val` has no count, so it is cloned and then forgotten.
        let borrowed = std::mem::ManuallyDrop::new(unsafe { Val::own_string(self.string) });
        Key { value: Val::clone(&borrowed), number: self.number }
    }
}

impl PartialEq for KeyRef<'_> {
    #[inline(always)]
    fn eq(&self, other: &Self) -> bool {
        self.number == other.number && (self.string == other.string || self.string() == other.string())
    }
}

/// Hashes the text itself, since PHP's own string hashes collide easily.
impl std::hash::Hash for KeyRef<'_> {
    fn hash<H: std::hash::Hasher>(&self, state: &mut H) {
        std::hash::Hash::hash(&(self.number, self.string()), state);
    }
}

/// The integer that PHP takes `text` for in an array key.
fn spelled_integer(text: &[u8]) -> Option<i64> {
    if text.len() > 20 || !text.last()?.is_ascii_digit() {
        return None;
    }
    let number: i64 = str::from_utf8(text).ok()?.parse().ok().filter(|&number| number != i64::MIN)?;
    (number.format_into(&mut NumBuffer::new()).as_bytes() == text).then_some(number)
}

/// A [`KeyRef`] that owns its string.
#[derive(Clone)]
pub struct Key {
    value: Val,
    number: u64,
}

impl Key {
    /// Borrows it.
    #[inline(always)]
    pub fn as_ref(&self) -> KeyRef<'_> {
        let string =
            if self.value.kind() == sys::STRING { self.value.pointer() } else { std::ptr::null_mut() };
        KeyRef { string, number: self.number, owner: <_>::default() }
    }

    /// The integer or string.
    pub fn into_value(self) -> Val {
        self.value
    }

    /// The key that `text` makes.
    pub fn from_bytes(text: &[u8]) -> Self {
        KeyRef::of(&Val::string(text)).unwrap_or(KeyRef::integer(0)).to_owned()
    }
}

/// A borrowed array.
#[derive(Clone, Copy)]
pub struct Array<'a>(pub(super) &'a Table);

impl<'a> Array<'a> {
    /// The number of elements.
    #[inline]
    pub fn len(self) -> usize {
        self.0.count as usize
    }

    /// Whether the elements are bare zvals, without keys.
    #[inline]
    pub(super) fn is_bare(self) -> bool {
        cfg!(php82) && self.0.flags & sys::PACKED != 0
    }

    /// The keys and elements, with references and indirections as they are.
    #[inline]
    pub(super) fn raw_entries(self) -> impl Iterator<Item = (KeyRef<'a>, &'a Zv)> {
        let (bare, data) = (self.is_bare(), self.0.data);
        // SAFETY: the first `used` elements are initialized, and laid out as the flags say.
        let entries = (0..self.0.used as usize).map(move |index| unsafe {
            if bare {
                return (KeyRef::integer(index as i64), &*data.cast::<Zv>().add(index));
            }
            let bucket = &*data.cast::<Bucket>().add(index);
            (KeyRef { string: bucket.key, number: bucket.hash, owner: <_>::default() }, &bucket.value)
        });
        entries.filter(|(_, value)| value.kind() != sys::UNDEF)
    }

    /// The keys and values. A value behind a reference must be owned before any PHP code runs.
    #[inline]
    pub fn entries(self) -> impl Iterator<Item = (KeyRef<'a>, &'a Zv)> {
        self.raw_entries().map(|(key, value)| (key, value.resolved()))
    }

    /// The values, as for [`Self::entries`].
    #[inline]
    pub fn values(self) -> impl Iterator<Item = &'a Zv> {
        self.entries().map(|(_, value)| value)
    }

    /// The element under a string key, as it is.
    #[inline]
    pub(super) fn find(self, key: &[u8]) -> Option<&'a Zv> {
        // SAFETY: the table is alive, and the result is null or one of its elements.
        unsafe { sys::zend_hash_str_find(self.0, key.as_ptr(), key.len()).as_ref() }
    }

    /// Whether it has `key`.
    pub fn contains(self, key: KeyRef<'_>) -> bool {
        // SAFETY: the table is alive.
        key.string().map_or_else(
            || !unsafe { sys::zend_hash_index_find(self.0, key.number as i64) }.is_null(),
            |text| self.find(text).is_some(),
        )
    }

    /// The value under a key that spells no integer.
    #[inline]
    pub fn get(self, key: &[u8]) -> Option<&'a Zv> {
        self.find(key).map(Zv::resolved).filter(|value| value.kind() != sys::UNDEF)
    }
}

/// An array that nobody else has seen yet.
pub struct ArrayBuilder(Val);

impl ArrayBuilder {
    /// An empty one with room for `size` elements.
    #[inline]
    pub fn new(size: usize) -> Self {
        // SAFETY: any size is accepted, and the new table is ours.
        let table = unsafe { sys::_zend_new_array(size.min(1 << 24) as u32) };
        Self(Val(Zv::raw(table as u64, u32::from(sys::ARRAY) | sys::REFCOUNTED | sys::COLLECTABLE)))
    }

    /// Sets an element. Replacing an object may run its destructor.
    #[inline]
    pub fn insert(&mut self, key: KeyRef<'_>, value: Val) {
        let value = value.into_raw();
        // SAFETY: the table is ours alone; it takes over the value's count, and its own of the key.
        unsafe {
            match key.string.is_null() {
                true => sys::zend_hash_index_update(self.0.pointer(), key.number as i64, &raw const value),
                false => sys::zend_hash_update(self.0.pointer(), key.string, &raw const value),
            };
        }
    }

    /// The array.
    #[inline]
    pub fn finish(self) -> Val {
        self.0
    }

    /// A list of `values`.
    pub fn list(values: impl IntoIterator<Item = Val>) -> Val {
        let mut list = Self::new(0);
        (0..).zip(values).for_each(|(index, value)| list.insert(KeyRef::integer(index), value));
        list.finish()
    }

    /// An array of named `values`.
    pub fn map<'a>(values: impl IntoIterator<Item = (&'a [u8], Val)>) -> Val {
        let mut map = Self::new(0);
        values.into_iter().for_each(|(name, value)| map.insert(Key::from_bytes(name).as_ref(), value));
        map.finish()
    }
}
