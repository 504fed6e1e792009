//! Exports that let the application trigger the card, and call the vendor's SDK, while a stream uses the card.

use std::ffi::c_void;

use super::guard::with_stream;
use super::pointers::Out;
use super::status::outcome_status;
use super::types::GPUSTREAM_OK;
use crate::os::Deadline;
use crate::ring::Outcome;
use crate::stream::{lock_card, trigger_card, unlock_card};

/// For a card: stops the acquisition thread from calling the vendor's SDK, and gives you the `control_unit`
/// and `adq_num` for SDK calls of your own. You have the card until any thread calls `gpustream_card_unlock`. The
/// acquisition thread waits meanwhile, so unlock within one buffer period, or buffers are lost. A start or a stop
/// needs the card, and returns `GPUSTREAM_ERROR_HUNG` if it stays locked for `watchdog_ms`. The card then stops when
/// you unlock it.
/// Blocks for up to `timeout_ms`, and then returns `GPUSTREAM_TIMEOUT`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn gpustream_card_lock(
    stream: u64,
    timeout_ms: u32,
    control_unit: *mut *mut c_void,
    adq_num: *mut i32,
) -> i32 {
    with_stream(stream, |stream| {
        // SAFETY: the caller passes null or the address of a writable pointer as `control_unit`.
        let control_unit = unsafe { Out::new(control_unit, "control_unit") }?;
        // SAFETY: the caller passes null or the address of a writable `i32` as `adq_num`.
        let adq_num = unsafe { Out::new(adq_num, "adq_num") }?;
        let outcome = lock_card(stream, Deadline::from_ms(timeout_ms))?;
        if let Outcome::Got(card) = outcome {
            control_unit.put(card.unit as *mut c_void);
            adq_num.put(card.number);
        }
        Ok(outcome_status(&outcome))
    })
}

/// Gives the card back to the acquisition thread after `gpustream_card_lock`. Any thread may call it.
/// Does not block.
#[unsafe(no_mangle)]
pub extern "C" fn gpustream_card_unlock(stream: u64) -> i32 {
    with_stream(stream, |stream| {
        unlock_card(stream)?;
        Ok(GPUSTREAM_OK)
    })
}

/// Fires the card's software trigger `count` times, one after another. Each gives one record, if `adq7_trigger` or
/// `adq3_trigger` is `software`. The stream must be running.
/// Blocks while it calls the SDK, and for up to `watchdog_ms` if the card is locked.
#[unsafe(no_mangle)]
pub extern "C" fn gpustream_card_trigger(stream: u64, count: u32) -> i32 {
    with_stream(stream, |stream| {
        Ok(outcome_status(&trigger_card(stream, count)?))
    })
}
