//! Vendor libraries, loaded at run time.

use crate::error::{Result, error};

/// A library that stays loaded for good: it may have threads and exit handlers of its own.
pub struct Library {
    library: std::mem::ManuallyDrop<libloading::Library>,
    /// The file that was asked for.
    pub file: String,
}

impl Library {
    /// Loads `file`. The error names it as `what`, and ends with `cure`.
    pub fn load(file: &str, what: &str, cure: &str) -> Result<Library> {
        // SAFETY: the user named this library, or installed it under the vendor's name.
        let library = super::signals::keeping_signals(|| unsafe { libloading::Library::new(file) })
            .map_err(|cause| {
                error!(
                    Library,
                    "{what} was not found: looked for {file} ({cause}); {cure}"
                )
            })?;
        Ok(Library {
            library: std::mem::ManuallyDrop::new(library),
            file: file.into(),
        })
    }

    /// The function `name`. The error ends with `cure`.
    ///
    /// # Safety
    /// `F` must be a pointer to a function of that name's signature.
    pub unsafe fn function<F: Copy>(&self, name: &str, cure: &str) -> Result<F> {
        // SAFETY: the caller vouches for the type, and the library is never unloaded.
        let symbol = unsafe { self.library.get::<F>(name.as_bytes()) };
        symbol
            .map(|symbol| *symbol)
            .map_err(|_| error!(Library, "{} does not export {name}; {cure}", self.file))
    }
}
