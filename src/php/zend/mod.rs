//! The Zend API behind safe types. The extension's `unsafe` lives here.
//!
//! Three rules keep it sound:
//! - PHP is not thread-safe here (the build refuses ZTS), so one thread touches all of this.
//! - Dropping a [`Val`] never runs PHP code; that waits for [`collect_garbage`].
//! - Whatever may run PHP code goes through [`guarded`], which turns a fatal error's `longjmp` into Rust
//!   unwinding, and callers hold no borrow of a [`Global`] across it. A small allocation is not guarded,
//!   and running out of memory there jumps over a borrow; [`Global::free`] ends that.
#![allow(unsafe_code)]

mod array;
mod engine;
mod eval;
mod frozen;
mod function;
mod heap;
mod intercept;
mod object;
mod sapi;
mod serial;
mod shutdown;
mod size;
mod stack;
mod sys;
mod validator;
mod value;

pub use self::array::{Array, ArrayBuilder, Key, KeyRef};
pub use self::engine::*;
pub use self::eval::{evaluate_code, get_running_argument};
pub use self::frozen::{Frozen, free_retired};
pub use self::function::{Frame, Function, Return, run_handler};
pub use self::heap::{Reservation, reserve_memory, trim_allocator};
pub use self::intercept::{
    Call, MAX_INTERCEPTIONS, find_object, get_exception, get_handle, intercept, is_instance_of,
};
pub use self::object::{Counter, copy_for_caller, copy_quietly};
pub use self::sapi::is_safe_request_method;
pub use self::serial::{Unreadable, decode, encode};
pub use self::shutdown::*;
pub use self::size::Ruler;
pub use self::stack::find_on_stack;
pub use self::value::{Val, View, Zv, collect_garbage, set_heap_alive};
