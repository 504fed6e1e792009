//! Host memory whose lack is an error, not the end of the process.

use crate::error::{Error, Result, error};

/// The bytes that can still be had without swapping, where the system says.
///
/// Linux grants more than it has and kills the process later, so asking first is the only defence.
pub fn available_memory() -> Option<u64> {
    let read = |path: &str| std::fs::read_to_string(path).ok();
    let field = |text: &str, name: &str| -> Option<u64> {
        text.lines()
            .find_map(|line| line.strip_prefix(name))?
            .split_whitespace()
            .next()?
            .parse()
            .ok()
    };
    let machine = field(&read("/proc/meminfo")?, "MemAvailable:")? * 1024;
    let groups = read("/proc/self/cgroup").unwrap_or_default();
    let own = std::path::Path::new(
        groups
            .lines()
            .find_map(|line| line.strip_prefix("0::"))
            .unwrap_or("/"),
    );
    let left_in_groups = own.ancestors().filter_map(|group| {
        let file = |name: &str| read(&format!("/sys/fs/cgroup{}/{name}", group.display()));
        let limit = field(&file("memory.max")?, "")?;
        Some(limit.saturating_sub(field(&file("memory.stat")?, "anon ")?))
    });
    left_in_groups.chain([machine]).min()
}

/// The error for host memory that cannot be had.
pub fn no_memory(bytes: usize) -> Error {
    error!(
        Memory,
        "cannot allocate {bytes} bytes of host memory; use smaller buffers or fewer ring_buffers"
    )
}

/// Refuses a large allocation that Linux would grant, and then kill the process for.
pub fn check_memory(bytes: usize) -> Result<()> {
    match (bytes > 1 << 20).then(available_memory).flatten() {
        Some(free) if bytes as u64 > free => Err(no_memory(bytes)),
        _ => Ok(()),
    }
}

/// `vec![value; len]`, with an error in place of an abort.
pub fn filled<T: Clone>(value: T, len: usize) -> Result<Vec<T>> {
    let (mut items, bytes) = (Vec::new(), len.saturating_mul(size_of::<T>()));
    check_memory(bytes)?;
    items.try_reserve_exact(len).map_err(|_| no_memory(bytes))?;
    items.resize(len, value);
    Ok(items)
}
