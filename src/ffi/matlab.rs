//! The thunks through which 64-bit MATLAB calls the library. MATLAB would need a compiler to make them itself.
//!
//! A thunk receives the function to call, and that function's arguments in one 64-bit word each. The prototype file
//! declares only functions whose arguments are integers or pointers, and both are passed in the same way. So one thunk
//! for each number of arguments is enough.

use super::types::GPUSTREAM_ERROR_ARGUMENT;

/// Defines a thunk, given its name and the index of each argument.
macro_rules! thunk {
    ($name:ident, $($index:literal),+) => {
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $name(
            function: Option<unsafe extern "C" fn($(thunk!(@word $index)),+) -> i32>,
            words: *const u64,
            _stack_size: i32,
        ) -> i32 {
            let Some(function) = function else {
                return GPUSTREAM_ERROR_ARGUMENT;
            };
            if words.is_null() {
                return GPUSTREAM_ERROR_ARGUMENT;
            }
            // SAFETY: MATLAB passes a function that the prototype file declares with this many arguments, and `words`
            // holds one word for each of them.
            unsafe { function($(words.add($index).read_unaligned()),+) }
        }
    };
    // This rule expands to the type of one argument.
    (@word $index:literal) => { u64 };
}

thunk!(gpustream_matlab_thunk1, 0);
thunk!(gpustream_matlab_thunk2, 0, 1);
thunk!(gpustream_matlab_thunk3, 0, 1, 2);
thunk!(gpustream_matlab_thunk4, 0, 1, 2, 3);
thunk!(gpustream_matlab_thunk5, 0, 1, 2, 3, 4);
