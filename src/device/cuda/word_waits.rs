//! Makes a CUDA stream wait until a word in device memory has reached a value.

use super::check::check;
use super::context::CurrentContext;
use super::discover::{attribute, orders_peer_writes};
use super::driver::{self, WordOperation};
use crate::device::backend::WordWaits;
use crate::device::handle::{ContextHandle, QueueHandle};
use crate::device::span::Span;
use crate::error::{Result, bail};

/// The variable that sets how many hardware queues a context has. Streams share one only if there are too few.
const CONNECTIONS_VARIABLE: &str = "CUDA_DEVICE_MAX_CONNECTIONS";
/// The driver's default. With it, a pending wait was seen to hold up none of 40 other streams of its context.
const LEAST_CONNECTIONS: u32 = 8;

/// The waits of one context, which must be one of our own.
pub struct CudaWordWaits {
    context: ContextHandle,
    wait_value: WordOperation,
}

/// Refuses a GPU or a driver with which streams cannot wait for words. It gives the driver's function for that.
///
/// `written_by_card` says whether another card will write the words and the data that they announce.
pub fn check_support(ordinal: i32, written_by_card: bool) -> Result<WordOperation> {
    if cfg!(windows) {
        bail!(
            NoDevice,
            "on Windows, your kernels might not be able to read the memory of our CUDA context"
        );
    }
    let Some(wait_value) = driver::find_word_operation("cuStreamWaitValue32_v2") else {
        bail!(
            NoDevice,
            "this driver has no cuStreamWaitValue32_v2, which came with CUDA 11.7"
        );
    };
    if attribute(ordinal, driver::ATTRIBUTE_UNIFIED_ADDRESSING)? == 0 {
        bail!(NoDevice, "cuda:{ordinal} has no unified addressing");
    }
    let connections = std::env::var(CONNECTIONS_VARIABLE).unwrap_or_default();
    if connections
        .parse()
        .is_ok_and(|count: u32| count < LEAST_CONNECTIONS)
    {
        bail!(
            NoDevice,
            "{CONNECTIONS_VARIABLE} is {connections}, and with less than {LEAST_CONNECTIONS} a wait would hold up \
             other queues"
        );
    }
    let orders_writes = orders_peer_writes(ordinal)?;
    let flush_options = attribute(ordinal, driver::ATTRIBUTE_FLUSH_OPTIONS)?;
    let can_flush = flush_options & driver::FLUSH_OPTION_IN_QUEUE != 0;
    if written_by_card && !orders_writes && !can_flush {
        bail!(
            NoDevice,
            "cuda:{ordinal} does not keep another card's writes in order, and its queues cannot flush them"
        );
    }
    Ok(wait_value)
}

impl CudaWordWaits {
    /// The waits of `context`, which are queued with the driver's function `wait_value`.
    pub fn new(context: ContextHandle, wait_value: WordOperation) -> CudaWordWaits {
        CudaWordWaits {
            context,
            wait_value,
        }
    }
}

impl WordWaits for CudaWordWaits {
    fn wait(&self, queue: QueueHandle, word: Span, value: u32, flushes: bool) -> Result<()> {
        let _current = CurrentContext::enter(self.context)?;
        let mut flags = driver::WAIT_UNTIL_AT_LEAST;
        if flushes {
            flags |= driver::WAIT_THEN_FLUSH;
        }
        // SAFETY: `word` is one aligned word of device memory, which is not freed while the stream has work.
        let code = unsafe { (self.wait_value)(queue, word.address(), value, flags) };
        if code == driver::NOT_SUPPORTED {
            bail!(
                NoDevice,
                "the driver does not let this GPU's queues wait for a word"
            );
        }
        check("cuStreamWaitValue32_v2", code)
    }
}
