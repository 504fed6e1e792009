//! Printing to standard output and standard error. Unlike `println!`, these functions do not panic when a write fails.

use std::io::{self, Write};
use std::sync::OnceLock;

static FIRST_FAILURE: OnceLock<io::Error> = OnceLock::new();

/// Remembers that a write to standard output failed. A reader that has gone, such as `head`, is no failure.
pub fn remember_failure(written: io::Result<()>) {
    if let Err(cause) = written
        && cause.kind() != io::ErrorKind::BrokenPipe
    {
        FIRST_FAILURE.get_or_init(|| cause);
    }
}

/// The first failure to write to standard output. The command finishes its work, and only then fails because of it.
pub fn first_failure() -> Option<&'static io::Error> {
    FIRST_FAILURE.get()
}

/// Prints `text` to standard output, with one newline in place of any white space at its end.
pub fn print_line(text: &str) {
    remember_failure(writeln!(io::stdout(), "{}", text.trim_end()));
}

/// Prints an error, a warning or a line of the log to standard error, after the command's name.
pub fn print_diagnostic(text: &str) {
    let line = format!("gpustream: {text}");
    let _ = writeln!(io::stderr(), "{line}");
}
