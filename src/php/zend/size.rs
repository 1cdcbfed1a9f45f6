//! The logical size of a value: its text and numbers, counted without serializing it or running its code.

use super::object::slots;
use super::sys::Object;
use super::{Array, View, Zv};

const DEEPEST: usize = 8;
/// What a number takes, and what an element that is not looked at is taken to.
const WORD: u64 = 8;

/// Measures values, looking at a bounded number of their elements in all.
pub struct Ruler {
    elements_left: usize,
}

impl Ruler {
    /// One that looks at `elements`.
    pub fn new(elements: usize) -> Self {
        Self { elements_left: elements }
    }

    /// The bytes in `value`.
    pub fn measure(&mut self, value: &Zv) -> u64 {
        self.size(value, DEEPEST)
    }

    fn size(&mut self, value: &Zv, depth: usize) -> u64 {
        match value.view() {
            View::Null | View::Resource => 0,
            View::Bool(_) => 1,
            View::Long(_) | View::Double(_) => WORD,
            View::String(bytes) => bytes.len() as u64,
            View::Array(array) => {
                let named = array.entries().map(|(key, value)| (key.string().map_or(0, <[u8]>::len), value));
                self.sum(named, array.len(), depth)
            }
            // SAFETY: the zval keeps the object alive, and with it its table of properties, if it has one.
            // That table leads to the declared properties too.
            View::Object => unsafe {
                let object = value.pointer::<Object>();
                match (*object).properties.as_ref().map(Array) {
                    Some(table) => self.sum(table.values().map(|value| (0, value)), table.len(), depth),
                    None => {
                        let slots = std::ptr::from_mut(slots(object));
                        let values = (0..slots.len()).map(|at| (0, (*slots.cast::<Zv>().add(at)).resolved()));
                        self.sum(values, slots.len(), depth)
                    }
                }
            },
        }
    }

    /// `elements` have their names' lengths.
    fn sum<'a>(
        &mut self,
        elements: impl Iterator<Item = (usize, &'a Zv)>,
        count: usize,
        depth: usize,
    ) -> u64 {
        let seen = if depth == 0 { 0 } else { count.min(self.elements_left) };
        self.elements_left -= seen;
        let sizes = elements.take(seen).map(|(name, value)| name as u64 + self.size(value, depth - 1));
        sizes.sum::<u64>() + (count - seen) as u64 * WORD
    }
}
