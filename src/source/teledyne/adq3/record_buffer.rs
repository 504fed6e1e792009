//! The records that the SDK lends from its own host memory.

use std::ffi::c_void;
use std::ptr::null_mut;

use super::acquisition::{TIMED_OUT, check_code, failure};
use super::header::SdkHeader;
use crate::error::{Result, bail};
use crate::source::teledyne::card::{CARD_GONE, Card, call_sdk};
use crate::source::teledyne::sdk::StatusRoom;

/// The flag of a wait that says that the SDK has thrown records away.
const DISCARDED: i32 = 4;

/// `struct ADQGen4Record`.
#[repr(C)]
#[derive(Clone, Copy)]
struct SdkRecord {
    header: *const SdkHeader,
    samples: *const i16,
    capacity: u64,
}

/// What one wait of the SDK gives.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Lending {
    /// One record.
    SingleRecords,
    /// An array of the records of one transfer buffer.
    Arrays,
}

/// A record that has been lent.
#[derive(Clone, Copy)]
pub struct LentRecord {
    /// The record's header.
    pub header: SdkHeader,
    /// The address of the samples, of which there are as many as the header says.
    pub samples: usize,
}

/// A record or an array that has to be returned to the SDK, unless the card is stopped first.
pub struct Loan {
    input: i32,
    address: usize,
}

/// What a request for records has brought.
pub enum Answer {
    /// Records, which have to be returned.
    Lent(Loan),
    /// No records are ready.
    Nothing,
    /// The SDK has thrown records away. Any that came with this news stay lent until the card is stopped.
    Discarded,
}

impl Loan {
    /// Takes the next records of an `input`, if there are any, and adds them to `records`. Their samples can be read
    /// until the loan ends. A loan has `most_records` at most.
    pub fn take(
        card: &Card,
        input: usize,
        lending: Lending,
        most_records: usize,
        records: &mut Vec<LentRecord>,
    ) -> Result<Answer> {
        let mut channel = input as i32;
        let mut lent: *mut c_void = null_mut();
        let mut flags = StatusRoom::EMPTY;
        let amount = call_sdk!(
            card,
            ADQ_WaitForRecordBuffer(&mut channel, &mut lent, 0, &mut flags)
        )?;
        if amount >= 0 && flags.0[0] & DISCARDED != 0 {
            return Ok(Answer::Discarded);
        }
        // The amount 0 brings only flags.
        if amount == 0 || amount == TIMED_OUT {
            return Ok(Answer::Nothing);
        }
        if amount < 0 {
            return Err(failure(card, "ADQ_WaitForRecordBuffer", amount, CARD_GONE));
        }
        if lent.is_null() || (lending == Lending::Arrays && amount as usize > most_records) {
            return unknown_layout();
        }
        match lending {
            // SAFETY: the SDK has just lent this record.
            Lending::SingleRecords => records.push(unsafe { read_record(lent.cast()) }?),
            Lending::Arrays => {
                // SAFETY: the SDK has just lent this array, and says that it has `amount` records.
                for &record in unsafe { record_pointers(lent, amount as usize) }? {
                    // SAFETY: the record is one of that array.
                    records.push(unsafe { read_record(record) }?);
                }
            }
        }
        Ok(Answer::Lent(Loan {
            input: input as i32,
            address: lent as usize,
        }))
    }

    /// Returns the records to the SDK.
    pub fn end(self, card: &Card) -> Result<()> {
        let code = card.call(&card.sdk().ADQ_ReturnRecordBuffer, |give, unit, number| {
            // SAFETY: the card is open, the gate keeps other calls out, and the SDK lent this pointer for this input.
            unsafe { give(unit, number, self.input, self.address as *mut c_void) }
        })?;
        check_code(card, "ADQ_ReturnRecordBuffer", code)
    }
}

/// The pointers in a `struct ADQGen4RecordArray`. It has a pointer to them and their count, in an order that no header
/// at hand shows. The known `count` tells which is which.
///
/// # Safety
/// `array` must be such a struct, with `count` records, and stay lent while the result is used.
unsafe fn record_pointers<'a>(array: *mut c_void, count: usize) -> Result<&'a [*const SdkRecord]> {
    // SAFETY: in either order, the struct has two members that are aligned like pointers.
    let members: [usize; 2] = unsafe { array.cast::<[usize; 2]>().read() };
    // The count has 32 bits, and what follows it may be padding.
    let is_count = |member: usize| member as u32 as usize == count;
    let address = match members {
        [address, other] | [other, address] if is_count(other) && address != 0 => address,
        _ => return unknown_layout(),
    };
    // SAFETY: the member that is not the count points to `count` pointers.
    Ok(unsafe { std::slice::from_raw_parts(address as *const *const SdkRecord, count) })
}

/// Reads a record's header, and where its samples are.
///
/// # Safety
/// `record` must be null, or a record that is lent now.
unsafe fn read_record(record: *const SdkRecord) -> Result<LentRecord> {
    // SAFETY: the caller promises that a pointer that is not null leads to a record.
    let record = unsafe { record.as_ref() };
    let Some(record) =
        record.filter(|record| !record.header.is_null() && !record.samples.is_null())
    else {
        return unknown_layout();
    };
    Ok(LentRecord {
        // SAFETY: a lent record's header is whole, and `SdkHeader` is the start of every version of it.
        header: unsafe { record.header.read_unaligned() },
        samples: record.samples as usize,
    })
}

fn unknown_layout<T>() -> Result<T> {
    bail!(
        Library,
        "ADQ_WaitForRecordBuffer gave records in a layout that gpustream does not know; run `gpustream check`, and \
         send us its report"
    )
}
