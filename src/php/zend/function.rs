//! Native functions: their declaration, arguments and result.

use std::panic::{AssertUnwindSafe, catch_unwind};

use ext_php_rs::args::Arg;
use ext_php_rs::builders::FunctionBuilder;
use ext_php_rs::ffi;
use ext_php_rs::flags::DataType;
use ext_php_rs::types::Zval;
use ext_php_rs::zend::ExecuteData;

use super::engine::Bailout;
use super::sys::{self, Reference};
use super::value::string_bytes;
use super::{Throwable, Val, Zv, collect_garbage, guarded, throw};

/// A function that the extension exports in the namespace `Ocp`.
pub struct Function {
    /// As in PHP: `name(type $a, ?type &$b = null, type ...$c): type`.
    pub signature: &'static str,
    /// What the engine calls.
    pub handler: extern "C" fn(&mut ExecuteData, &mut Zval),
}

impl Function {
    /// The declaration for the module's function table.
    pub fn declare(&self) -> FunctionBuilder<'static> {
        let (name, rest) = self.signature.split_once('(').unwrap_or_default();
        let (parameters, result) = rest.rsplit_once("): ").unwrap_or_default();
        let mut builder = FunctionBuilder::new(format!("Ocp\\{name}"), self.handler);
        let mut required = true;
        for parameter in parameters.split(", ").filter(|parameter| !parameter.is_empty()) {
            let (declaration, default) =
                parameter.split_once(" = ").map_or((parameter, None), |(a, b)| (a, Some(b)));
            let (kind, name) = declaration.split_once(' ').unwrap_or_default();
            let mut argument = Arg::new(name.trim_start_matches(['&', '.', '$']), data_type(kind));
            for (applies, change) in [
                (kind.starts_with('?'), Arg::allow_null as fn(_) -> _),
                (name.starts_with('&'), Arg::as_ref),
                (name.starts_with("..."), Arg::is_variadic),
            ] {
                argument = if applies { change(argument) } else { argument };
            }
            if let Some(default) = default {
                argument = argument.default(default);
                builder = if std::mem::take(&mut required) { builder.not_required() } else { builder };
            }
            builder = builder.arg(argument);
        }
        builder.returns(data_type(result), false, result.starts_with('?'))
    }
}

fn data_type(name: &str) -> DataType {
    match name.trim_start_matches('?') {
        "bool" => DataType::Bool,
        "int" => DataType::Long,
        "float" => DataType::Double,
        "string" => DataType::String,
        "array" => DataType::Array,
        "callable" => DataType::Callable,
        "object" => DataType::ANY_OBJECT,
        "void" => DataType::Void,
        _ => DataType::Mixed,
    }
}

/// A call in progress.
#[derive(Clone, Copy)]
pub struct Frame<'a>(&'a ExecuteData);

impl<'a> Frame<'a> {
    /// Wraps what the engine gave a handler.
    #[inline(always)]
    pub fn new(data: &'a ExecuteData) -> Self {
        Self(data)
    }

    /// The arguments that were passed. Those passed by value are never references.
    #[inline(always)]
    pub fn arguments(self) -> &'a [Zv] {
        const SLOTS: usize = size_of::<ExecuteData>().div_ceil(size_of::<Zv>());
        // SAFETY: an internal function's arguments follow its frame, which counts them in `This`.
        unsafe {
            std::slice::from_raw_parts(
                std::ptr::from_ref(self.0).cast::<Zv>().add(SLOTS),
                self.0.This.u2.num_args as usize,
            )
        }
    }

    /// One argument, or `null` if it was not passed.
    #[inline(always)]
    pub fn argument(self, index: usize) -> &'a Zv {
        static NULL: Zv = Zv::raw(0, sys::NULL as u32);
        self.arguments().get(index).unwrap_or(&NULL)
    }

    /// Assigns to an argument that is passed by reference, if it was passed.
    #[inline(always)]
    pub fn assign(self, index: usize, value: bool) {
        let Some(argument) = self.arguments().get(index).filter(|argument| argument.kind() == sys::REFERENCE)
        else {
            return;
        };
        let reference = argument.pointer::<Reference>();
        // SAFETY: the frame keeps the reference alive. Its old value is released like any `Val`.
        unsafe {
            if (*reference).sources.is_null() {
                drop(Val(std::ptr::replace(&raw mut (*reference).value, Val::bool(value).into_raw())));
            } else {
                // Core's cache is not in strict mode, whatever its caller is.
                guarded(|| {
                    sys::zend_try_assign_typed_ref_ex(reference, &mut Val::bool(value).into_raw(), false)
                });
            }
        }
    }

    /// The function's name, without its namespace.
    pub fn function_name(self) -> String {
        // SAFETY: a handler's frame belongs to a named function.
        let name = unsafe { string_bytes((*self.0.func).common.function_name.cast()) };
        String::from_utf8_lossy(name).replace("Ocp\\", "")
    }

    /// Checks the number of arguments and their declared types, and throws if they are wrong. The engine
    /// leaves that to each internal function. Callables are checked when they are used.
    #[inline]
    pub fn is_valid(self) -> bool {
        const CALLABLE: u32 = 1 << ffi::IS_CALLABLE;
        // SAFETY: a handler's frame belongs to an internal function, which describes each of its arguments,
        // and then the variadic one if it has that.
        unsafe {
            let function = &(*self.0.func).internal_function;
            if self.arguments().len() < function.required_num_args as usize {
                guarded(|| {
                    ffi::zend_wrong_parameters_count_error(function.required_num_args, function.num_args)
                });
                return false;
            }
            let variadic = function.fn_flags & ffi::ZEND_ACC_VARIADIC != 0;
            for (index, argument) in self.arguments().iter().enumerate() {
                if index >= function.num_args as usize && !variadic {
                    break;
                }
                let allowed = (*function.arg_info.add(index.min(function.num_args as usize))).type_.type_mask;
                let kind = argument.resolved().kind();
                let widened = kind == sys::LONG && allowed & (1 << sys::DOUBLE) != 0;
                if allowed & (1 << kind | CALLABLE) == 0 && !widened {
                    self.refuse(
                        Throwable::Type,
                        index,
                        &format!("cannot be of type {}", argument.type_name()),
                    );
                    return false;
                }
            }
        }
        true
    }

    /// Throws because of one argument.
    #[cold]
    pub fn refuse(self, kind: Throwable, index: usize, complaint: &str) {
        throw(kind, &format!("{}(): Argument #{} {complaint}", self.function_name(), index + 1));
    }
}

/// Where a function's result goes.
pub struct Return<'a>(pub &'a mut Zval);

impl Return<'_> {
    /// Sets the result.
    #[inline(always)]
    pub fn set(self, value: Val) {
        let (slot, value) = (std::ptr::from_mut(self.0).cast::<Zv>(), value.into_raw());
        // SAFETY: the engine passes a null zval, so nothing is overwritten that needs releasing.
        unsafe { ((*slot).bits, (*slot).type_info) = (value.bits, value.type_info) };
    }
}

/// Runs anything that the engine calls. A fatal error goes on once Rust has unwound; a panic is logged,
/// and then `recover` is to make the state usable again.
#[inline(always)]
pub fn run_handler(work: impl FnOnce(), recover: fn()) {
    if let Err(cause) = catch_unwind(AssertUnwindSafe(work)) {
        interrupted(cause, recover);
    }
    collect_garbage();
}

#[cold]
fn interrupted(cause: Box<dyn std::any::Any + Send>, recover: fn()) {
    let fatal = cause.is::<Bailout>();
    drop(cause);
    if fatal || catch_unwind(recover).is_err() {
        // SAFETY: the engine is already handling a fatal error, or we cannot go on. The frames that this
        // jumps over own nothing.
        unsafe { ffi::ext_php_rs_zend_bailout() }
    }
}
