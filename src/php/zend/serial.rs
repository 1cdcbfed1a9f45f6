//! Values to payloads and back.

use std::borrow::Cow;
use std::ptr::null_mut;

use ext_php_rs::ffi;

use super::engine::returned;
use super::sys::{self, SerialState, SmartStr};
use super::validator::Validator;
use super::{Val, View, Zv, call_function, catch_exception, function_exists};
use crate::codec::{self, Format, MAX_DEPTH, MAX_VALUE_BYTES, Payload};
use crate::config::{Compression, Serializer};
use crate::record::Encoding;

/// Why a value cannot go to Redis.
#[derive(Debug, thiserror::Error)]
pub enum Unstorable {
    /// It is too large.
    #[error("it is larger than {} MiB", MAX_VALUE_BYTES >> 20)]
    TooLarge,
    /// It is nested too deeply.
    #[error("it is nested more than {MAX_DEPTH} levels deep")]
    TooDeep,
    /// PHP would serialize that as 0.
    #[error("it holds a resource")]
    Resource,
    /// As for a closure. The exception was caught.
    #[error("serializing it threw {0}")]
    Threw(String),
}

/// Why a payload gives no value.
#[derive(Debug, thiserror::Error)]
pub enum Unreadable {
    /// Another version, or a host with another extension, wrote it.
    #[error("this host lacks its codec")]
    Codec,
    /// A class is not defined, or not yet.
    #[error("one of its classes is not loaded")]
    Class,
    /// The exception was caught.
    #[error("unserializing it threw {0}")]
    Threw(String),
}

/// The payload for `value`. May run PHP code.
pub fn encode<'a>(
    value: &'a Zv,
    serializer: Serializer,
    compression: Compression,
) -> Result<Payload<'a>, Unstorable> {
    let (format, bytes) = match value.view() {
        View::String(bytes) => (Format::String, Cow::Borrowed(bytes)),
        View::Long(number) => (Format::Integer, number.to_be_bytes().to_vec().into()),
        View::Double(number) => (Format::Float, number.to_be_bytes().to_vec().into()),
        _ => {
            let (format, string) = Validator::validate_during(value, || {
                if serializer == Serializer::Igbinary && function_exists("igbinary_serialize") {
                    (Format::Igbinary, call_function("igbinary_serialize", &[value.to_owned()]))
                } else {
                    (Format::Php, serialize(value))
                }
            })?;
            let bytes = string.as_ref().and_then(|string| string.bytes());
            let bytes =
                bytes.ok_or_else(|| Unstorable::Threw(catch_exception().unwrap_or("an exit".into())))?;
            // PHP's parser relies on a NUL after its input.
            (format, [bytes, if format == Format::Php { b"\0" } else { b"" }].concat().into())
        }
    };
    if bytes.len() > MAX_VALUE_BYTES {
        return Err(Unstorable::TooLarge);
    }
    Ok(Payload::new(format, bytes, compression))
}

/// [`returned`], apart from any `serialize()` or `unserialize()` that is under way. Inside a `Serializable`'s
/// methods PHP would share that call's numbering of objects, and both results would be wrong.
fn on_its_own(work: impl FnOnce(*mut Zv)) -> Option<Val> {
    let mut outer = SerialState { lock: 0, levels: [0; 2], data: [null_mut(); 2] };
    // SAFETY: all zero is the state outside any call, and `work` leaves it so. After a fatal error the outer
    // calls never go on.
    returned(|result| unsafe {
        sys::ocp_swap_serial_state(&raw mut outer);
        work(result);
        sys::ocp_swap_serial_state(&raw mut outer);
    })
}

fn serialize(value: &Zv) -> Option<Val> {
    // SAFETY: this is what `serialize()` does, with the precision at which every float comes back exact.
    // The buffer's string is ours, and is not used as a C string.
    on_its_own(|result| unsafe {
        let precision = std::ptr::replace(&raw mut ffi::core_globals.serialize_precision, -1);
        let (mut buffer, mut state) =
            (SmartStr { string: null_mut(), capacity: 0 }, sys::php_var_serialize_init());
        sys::php_var_serialize(&raw mut buffer, value, &raw mut state);
        sys::php_var_serialize_destroy(state);
        ffi::core_globals.serialize_precision = precision;
        if !buffer.string.is_null() {
            result.write(Val::own_string(buffer.string).into_raw());
        }
    })
}

/// The value in a payload. May run PHP code.
pub fn decode(encoding: Encoding, bytes: &[u8]) -> Result<Val, Unreadable> {
    let (format, bytes) = codec::unpack(encoding, bytes).ok_or(Unreadable::Codec)?;
    let number = || <[u8; 8]>::try_from(&*bytes).map_err(|_| Unreadable::Codec);
    let incomplete_object_count = sys::ocp_count_incomplete_objects();
    let value = match format {
        Format::String => return Ok(Val::string(&bytes)),
        Format::Integer => return Ok(Val::long(i64::from_be_bytes(number()?))),
        Format::Float => return Ok(Val::double(f64::from_be_bytes(number()?))),
        Format::Igbinary => call_function("igbinary_unserialize", &[Val::string(&bytes)]),
        Format::Php => {
            let text = bytes.strip_suffix(b"\0").ok_or(Unreadable::Codec)?;
            // SAFETY: the text is valid for its length and followed by a NUL.
            let value = on_its_own(|result| unsafe {
                sys::php_unserialize_with_options(
                    result,
                    text.as_ptr(),
                    text.len(),
                    null_mut(),
                    c"unserialize".as_ptr(),
                );
            });
            value.filter(|value| value.kind() != sys::FALSE || text == b"b:0;")
        }
    };
    let value = value.ok_or_else(|| catch_exception().map_or(Unreadable::Codec, Unreadable::Threw))?;
    // Counting also finds an object that `__unserialize` or an internal class keeps outside any property.
    if sys::ocp_count_incomplete_objects() == incomplete_object_count {
        Ok(value)
    } else {
        Err(Unreadable::Class)
    }
}
