//! Drops the steps and the columns that nothing reads, the calcs that only rename, and needless shuffles.

use std::collections::{HashMap, HashSet};

use super::graph::{Graph, Reads, Step, StepId, Work};
use super::job::{Calc, Changelog, NodeKind, Projection, Stream};
use super::shuffles;

pub(super) fn simplify(graph: Graph) -> Graph {
    let mut graph = without_unread_steps(graph);
    prune_columns(&mut graph);
    let mut readers = graph.reader_counts();
    for step in 0..graph.steps.len() {
        merge_calcs(&mut graph.steps, step, &mut readers);
    }
    skip_idle_calcs(&mut graph);
    let mut graph = without_unread_steps(graph);
    shuffles::skip_needless(&mut graph);
    without_unread_steps(graph)
}

fn without_unread_steps(mut graph: Graph) -> Graph {
    let mut is_read = vec![false; graph.steps.len()];
    graph.sinks.iter().for_each(|(step, _)| is_read[*step] = true);
    for (id, step) in graph.steps.iter().enumerate().rev() {
        if is_read[id] {
            step.inputs.iter().for_each(|&input| is_read[input] = true);
        }
    }
    let (mut places, mut steps) = (Vec::new(), Vec::new());
    for (mut step, is_read) in graph.steps.into_iter().zip(is_read) {
        places.push(steps.len());
        if is_read {
            step.inputs.iter_mut().for_each(|input| *input = places[*input]);
            steps.push(step);
        }
    }
    graph.sinks.iter_mut().for_each(|(step, _)| *step = places[*step]);
    Graph { steps, sinks: graph.sinks }
}

/// Calcs and entries from Flink lose the columns that nothing reads, and so do the steps that pass those on.
fn prune_columns(graph: &mut Graph) {
    let steps = &mut graph.steps;
    let mut needed = vec![HashSet::<String>::new(); steps.len()];
    for (step, _) in &graph.sinks {
        needed[*step].extend(steps[*step].column_names().cloned());
    }
    let mut dropped = vec![HashSet::new(); steps.len()];
    for id in (0..steps.len()).rev() {
        let mut wanted = std::mem::take(&mut needed[id]);
        let Step { work, output, .. } = &mut steps[id];
        if let Work::Node(NodeKind::Calc(calc), _) = work {
            // A plain column costs nothing.
            let cheapest = calc.projections.iter().position(|it| it.column().is_some());
            dropped[id] = prune(output, &mut calc.projections, &wanted, cheapest);
        }
        if let Work::Source(source) = work
            && let Some(entry) = &mut source.entry
        {
            // The check must know by which key upserts replace rows.
            let key = output.upsert_keys.first().filter(|_| output.changelog == Changelog::Upsert);
            wanted.extend(key.into_iter().flatten().cloned());
            let cheapest = output.columns.iter().position(|it| it.data_type.is_primitive());
            dropped[id] = prune(output, &mut entry.fields, &wanted, cheapest);
            source.table.columns.clone_from(&output.columns);
        }
        let step = &steps[id];
        for &input in &step.inputs {
            let needed = &mut needed[input];
            match (step.calc(), &step.reads) {
                (Some(calc), _) => needed.extend(read_by(calc).cloned()),
                (_, Reads::All) => needed.extend(steps[input].column_names().cloned()),
                (_, Reads::Only(names)) => needed.extend(names.iter().cloned()),
                (_, Reads::PassingOn(names)) => needed.extend(names.iter().chain(&wanted).cloned()),
            }
        }
    }
    for (id, step) in steps.iter_mut().enumerate() {
        if let Reads::PassingOn(_) = step.reads {
            dropped[id] = dropped[step.inputs[0]].clone();
            step.output.columns.retain(|column| !dropped[id].contains(&column.name));
        }
        step.drop_lost_keys();
    }
}

/// Keeps the `wanted` columns, each with its maker, and returns the names of the others. Rows need a
/// column, so with none wanted the `cheapest` stays.
fn prune<T>(
    output: &mut Stream,
    makers: &mut Vec<T>,
    wanted: &HashSet<String>,
    cheapest: Option<usize>,
) -> HashSet<String> {
    let mut keeps = Vec::from_iter(output.columns.iter().map(|it| wanted.contains(&it.name)));
    if !keeps.contains(&true) {
        keeps[cheapest.unwrap_or(0)] = true;
    }
    let all = makers.drain(..).zip(output.columns.drain(..)).zip(keeps);
    let (kept, others): (Vec<_>, Vec<_>) = all.partition(|(_, keep)| *keep);
    (*makers, output.columns) = kept.into_iter().map(|(kept, _)| kept).unzip();
    others.into_iter().map(|((_, column), _)| column.name).collect()
}

fn read_by(calc: &Calc) -> impl Iterator<Item = &String> {
    let by_condition = calc.condition.iter().flat_map(|condition| &condition.inputs);
    by_condition.chain(calc.projections.iter().flat_map(Projection::inputs))
}

fn only_picks_columns(calc: &Calc) -> bool {
    calc.condition.is_none() && calc.projections.iter().all(|it| it.column().is_some())
}

/// Lets a calc do the work of the one in front of it, if one of the two only picks columns.
fn merge_calcs(steps: &mut [Step], id: StepId, readers: &mut [usize]) {
    let (before, [step, ..]) = steps.split_at_mut(id) else { return };
    let Work::Node(NodeKind::Calc(outer), _) = &mut step.work else { return };
    let input = step.inputs[0];
    let Some(inner) = before[input].calc() else { return };
    let made_by: HashMap<_, _> = before[input].column_names().zip(&inner.projections).collect();
    // Nothing may be computed twice.
    let mut picked = HashSet::new();
    let takes_over = readers[input] == 1
        && only_picks_columns(outer)
        && read_by(outer).all(|name| picked.insert(name) || made_by[name].column().is_some());
    let source = before[input].inputs[0];
    let narrows_an_edge = readers[input] > 1
        && readers[source] == 1
        && inner.projections.len() < before[source].output.columns.len();
    if takes_over {
        let picks = Vec::from_iter(read_by(outer).cloned());
        outer.condition = inner.condition.clone();
        outer.projections = picks.iter().map(|name| made_by[name].clone()).collect();
    } else if only_picks_columns(inner) && !narrows_an_edge {
        let by_projections = outer.projections.iter_mut().flat_map(|projection| match projection {
            Projection::Column(name) => std::slice::from_mut(name),
            Projection::Formula(formula) => &mut formula.inputs[..],
        });
        for name in outer.condition.iter_mut().flat_map(|it| &mut it.inputs).chain(by_projections) {
            *name = made_by[name].inputs()[0].clone();
        }
    } else {
        return;
    }
    step.inputs[0] = source;
    readers[input] -= 1;
    readers[source] += usize::from(readers[input] > 0);
}

/// The readers of a calc that changes nothing read its input.
fn skip_idle_calcs(graph: &mut Graph) {
    let mut stand_ins: Vec<StepId> = Vec::new();
    for id in 0..graph.steps.len() {
        // The inputs of a union must stay different nodes.
        let mut inputs: HashSet<_> = graph.steps[id].inputs.iter().copied().collect();
        for input in &mut graph.steps[id].inputs {
            if inputs.insert(stand_ins[*input]) {
                *input = stand_ins[*input];
            }
        }
        let step = &graph.steps[id];
        let is_idle = step.calc().is_some_and(|calc| {
            only_picks_columns(calc)
                && read_by(calc).eq(step.column_names())
                && step.column_names().eq(graph.steps[step.inputs[0]].column_names())
        });
        stand_ins.push(if is_idle { step.inputs[0] } else { id });
    }
    graph.sinks.iter_mut().for_each(|(step, _)| *step = stand_ins[*step]);
}
