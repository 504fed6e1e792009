//! The ways in which a call that waits on a stream can end without an error.

/// How a wait has ended.
#[derive(Clone, Copy, Debug)]
pub enum Outcome<T> {
    /// The call got what it asked for.
    Got(T),
    /// Nothing came before the deadline.
    Timeout,
    /// Nothing more will come in this run.
    End,
    /// The stream was cancelled or closed.
    Cancelled,
}
