//! Checks for free host memory, so that a lack of it is an error and does not end the process.
//!
//! Linux grants more memory than it has, and kills the process when that memory is used. Asking first is the only
//! defence.

use std::fs::read_to_string;
use std::path::Path;

use crate::error::{Error, Result, error};

/// Allocations up to this size are not checked, because a check reads several files.
const UNCHECKED_BYTES: usize = 1 << 20;

/// The bytes that can still be allocated without swapping, if the system says. The limits of the process's control
/// group, and of each group above that, count too.
pub fn available_memory() -> Option<u64> {
    let meminfo = read_to_string("/proc/meminfo").ok()?;
    let mut available = number_after(&meminfo, "MemAvailable:")? * 1024;
    let groups = read_to_string("/proc/self/cgroup").unwrap_or_default();
    let own_group = rest_of_line(&groups, "0::").unwrap_or("/");
    for group in Path::new(own_group).ancestors() {
        if let Some(left) = left_in_group(group) {
            available = available.min(left);
        }
    }
    Some(available)
}

/// A control group's limit, less its anonymous memory. `None` if the group has no limit.
fn left_in_group(group: &Path) -> Option<u64> {
    let read =
        |name: &str| read_to_string(format!("/sys/fs/cgroup{}/{name}", group.display())).ok();
    let limit = number_after(&read("memory.max")?, "")?;
    let used = number_after(&read("memory.stat")?, "anon ")?;
    Some(limit.saturating_sub(used))
}

/// What follows `prefix` in the first line of `text` that begins with it.
fn rest_of_line<'a>(text: &'a str, prefix: &str) -> Option<&'a str> {
    text.lines().find_map(|line| line.strip_prefix(prefix))
}

/// The number that follows `prefix` in the first line of `text` that begins with it.
fn number_after(text: &str, prefix: &str) -> Option<u64> {
    let word = rest_of_line(text, prefix)?.split_whitespace().next()?;
    word.parse().ok()
}

/// The error for host memory that cannot be allocated.
pub fn no_memory(bytes: usize) -> Error {
    error!(
        Memory,
        "cannot allocate {bytes} bytes of host memory; use smaller buffers or fewer ring_buffers"
    )
}

/// Refuses a large allocation for which there is not enough free memory.
pub fn check_memory(bytes: usize) -> Result<()> {
    if bytes > UNCHECKED_BYTES
        && let Some(available) = available_memory()
        && bytes as u64 > available
    {
        return Err(no_memory(bytes));
    }
    Ok(())
}

/// Makes `vec![value; len]`, but gives an error where that would abort the process.
pub fn filled<T: Clone>(value: T, len: usize) -> Result<Vec<T>> {
    let bytes = len.saturating_mul(size_of::<T>());
    check_memory(bytes)?;
    let mut items = Vec::new();
    items.try_reserve_exact(len).map_err(|_| no_memory(bytes))?;
    items.resize(len, value);
    Ok(items)
}
