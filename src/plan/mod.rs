//! Turns the JSON of Flink's `COMPILE PLAN` into a [`Job`]. Flink's planner has chosen each type,
//! shuffle and changelog; what cannot run exactly as it chose is refused, with its node.
//!
//! `compiled` reads the plan's graph, and `translate` turns each of its nodes into *steps* of a
//! `graph`. `simplify` drops what nothing reads, `ids` names the steps, and `stages` cuts them apart.
//! `check` then follows the streams of the whole job. `placement` repeats all this, until what is
//! refused stays on Flink.

mod catalog;
pub(crate) mod check;
mod compiled;
mod description;
mod graph;
mod ids;
mod job;
mod json;
mod names;
mod placement;
mod settings;
mod shuffles;
mod simplify;
mod stages;
mod stream;
mod translate;

use std::collections::{HashMap, HashSet};

use compiled::CompiledPlan;
pub use job::*;
use placement::Site;
use settings::Settings;

use crate::error::Result;
use crate::function::shortened_to;

/// Translates a compiled plan. It is an error if either JSON is damaged or too large, but a plan that
/// cannot run gives a job with [refusals](Job::refusals).
pub fn translate(plan: &[u8], settings: &[u8]) -> Result<Job> {
    let settings = Settings::read(settings).map_err(|error| error.within("the settings"))?;
    let plan = CompiledPlan::read(plan).map_err(|error| error.within("the compiled plan"))?;
    match settings.placement() {
        Some(wanted) => placement::place(&plan, &settings, wanted),
        None => job_of(&plan, &settings, None),
    }
}

/// The job of all nodes, or of those that `sites` has run natively.
fn job_of(plan: &CompiledPlan, settings: &Settings, sites: Option<&[Site]>) -> Result<Job> {
    let attempt = |doubts: &[Refusal]| -> Result<(Job, Vec<Refusal>)> {
        let (graph, untranslated) = translate::translate(plan, settings, sites, doubts);
        let mut job = stages::cut(simplify::simplify(graph));
        let findings = check::check_job(&mut job, &settings.functions())?;
        job.refusals = untranslated;
        Ok((job, findings))
    };
    let (mut job, findings) = attempt(&[])?;
    if job.refusals.is_empty() && sites.is_none() {
        settings.check_source_names(&job)?;
    }
    if !findings.is_empty() {
        // Flink may have spared a -U or a materializer for a key that does not hold.
        let (safer, mut left) = attempt(&findings)?;
        let known: HashSet<_> = job.refusals.iter().collect();
        left.extend(safer.refusals.iter().filter(|it| !known.contains(it)).cloned());
        if left.is_empty() {
            job = safer;
        } else {
            job.refusals.extend(unmended(plan, findings, &left));
        }
    }
    Ok(if job.refusals.is_empty() { job } else { refused(plan, job.refusals) })
}

/// The `findings` in the statements of which something is `left` wrong in the safer translation.
fn unmended(plan: &CompiledPlan, findings: Vec<Refusal>, left: &[Refusal]) -> Vec<Refusal> {
    let nodes = translate::doubted_nodes(&plan.nodes, left);
    let is_unmended = |finding: &Refusal| finding.node.is_some_and(|node| nodes.contains(&node));
    let (unmended, others): (Vec<_>, Vec<_>) = findings.into_iter().partition(is_unmended);
    // With none, the mending has broken a statement that shares nodes with theirs.
    if unmended.is_empty() { others } else { unmended }
}

/// A job that has nothing but `refusals`, each once.
fn refused(plan: &CompiledPlan, mut refusals: Vec<Refusal>) -> Job {
    let types: HashMap<_, _> = plan.nodes.iter().map(|node| (node.id, &node.node_type)).collect();
    let mut listed = HashSet::new();
    refusals.retain(|refusal| listed.insert(refusal.clone()));
    for refusal in &mut refusals {
        refusal.node_type = refusal.node.and_then(|node| Some(types.get(&node)?.to_string()));
        refusal.reason = shortened_to(&refusal.reason, 2000);
    }
    Job::new(refusals)
}
