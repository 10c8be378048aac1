//! CPU time, and the process's memory.
#![allow(unsafe_code)]

use crate::Result;

/// Nanoseconds that this thread has run, in the kernel too.
pub fn cpu_nanos() -> f64 {
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: the pointer is to a live `timespec`.
    unsafe { libc::clock_gettime(libc::CLOCK_THREAD_CPUTIME_ID, &raw mut time) };
    time.tv_sec as f64 * 1e9 + time.tv_nsec as f64
}

/// The result of some work, and the nanoseconds that this thread ran for it.
pub fn timed<T>(work: impl FnOnce() -> Result<T>) -> Result<(T, f64)> {
    let start = cpu_nanos();
    let result = work()?;
    Ok((result, cpu_nanos() - start))
}

/// Bytes that the process has asked for, from malloc with its overhead or straight from the kernel.
pub fn allocated_bytes() -> Result<usize> {
    // SAFETY: the call has no preconditions.
    let unused = unsafe { libc::mallinfo2() }.fordblks;
    Ok(status_bytes("VmData:")? - unused)
}

/// The process's resident set.
pub fn resident_bytes() -> Result<usize> {
    status_bytes("VmRSS:")
}

/// The greatest that the resident set has been.
pub fn peak_resident_bytes() -> Result<usize> {
    status_bytes("VmHWM:")
}

fn status_bytes(name: &str) -> Result<usize> {
    let status = std::fs::read_to_string("/proc/self/status")?;
    let line = status.lines().find_map(|line| line.strip_prefix(name)).ok_or(name)?;
    Ok(line.trim_end_matches("kB").trim().parse::<usize>()? * 1024)
}
