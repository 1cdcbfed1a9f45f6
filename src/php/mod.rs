//! The extension as PHP sees it: request memory, and the functions in the namespace `Ocp`.

/// A [`zend::Function`] from its signature and a `fn(Frame) -> Val`. With an [`observe::Op`] it is a cache
/// call, which sampled requests record.
macro_rules! function {
    ($signature:literal, $body:expr) => {
        function!(@ $signature, None, $body)
    };
    ($signature:literal, $op:ident, $body:expr) => {
        function!(@ $signature, Some($crate::php::observe::Op::$op), $body)
    };
    (@ $signature:literal, $op:expr, $body:expr) => {{
        extern "C" fn handler(data: &mut ext_php_rs::zend::ExecuteData, result: &mut ext_php_rs::types::Zval) {
            $crate::php::dispatch(data, result, $op, $body);
        }
        $crate::php::zend::Function { signature: $signature, handler }
    }};
}

/// A [`zend::Function`] from its signature and a [`manage::Body`], which deals in JSON values.
macro_rules! managed {
    ($signature:literal, $body:expr) => {
        function!($signature, |frame| $crate::php::manage::run(frame, $body))
    };
}

mod admin;
mod background_tasks;
mod control;
mod count;
mod entity;
mod eviction;
mod flush;
mod insights;
mod installation;
mod lifecycle;
mod manage;
mod mysqli;
mod observe;
mod options;
mod read;
mod refresh;
mod remember;
mod report;
mod request;
mod response;
mod salted;
mod settings;
mod site;
mod target;
mod transaction;
mod wp_cli;
mod write;
mod zend;

use ext_php_rs::prelude::*;
use ext_php_rs::types::Zval;
use ext_php_rs::zend::ExecuteData;

use self::zend::{Frame, Function, Return, Val};

/// Raised when the drop-in must change along with the extension.
const API_VERSION: i64 = 2;

const FUNCTIONS: &[&[Function]] = &[
    admin::FUNCTIONS,
    control::FUNCTIONS,
    count::FUNCTIONS,
    entity::FUNCTIONS,
    flush::FUNCTIONS,
    insights::FUNCTIONS,
    installation::FUNCTIONS,
    read::FUNCTIONS,
    refresh::FUNCTIONS,
    remember::FUNCTIONS,
    salted::FUNCTIONS,
    transaction::FUNCTIONS,
    wp_cli::FUNCTIONS,
    write::FUNCTIONS,
];

/// What every function goes through, except for hits in request memory.
#[inline(always)]
fn dispatch(data: &ExecuteData, result: &mut Zval, op: Option<observe::Op>, body: fn(Frame<'_>) -> Val) {
    let work = || {
        let frame = Frame::new(data);
        lifecycle::end_borrows();
        Return(result).set(Val::bool(false));
        if frame.is_valid() {
            let value = match op {
                Some(op) if observe::is_active() => observe::around(op, frame, body),
                _ => body(frame),
            };
            report::deliver();
            Return(result).set(value);
        }
    };
    zend::run_handler(work, lifecycle::recover);
}

/// The module's entry.
#[php_module]
pub fn get_module(module: ModuleBuilder) -> ModuleBuilder {
    let module = lifecycle::register(module).constant(("Ocp\\API_VERSION", API_VERSION, &[])).constant((
        "Ocp\\VERSION",
        env!("CARGO_PKG_VERSION"),
        &[],
    ));
    FUNCTIONS.iter().copied().flatten().fold(module, |module, function| module.function(function.declare()))
}
