//! Checks and dereferences the pointers that come from C. Arrays that are read must be aligned; outputs need not be.
//!
//! In each function, `name` is the C parameter's name, for the text of an error.

use std::ffi::{CStr, c_char};
use std::mem::MaybeUninit;

use crate::error::{Error, Result, bail, error};

fn null_error(name: &str) -> Error {
    error!(Argument, "{name} is a null pointer; pass a valid one")
}

/// The caller's variable for one result. An export checks it before the work, and writes it only on success.
pub struct Out<T>(*mut T);

impl<T> Out<T> {
    /// Refuses a null pointer.
    ///
    /// # Safety
    /// `pointer` must be null, or valid for writing one `T` for as long as the `Out` lives.
    pub unsafe fn new(pointer: *mut T, name: &str) -> Result<Out<T>> {
        if pointer.is_null() {
            return Err(null_error(name));
        }
        Ok(Out(pointer))
    }

    /// Writes the result.
    pub fn put(&self, value: T) {
        // SAFETY: `new` has refused null, and its caller has promised that the pointer is writable. The write is
        // unaligned, so the pointer's alignment does not matter.
        unsafe { self.0.write_unaligned(value) };
    }
}

/// Borrows the caller's string, and refuses one that is not UTF-8.
///
/// # Safety
/// `pointer` must be null, or point to a terminated string that stays unchanged for `'a`.
pub unsafe fn input_text<'a>(pointer: *const c_char, name: &str) -> Result<&'a str> {
    if pointer.is_null() {
        return Err(null_error(name));
    }
    // SAFETY: the pointer is not null, so by this function's contract it points to a terminated string.
    let text = unsafe { CStr::from_ptr(pointer) };
    match text.to_str() {
        Ok(text) => Ok(text),
        Err(_) => bail!(
            Argument,
            "{name} (\"{}\") is not UTF-8; convert it first",
            text.to_string_lossy()
        ),
    }
}

/// Borrows the caller's array. An empty array may be null.
///
/// # Safety
/// `pointer` must be null, or point to `count` elements that stay unchanged for `'a`.
pub unsafe fn input_array<'a, T>(pointer: *const T, count: u64, name: &str) -> Result<&'a [T]> {
    if count == 0 {
        return Ok(&[]);
    }
    if pointer.is_null() {
        return Err(null_error(name));
    }
    if !pointer.is_aligned() {
        bail!(
            Argument,
            "{name} is not aligned to its elements; pass an aligned array"
        );
    }
    let length = usize::try_from(count).unwrap_or(usize::MAX);
    if length >= isize::MAX as usize / size_of::<T>() {
        bail!(
            Argument,
            "{name} cannot have {count} elements; pass its real length"
        );
    }
    // SAFETY: the pointer is aligned and not null, the size fits in an `isize`, and by this function's contract the
    // elements exist.
    Ok(unsafe { std::slice::from_raw_parts(pointer, length) })
}

/// Refuses a null array for output. Every export names that parameter `to`.
pub fn check_output<T>(to: *mut T) -> Result<()> {
    if to.is_null() {
        return Err(null_error("to"));
    }
    Ok(())
}

/// Borrows the first `needed` elements of the caller's array as bytes to fill. `unit` names the elements in an error.
///
/// # Safety
/// `to` must be null, or valid for writing `capacity` elements that nothing else uses for `'a`.
pub unsafe fn output_bytes<'a, T>(
    to: *mut T,
    capacity: u64,
    needed: usize,
    unit: &str,
) -> Result<&'a mut [MaybeUninit<u8>]> {
    check_output(to)?;
    if capacity < needed as u64 {
        bail!(
            Capacity,
            "the capacity is {capacity}, and there are {needed} {unit}; pass an array of at least that many"
        );
    }
    // SAFETY: the pointer is not null, and `needed` is within the capacity that the caller has promised. Bytes that
    // may be uninitialised need neither alignment nor valid contents.
    Ok(unsafe { std::slice::from_raw_parts_mut(to.cast(), needed * size_of::<T>()) })
}

/// Copies `from` into the caller's array. `unit` names the elements in an error.
///
/// # Safety
/// `to` must be null, or valid for writing `capacity` elements.
pub unsafe fn put_array<T: bytemuck::Pod>(
    to: *mut T,
    capacity: u64,
    from: &[T],
    unit: &str,
) -> Result<()> {
    // SAFETY: the caller has promised `capacity` writable elements, and the borrow ends within this function.
    let to = unsafe { output_bytes(to, capacity, from.len(), unit) }?;
    let from: &[u8] = bytemuck::cast_slice(from);
    for (to, &byte) in to.iter_mut().zip(from) {
        to.write(byte);
    }
    Ok(())
}

/// Copies all of `text` and a terminator into the caller's array, or refuses an array that is too small.
///
/// # Safety
/// `to` must be null, or valid for writing `capacity` bytes.
pub unsafe fn put_text(to: *mut c_char, capacity: u64, text: &str) -> Result<()> {
    let terminated = [text.as_bytes(), &[0]].concat();
    let unit = "bytes of text, its terminator included";
    // SAFETY: the caller has promised `capacity` writable bytes, and `c_char` has the size of `u8`.
    unsafe { put_array(to.cast::<u8>(), capacity, &terminated, unit) }
}

/// The longest start of `text`, in whole characters, that fits in `capacity` bytes together with a terminator.
pub fn cut_to_fit(text: &str, capacity: u64) -> &str {
    let room = usize::try_from(capacity.saturating_sub(1)).unwrap_or(usize::MAX);
    &text[..text.floor_char_boundary(room)]
}
