//! Exports for configs: the settings with which a stream is opened.

use std::ffi::{c_char, c_void};
use std::sync::Arc;

use super::guard::{guard, with_config};
use super::handle_tables::{CONFIGS, HandleEntry, HandleKind, invalid_handle};
use super::pointers::{Out, input_array, input_text};
use super::types::GPUSTREAM_OK;
use crate::error::bail;
use crate::settings::{CardAddress, Context, Value};
use crate::stream::settings_file;

/// Creates a config with every setting at its default. You own it, and must free it with `gpustream_config_free`.
/// Does not block.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn gpustream_config_new(config: *mut u64) -> i32 {
    guard(|| {
        // SAFETY: the caller passes null or the address of a writable `u64` as `config`.
        let out = unsafe { Out::new(config, "config") }?;
        let handle = CONFIGS.insert(HandleEntry {
            object: Arc::default(),
            error: Arc::default(),
        });
        out.put(handle);
        Ok(GPUSTREAM_OK)
    })
}

/// Frees a config. Streams that were opened with it are not affected, since each has its own copy of the settings.
/// Does not block.
#[unsafe(no_mangle)]
pub extern "C" fn gpustream_config_free(config: u64) -> i32 {
    guard(|| match CONFIGS.remove_if(config, |_| true) {
        Some(_) => Ok(GPUSTREAM_OK),
        None => Err(invalid_handle(HandleKind::Config, config)),
    })
}

/// Sets any key of a config from text, which is copied. After an error, the key keeps its old value. `gpustream run
/// --help` lists the keys. The key `config` takes the path of a TOML file, and sets all keys that the file gives.
/// Does not block, except that the key `config` waits for the disk, for `watchdog_ms` + 30 s at most.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn gpustream_config_set(
    config: u64,
    key: *const c_char,
    value: *const c_char,
) -> i32 {
    with_config(config, |settings| {
        // SAFETY: the caller passes null or a terminated string as `key`, which is used only during this call.
        let key = unsafe { input_text(key, "key") }?;
        // SAFETY: the caller passes null or a terminated string as `value`, which is used only during this call.
        let value = unsafe { input_text(value, "value") }?;
        match key {
            settings_file::KEY => settings_file::read(value, &mut settings.lock())?,
            _ => settings.lock().set(key, value)?,
        }
        Ok(GPUSTREAM_OK)
    })
}

/// Sets a config's key that takes a number, from an integer. After an error, the key keeps its old value.
/// Does not block.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn gpustream_config_set_int(
    config: u64,
    key: *const c_char,
    value: i64,
) -> i32 {
    with_config(config, |settings| {
        // SAFETY: the caller passes null or a terminated string as `key`, which is used only during this call.
        let key = unsafe { input_text(key, "key") }?;
        settings.lock().set(key, Value::Int(value))?;
        Ok(GPUSTREAM_OK)
    })
}

/// Sets a config's key that takes a number, from a double. A key that takes whole numbers refuses a fraction. After
/// an error, the key keeps its old value.
/// Does not block.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn gpustream_config_set_double(
    config: u64,
    key: *const c_char,
    value: f64,
) -> i32 {
    with_config(config, |settings| {
        // SAFETY: the caller passes null or a terminated string as `key`, which is used only during this call.
        let key = unsafe { input_text(key, "key") }?;
        settings.lock().set(key, Value::Real(value))?;
        Ok(GPUSTREAM_OK)
    })
}

/// Sets a config's key from an array of `count` numbers, which are copied. A key that takes one number accepts an
/// array of one. After an error, the key keeps its old value.
/// Does not block.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn gpustream_config_set_array(
    config: u64,
    key: *const c_char,
    values: *const f64,
    count: u64,
) -> i32 {
    with_config(config, |settings| {
        // SAFETY: the caller passes null or a terminated string as `key`, which is used only during this call.
        let key = unsafe { input_text(key, "key") }?;
        // SAFETY: the caller passes null or an array of `count` doubles, which are copied before this call returns.
        let values = unsafe { input_array(values, count, "values") }?;
        settings.lock().set(key, Value::from_numbers(values)?)?;
        Ok(GPUSTREAM_OK)
    })
}

/// Stores the application's `context` in a config. `pointer` is that context as C gave it, and must not be null.
fn set_context(config: u64, pointer: *mut c_void, context: Context) -> i32 {
    with_config(config, |settings| {
        if pointer.is_null() {
            bail!(
                Argument,
                "context is a null pointer; pass a live context, or leave this call out"
            );
        }
        settings.lock().context = Some(context);
        Ok(GPUSTREAM_OK)
    })
}

/// Makes streams that are opened with this config use your `CUcontext`. You still own the context, and it must
/// outlive those streams. Without this call, a stream uses the primary context, as the CUDA runtime does.
/// Does not block.
#[unsafe(no_mangle)]
pub extern "C" fn gpustream_config_set_cuda_context(config: u64, context: *mut c_void) -> i32 {
    set_context(config, context, Context::Cuda(context as u64))
}

/// Makes streams that are opened with this config use your `cl_context`. `device` is one of its `cl_device_id`s, or
/// null for the first. You keep your reference to the context, and `gpustream_open` retains one of its own. Without
/// this call, a stream creates a context, which you can read from the key `context`.
/// Does not block.
#[unsafe(no_mangle)]
pub extern "C" fn gpustream_config_set_opencl_context(
    config: u64,
    context: *mut c_void,
    device: *mut c_void,
) -> i32 {
    let adopted = Context::OpenCl(context as u64, device as u64);
    set_context(config, context, adopted)
}

/// Makes a stream that is opened with this config use a card that you have opened and configured, but not started.
/// It may be an ADQ7 or a card of the ADQ3 series, and the key `source` need not say which.
/// Pass the `control_unit` and `adq_num` that you pass to the vendor's SDK. You still own the card, and it must
/// outlive the stream. While the stream is open, call the SDK for this card only between `gpustream_card_lock` and
/// `gpustream_card_unlock`.
/// Does not block.
#[unsafe(no_mangle)]
pub extern "C" fn gpustream_config_adopt_card(
    config: u64,
    control_unit: *mut c_void,
    adq_num: i32,
) -> i32 {
    with_config(config, |settings| {
        if control_unit.is_null() || adq_num < 1 {
            bail!(
                Argument,
                "the control unit is null or adq_num ({adq_num}) is below 1; pass those that you give the SDK"
            );
        }
        settings.lock().card = Some(CardAddress {
            unit: control_unit as u64,
            number: adq_num,
        });
        Ok(GPUSTREAM_OK)
    })
}
