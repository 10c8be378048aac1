//! Where rows enter from the nodes that stay on Flink, and where they leave for them.

use std::collections::BTreeMap;
use std::rc::Rc;

use super::{Flow, Translator};
use crate::error::{Error, Result};
use crate::plan::graph::{Reads, StepId, Work};
use crate::plan::job::{Changelog, Column, Entry, Exit, Refusal, Sink, Source, Table};
use crate::plan::names::Names;
use crate::plan::placement::{Role, Site};

impl Translator<'_> {
    /// Makes the steps that the current node needs where it runs. An exchange may run in both places.
    pub(super) fn placed_node(&mut self, sites: &[Site], flows: &mut [Flow]) -> Flow {
        let (site, inputs) = (&sites[self.node.place], &self.nodes[self.node.place].inputs);
        if inputs.is_empty() {
            self.node.tables = vec![Rc::new([site.planned.name.clone()].into())];
        }
        let is_mended = self.needs_unplanned_materializer(sites, flows);
        if site.is_on_flink && !is_mended {
            for (index, &input) in inputs.iter().enumerate() {
                if !sites[input].is_on_flink
                    && let Err(error) = self.plain_exit(sites, index, &flows[input])
                {
                    self.refusals.push(Refusal::new(self.nodes[input].id, error.message()));
                }
            }
        }
        if !site.is_native && !is_mended {
            return Flow::Nothing;
        }
        for (index, &input) in inputs.iter().enumerate() {
            if !sites[input].is_native && matches!(flows[input], Flow::Nothing) {
                match self.entry(sites, index) {
                    Ok(step) => flows[input] = Flow::Rows(step),
                    Err(error) => self.refuse(error.message()),
                }
            }
        }
        let flow = self.native_node(flows);
        let has_extra = |&input: &usize| match flows[input] {
            Flow::Rows(step) => self.has_unplanned_update_before(&sites[input], step),
            _ => false,
        };
        if matches!(flow, Flow::Rows(step) if self.stream(step).changelog == Changelog::Upsert)
            && inputs.iter().any(has_extra)
        {
            self.refuse("it would mix upserts with -U rows that Flink has not planned");
        }
        flow
    }

    fn has_unplanned_update_before(&self, site: &Site, step: StepId) -> bool {
        site.planned.changelog == Some(Changelog::Upsert)
            && self.graph.steps[step].gives_update_before
    }

    /// Whether the current node is a sink that Flink has spared its materializer, for a key in doubt.
    fn needs_unplanned_materializer(&self, sites: &[Site], flows: &[Flow]) -> bool {
        let Site { planned, is_kept, .. } = &sites[self.node.place];
        let &[input] = &self.nodes[self.node.place].inputs[..] else { return false };
        matches!(planned.role, Role::Sink { materializes: false, takes_upserts: true })
            && !(*is_kept || planned.key.is_empty() || sites[input].is_on_flink)
            && matches!(flows[input], Flow::Rows(step) if self.is_in_doubt(step))
    }

    /// The rows of the node on Flink that is the input `index` of the current one.
    fn entry(&mut self, sites: &[Site], index: usize) -> Result<StepId> {
        let input = self.nodes[self.node.place].inputs[index];
        let (planned, flink_node) = (sites[input].planned, self.nodes[input].id);
        let name =
            self.crossing_names.fresh(self.node.tables[index].first().unwrap_or(&planned.name));
        let mut names = Names::beside([]);
        let columns = planned.fields.iter().map(|(field, sql_type)| {
            Column::typed(names.fresh(&format!("{name}.{field}")), sql_type)
        });
        let output = planned.stream(columns.collect::<Result<_>>()?);
        let source = Source {
            id: String::new(),
            stage: String::new(),
            table: crossing_table(name, output.columns.clone(), Vec::new()),
            changelog: output.changelog,
            metadata: BTreeMap::new(),
            watermarks: None,
            entry: Some(Entry { flink_node, fields: (0..output.columns.len()).collect() }),
        };
        let step = self.add(Work::Source(Box::new(source)), &[], output, Reads::All);
        self.graph.steps[step].flink_node = flink_node;
        Ok(step)
    }

    /// Gives the current node its input `index`, with no kind that Flink's own node would not give.
    fn plain_exit(&mut self, sites: &[Site], index: usize, flow: &Flow) -> Result<()> {
        let &Flow::Rows(step) = flow else {
            return Err(Error::unsupported("its rows cannot leave for Flink"));
        };
        let site = &sites[self.nodes[self.node.place].inputs[index]];
        let fits = match (self.stream(step).changelog, site.planned.changelog) {
            (Changelog::Append, _) => true,
            // Deletes and inserts are upserts too.
            (Changelog::Retract, Some(Changelog::Upsert)) => {
                !self.has_unplanned_update_before(site, step)
            }
            (given, planned) => planned == Some(given),
        };
        if !fits {
            return Err(Error::unsupported(
                "its reader on Flink would get other kinds of change than Flink has planned",
            ));
        }
        self.exit(sites, step, Exit { flink_input: index, materialized: false })
    }

    /// Gives the current node, which is a sink, the rows of its materializer.
    pub(super) fn materialized_exit(&mut self, sites: &[Site], step: StepId) -> Result<()> {
        self.exit(sites, step, Exit { flink_input: 0, materialized: true })
    }

    fn exit(&mut self, sites: &[Site], step: StepId, exit: Exit) -> Result<()> {
        let reader = sites[self.node.place].planned;
        let fields = &sites[self.nodes[self.node.place].inputs[exit.flink_input]].planned.fields;
        let mut names = Names::beside([]);
        let columns = fields.iter().map(|(name, it)| Column::typed(names.fresh(name), it));
        let columns = columns.collect::<Result<Vec<_>>>()?;
        let step = self.convert(step, fields)?;
        let step = self.rename(step, columns.iter().map(|column| &column.name))?;
        // The check holds the rows to a sink's key, unless Flink has yet to materialize them.
        let key = match reader.role {
            Role::Sink { materializes, .. } if exit.materialized || !materializes => {
                &reader.key[..]
            }
            _ => &[],
        };
        let key = self.names(step, key)?;
        let sink = Sink {
            id: String::new(),
            from: String::new(),
            flink_node: self.node.id,
            table: crossing_table(self.crossing_names.fresh(&reader.name), columns, key),
            changelog: self.stream(step).changelog,
            target_columns: None,
            exit: Some(exit),
        };
        self.graph.sinks.push((step, sink));
        Ok(())
    }
}

fn crossing_table(name: String, columns: Vec<Column>, primary_key: Vec<String>) -> Table {
    Table { identifier: name.clone(), name, options: BTreeMap::new(), columns, primary_key }
}
