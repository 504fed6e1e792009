//! Gives the shared library its SONAME, and keeps it mapped while its threads may run.

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    if std::env::var("CARGO_CFG_TARGET_OS").is_ok_and(|os| os == "linux") {
        // The ABI only ever grows, so the number never changes.
        println!("cargo::rustc-link-arg-cdylib=-Wl,-soname,libgpustream.so.1");
        println!("cargo::rustc-link-arg-cdylib=-Wl,-z,nodelete");
    }
}
