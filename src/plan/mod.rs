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
mod graph;
mod ids;
mod job;
mod json;
mod names;
mod placement;
mod settings;
mod simplify;
mod stages;
mod translate;

use std::collections::{HashMap, HashSet};

use compiled::CompiledPlan;
use graph::Graph;
pub use job::*;
use placement::Site;
use settings::Settings;

use crate::error::Result;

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
    let checked = |graph: Graph| -> Result<Job> {
        let mut job = stages::cut(simplify::simplify(graph));
        job.refusals = check::check_job(&mut job, &settings.functions())?;
        Ok(job)
    };
    let job = match translate::translate(plan, settings, sites, &[]) {
        Ok(graph) => checked(graph)?,
        Err(refusals) => return Ok(refused(plan, refusals)),
    };
    if sites.is_none() {
        settings.check_source_names(&job)?;
    }
    if job.refusals.is_empty() {
        return Ok(job);
    }
    // Flink may have spared a -U or a materializer for a key that does not hold.
    let safer = match translate::translate(plan, settings, sites, &job.refusals) {
        Ok(graph) => checked(graph)?,
        Err(refusals) => Job::new(refusals),
    };
    if safer.refusals.is_empty() {
        return Ok(safer);
    }
    let unmended = translate::doubted_nodes(&plan.nodes, &safer.refusals);
    let is_unmended = |refusal: &Refusal| refusal.node.is_some_and(|it| unmended.contains(&it));
    let (left, mended): (Vec<_>, Vec<_>) = job.refusals.into_iter().partition(is_unmended);
    Ok(refused(plan, if left.is_empty() { mended } else { left }))
}

/// A job that has nothing but `refusals`, each once.
fn refused(plan: &CompiledPlan, mut refusals: Vec<Refusal>) -> Job {
    let types: HashMap<_, _> = plan.nodes.iter().map(|node| (node.id, &node.node_type)).collect();
    let mut listed = HashSet::new();
    refusals.retain(|refusal| listed.insert(refusal.clone()));
    for refusal in &mut refusals {
        refusal.node_type = refusal.node.and_then(|node| Some(types.get(&node)?.to_string()));
        refusal.reason = json::shortened(std::mem::take(&mut refusal.reason), 2000);
    }
    Job::new(refusals)
}
