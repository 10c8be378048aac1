//! Flink's compiled plans.

use std::ffi::c_char;

use super::arguments::{items, text};
use super::bytes::rk_bytes;
use super::error::{deliver, rk_error, rk_status};

/// Turns the JSON of Flink's `COMPILE PLAN` into the JSON of a job. It fails for JSON that is damaged
/// or too large. A plan that cannot run gives a job that has only its list of "refusals". The caller
/// frees `out` with `rk_bytes_free`.
///
/// Settings may be as short as {"time_zone": "UTC", "default_changelog": "retract"}. The comments of
/// src/plan/settings.rs describe them all, and those of src/plan/job.rs the job.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn rk_plan_translate(
    plan: *const u8,
    plan_len: usize,
    settings_json: *const c_char,
    out: *mut rk_bytes,
    error: *mut *mut rk_error,
) -> rk_status {
    // SAFETY: the header's rules.
    unsafe {
        deliver(out, error, || {
            let (plan, settings) =
                (items(plan, plan_len, "plan")?, text(settings_json, "settings_json")?);
            Ok(crate::plan::translate(plan, settings.as_bytes())?.to_json()?.into_bytes().into())
        })
    }
}
