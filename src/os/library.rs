//! Vendor libraries, loaded at run time.

use std::mem::ManuallyDrop;

use super::signals::keeping_signals;
use crate::error::{Result, bail};

/// A loaded library. It is never unloaded, because it may have threads and exit handlers of its own.
pub struct Library {
    library: ManuallyDrop<libloading::Library>,
    /// The file that was asked for.
    pub file: String,
}

impl Library {
    /// Loads `file`. The error calls the library `what`, and ends with `cure`.
    pub fn load(file: &str, what: &str, cure: &str) -> Result<Library> {
        // SAFETY: loading runs the library's own code. The user trusts it, having named it or installed it under the
        // vendor's name.
        match keeping_signals(|| unsafe { libloading::Library::new(file) }) {
            Ok(library) => Ok(Library {
                library: ManuallyDrop::new(library),
                file: file.into(),
            }),
            Err(cause) => bail!(
                Library,
                "{what} was not found: looked for {file} ({cause}); {cure}"
            ),
        }
    }

    /// Looks up the function `name`. The error ends with `cure`.
    ///
    /// # Safety
    /// `F` must be a pointer to a function of that name's signature.
    pub unsafe fn function<F: Copy>(&self, name: &str, cure: &str) -> Result<F> {
        // SAFETY: the caller vouches for the type, and the library is never unloaded.
        match unsafe { self.library.get::<F>(name.as_bytes()) } {
            Ok(symbol) => Ok(*symbol),
            Err(_) => bail!(Library, "{} does not export {name}; {cure}", self.file),
        }
    }
}
