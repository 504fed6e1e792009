//! A distinct type for each kind of handle that a driver gives out. A handle owns nothing.

/// Defines a handle. It has the layout of a `u64`, so it can stand in the declaration of a driver's function.
macro_rules! handle {
    ($(#[$description:meta])* $name:ident) => {
        $(#[$description])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        #[repr(transparent)]
        pub struct $name(u64);

        #[allow(dead_code, reason = "not every kind of handle needs every conversion")]
        impl $name {
            /// The handle that names nothing.
            pub const NULL: $name = $name(0);

            /// Takes a handle that came through the C ABI or from a driver.
            pub const fn from_raw(raw: u64) -> $name {
                $name(raw)
            }

            /// The handle as the C ABI passes it.
            pub fn raw(self) -> u64 {
                self.0
            }

            /// Takes a handle that OpenCL gave.
            pub fn from_pointer(pointer: *mut std::ffi::c_void) -> $name {
                $name(pointer as u64)
            }

            /// The handle as OpenCL takes it.
            pub fn pointer(self) -> *mut std::ffi::c_void {
                self.0 as *mut std::ffi::c_void
            }
        }
    };
}
#[cfg(feature = "cuda")]
pub(super) use handle;

handle! {
    /// A `CUcontext` or a `cl_context`. It is null on the host.
    ContextHandle
}

handle! {
    /// A `CUstream` or a `cl_command_queue`. It is null on the host.
    QueueHandle
}

handle! {
    /// A `CUevent`, a `cl_event`, or an event of the host.
    EventHandle
}

handle! {
    /// A `CUmodule` or a `cl_program`.
    ProgramHandle
}

handle! {
    /// A `CUfunction` or a `cl_kernel`.
    KernelHandle
}

handle! {
    /// An allocation: a host address, a `CUdeviceptr` or a `cl_mem`.
    MemoryHandle
}

handle! {
    /// A part of an allocation: an address, or an OpenCL sub-buffer.
    ViewHandle
}
