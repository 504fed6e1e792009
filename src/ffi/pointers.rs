//! Every use of a pointer that C gave us. None is trusted to be aligned, except arrays of samples.

use std::ffi::{CStr, c_char};
use std::mem::MaybeUninit;

use crate::error::{Error, Result, bail, error};

fn null(name: &str) -> Error {
    error!(Argument, "{name} is a null pointer; pass a valid one")
}

/// A place for one result. It is checked before the work, and written only on success.
pub struct Out<T>(*mut T);

impl<T> Out<T> {
    /// # Safety
    /// `pointer` must be null or writable for as long as this lives.
    pub unsafe fn new(pointer: *mut T, name: &str) -> Result<Out<T>> {
        if pointer.is_null() {
            Err(null(name))
        } else {
            Ok(Out(pointer))
        }
    }

    /// Writes the result, and gives the status for success.
    pub fn put(&self, value: T) -> i32 {
        // SAFETY: `new`'s promise.
        unsafe { self.0.write_unaligned(value) };
        super::types::GPUSTREAM_OK
    }
}

/// # Safety
/// `pointer` must be null or a terminated string.
pub unsafe fn text<'a>(pointer: *const c_char, name: &str) -> Result<&'a str> {
    if pointer.is_null() {
        return Err(null(name));
    }
    // SAFETY: the caller's promise.
    let text = unsafe { CStr::from_ptr(pointer) };
    text.to_str().map_err(|_| {
        error!(
            Argument,
            "{name} (\"{}\") is not UTF-8; convert it first",
            text.to_string_lossy()
        )
    })
}

/// # Safety
/// `pointer` must be null or point to `count` elements.
pub unsafe fn array<'a, T>(pointer: *const T, count: u64, name: &str) -> Result<&'a [T]> {
    match usize::try_from(count) {
        Ok(0) => Ok(&[]),
        _ if pointer.is_null() => Err(null(name)),
        _ if !pointer.is_aligned() => bail!(
            Argument,
            "{name} is not aligned to its elements; pass an aligned array"
        ),
        Ok(count) if count < isize::MAX as usize / size_of::<T>() => {
            // SAFETY: the caller's promise.
            Ok(unsafe { std::slice::from_raw_parts(pointer, count) })
        }
        _ => bail!(
            Argument,
            "{name} cannot have {count} elements; pass its real length"
        ),
    }
}

/// The bytes of the first `needed` elements of the caller's array.
///
/// # Safety
/// `pointer` must be null or point to `capacity` elements.
pub unsafe fn room<'a, T>(
    pointer: *mut T,
    capacity: u64,
    needed: usize,
    what: &str,
) -> Result<&'a mut [MaybeUninit<u8>]> {
    if pointer.is_null() {
        return Err(null("to"));
    }
    if capacity < needed as u64 {
        bail!(
            Capacity,
            "the capacity is {capacity}, and there are {needed} {what}; pass an array of at least that many"
        );
    }
    // SAFETY: the caller's promise.
    Ok(unsafe { std::slice::from_raw_parts_mut(pointer.cast(), needed * size_of::<T>()) })
}

/// Copies `from` to the caller's array.
///
/// # Safety
/// As for [`room`].
pub unsafe fn put_all<T: bytemuck::Pod>(
    pointer: *mut T,
    capacity: u64,
    from: &[T],
    what: &str,
) -> Result<i32> {
    // SAFETY: the caller's promise.
    let to = unsafe { room(pointer, capacity, from.len(), what) }?;
    to.iter_mut()
        .zip(bytemuck::cast_slice::<T, u8>(from))
        .for_each(|(to, &byte)| *to = MaybeUninit::new(byte));
    Ok(super::types::GPUSTREAM_OK)
}

/// Copies `text`, whole and terminated.
///
/// # Safety
/// As for [`room`].
pub unsafe fn put_text(to: *mut c_char, capacity: u64, text: &str) -> Result<i32> {
    // SAFETY: the caller's promise.
    unsafe {
        put_all(
            to.cast(),
            capacity,
            &[text.as_bytes(), &[0]].concat(),
            "bytes of text, its terminator included",
        )
    }
}

/// As many whole characters of `text` as fit with a terminator.
pub fn cut(text: &str, capacity: u64) -> &str {
    let most = usize::try_from(capacity.saturating_sub(1))
        .unwrap_or(usize::MAX)
        .min(text.len());
    &text[..(0..=most)
        .rev()
        .find(|&end| text.is_char_boundary(end))
        .unwrap_or(0)]
}
