//! The floating-point mode of a thread: its rounding, its traps, and whether it flushes tiny numbers to zero.
//!
//! The library and the drivers compute with NaN and need the default mode. A new thread inherits the mode of the thread
//! that starts it, so setting it around each call from the host covers our threads and the drivers' as well.

/// Runs `work` in the default mode, and then puts back the caller's mode and exception flags.
pub fn in_default_float_mode<T>(work: impl FnOnce() -> T) -> T {
    struct Restore(registers::Mode);
    impl Drop for Restore {
        fn drop(&mut self) {
            registers::write(self.0);
        }
    }
    // The compiler assumes one mode throughout, so it must not move arithmetic out of `work`.
    #[inline(never)]
    fn run<T>(work: impl FnOnce() -> T) -> T {
        work()
    }
    let _restore = Restore(registers::read());
    registers::write(registers::DEFAULT);
    run(work)
}

#[cfg(target_arch = "x86_64")]
mod registers {
    use std::arch::asm;

    #[derive(Clone, Copy)]
    pub struct Mode {
        sse: u32,
        x87: u16,
    }

    pub const DEFAULT: Mode = Mode {
        sse: 0x1f80,
        x87: 0x037f,
    };

    pub fn read() -> Mode {
        let mut mode = DEFAULT;
        // SAFETY: each instruction stores one register in a field of that register's size.
        unsafe {
            asm!("stmxcsr [{}]", "fnstcw [{}]", in(reg) &raw mut mode.sse, in(reg) &raw mut mode.x87)
        };
        mode
    }

    pub fn write(mode: Mode) {
        let present = read();
        if present.sse != mode.sse {
            // SAFETY: the value is the default or was read from this register, so no reserved bit is set.
            unsafe { asm!("ldmxcsr [{}]", in(reg) &raw const mode.sse) };
        }
        if present.x87 != mode.x87 {
            // SAFETY: the exception flags are cleared first, so that enabling a trap does not raise an old exception.
            unsafe { asm!("fnclex", "fldcw [{}]", in(reg) &raw const mode.x87) };
        }
    }
}

#[cfg(target_arch = "aarch64")]
mod registers {
    use std::arch::asm;

    pub type Mode = u64;
    pub const DEFAULT: Mode = 0;

    pub fn read() -> Mode {
        let mode;
        // SAFETY: any program may read the control register.
        unsafe { asm!("mrs {}, fpcr", out(reg) mode) };
        mode
    }

    pub fn write(mode: Mode) {
        // SAFETY: the value is the default or was read from this register.
        unsafe { asm!("msr fpcr, {}", in(reg) mode) };
    }
}

/// On other processors the mode is left as it is.
#[cfg(not(any(target_arch = "x86_64", target_arch = "aarch64")))]
mod registers {
    pub type Mode = ();
    pub const DEFAULT: Mode = ();

    pub fn read() -> Mode {}

    pub fn write(_: Mode) {}
}
