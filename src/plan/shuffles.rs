//! Leaves out each shuffle whose rows are already where it would send them.

use std::collections::HashMap;

use super::graph::{Graph, Step, StepId, Work};
use super::job::{NodeKind, Partitioning};

/// Each inner join on the key adds another name for it.
const MAX_NAMES_OF_KEY: usize = 16;

/// Leaves behind steps that nothing reads.
pub(super) fn skip_needless(graph: &mut Graph) {
    // For each step, the shuffles that would move none of its rows.
    let mut needless: Vec<Vec<Partitioning>> = Vec::new();
    let mut stand_ins: Vec<StepId> = Vec::new();
    for (id, has_one_reader) in graph.reader_counts().into_iter().map(|it| it == 1).enumerate() {
        let (before, [step, ..]) = graph.steps.split_at_mut(id) else { return };
        let is_skipped = |&input: &StepId| stand_ins[input] != input;
        let skips_shuffle = step.inputs.iter().any(is_skipped);
        step.inputs.iter_mut().for_each(|input| *input = stand_ins[*input]);
        if skips_shuffle {
            skip_local_phase(step, before);
        }
        let is_needless = matches!(&step.work, Work::Exchange(partitioning)
            if has_one_reader && needless[step.inputs[0]].contains(partitioning));
        stand_ins.push(if is_needless { step.inputs[0] } else { id });
        // A step with several readers ends its stage, and the next may have another parallelism.
        needless.push(if has_one_reader { partitionings(step, &needless) } else { Vec::new() });
    }
    graph.sinks.iter_mut().for_each(|(step, _)| *step = stand_ins[*step]);
}

/// With no shuffle between its phases, an aggregate is faster in one.
fn skip_local_phase(step: &mut Step, before: &[Step]) {
    if let Work::Node(NodeKind::Operator { spec, .. }, _) = &mut step.work
        && spec["phase"] == "global"
        && let Some(fields) = spec.as_object_mut()
    {
        fields.remove("phase");
        step.inputs[0] = before[step.inputs[0]].inputs[0];
    }
}

/// How the output of a step is spread. Key groups depend on all columns of a key, and on their order.
fn partitionings(step: &Step, of_steps: &[Vec<Partitioning>]) -> Vec<Partitioning> {
    let same_names = || step.column_names().map(|name| (name, name)).collect();
    let (inputs, new_names): (_, HashMap<_, _>) = match &step.work {
        Work::Exchange(partitioning) => return vec![partitioning.clone()],
        Work::Node(NodeKind::Calc(calc), _) => {
            (&step.inputs[..], calc.new_names(&step.output.columns))
        }
        // A key that an outer join pads with nulls no longer tells where its row is.
        Work::Node(NodeKind::Operator { spec, .. }, _) => match spec["join_type"].as_str() {
            None | Some("INNER") => (&step.inputs[..], same_names()),
            Some("LEFT" | "SEMI" | "ANTI") => (&step.inputs[..1], same_names()),
            Some("RIGHT") => (&step.inputs[1..], same_names()),
            Some(_) => return Vec::new(),
        },
        Work::Node(NodeKind::Unnest { .. } | NodeKind::Lookup { .. }, _) => {
            (&step.inputs[..], same_names())
        }
        _ => return Vec::new(),
    };
    let renamed = |partitioning: &Partitioning| match partitioning {
        Partitioning::Hash { columns } => {
            let columns = columns.iter().map(|name| Some(new_names.get(name)?.to_string()));
            Some(Partitioning::Hash { columns: columns.collect::<Option<_>>()? })
        }
        other => Some(other.clone()),
    };
    let all = inputs.iter().flat_map(|&input| &of_steps[input]);
    all.filter_map(renamed).take(MAX_NAMES_OF_KEY).collect()
}
