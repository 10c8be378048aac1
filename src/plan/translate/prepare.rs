//! The nodes that prepare the rows of a scan: watermarks, and the repair of changelogs.

use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::json;

use super::calc::{Item, check_inputs};
use super::source::bounded_delay;
use super::{FlinkNode, Flow, Translator};
use crate::error::Result;
use crate::function::{Expression, Literal};
use crate::plan::graph::{Reads, Work};
use crate::plan::job::{Changelog, NodeKind};

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub(super) struct WatermarkAssigner {
    watermark_expr: Expression,
    rowtime_field_index: usize,
}

impl FlinkNode for WatermarkAssigner {
    fn translate(self, translator: &mut Translator) -> Result<Flow> {
        let input = translator.input()?;
        check_inputs(&self.watermark_expr, translator.columns(input))?;
        let time = translator.name(input, self.rowtime_field_index)?;
        let idle_timeout = Some(translator.settings.idle_timeout_ms).filter(|&timeout| timeout > 0);
        let spec = |column: &str, delay: i64| json!({"operator": "watermark", "time_column": column, "delay_ms": delay, "idle_timeout_ms": idle_timeout});
        if let Some((index, delay)) = bounded_delay(&self.watermark_expr)
            && index == self.rowtime_field_index
        {
            return translator.operator(spec(&time, delay), &[input]).map(Flow::Rows);
        }
        // Where the expression is null, Flink's watermark stays as it is.
        let sql_type = self.watermark_expr.sql_type().clone();
        let earliest = Literal::Text("0001-01-01 00:00:00".into());
        let earliest = Expression::literal(earliest, sql_type.clone());
        let watermark = Expression::call("COALESCE", vec![self.watermark_expr, earliest], sql_type);
        let width = translator.columns(input).len();
        let extended = translator.extend(input, vec![Item::computed(watermark)])?;
        let step = translator.operator(spec(&translator.name(extended, width)?, 0), &[extended])?;
        let assigner = &mut translator.graph.steps[step];
        if let (Work::Node(NodeKind::Operator { event_time, .. }, _), Reads::PassingOn(read)) =
            (&mut assigner.work, &mut assigner.reads)
        {
            read.push(time.clone());
            *event_time = Some(time);
        }
        translator.pick(step, 0..width).map(Flow::Rows)
    }
}

/// Here each record is a mini-batch, so nothing has to mark their ends.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct MiniBatchAssigner {
    #[serde(rename = "miniBatchInterval")]
    _interval: IgnoredAny,
}

impl FlinkNode for MiniBatchAssigner {
    fn translate(self, translator: &mut Translator) -> Result<Flow> {
        translator.input().map(Flow::Rows)
    }
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct DropUpdateBefore {}

impl FlinkNode for DropUpdateBefore {
    fn translate(self, translator: &mut Translator) -> Result<Flow> {
        let input = translator.input()?;
        if translator.stream(input).changelog != Changelog::Retract
            || translator.update_before(false)
        {
            return Ok(Flow::Rows(input));
        }
        translator.operator(json!({"operator": "drop_update_before"}), &[input]).map(Flow::Rows)
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub(super) struct Normalize {
    unique_keys: Vec<usize>,
    generate_update_before: bool,
    filter_condition: Option<Expression>,
}

impl FlinkNode for Normalize {
    fn translate(self, translator: &mut Translator) -> Result<Flow> {
        let input = translator.input()?;
        let keys = translator.names(input, &self.unique_keys)?;
        let is_filtered = self.filter_condition.is_some();
        let update_before = translator.update_before(self.generate_update_before);
        let spec = json!({
            "operator": "normalize",
            "key_columns": keys,
            "generate_update_before": update_before || is_filtered,
            "suppress_unchanged": translator.version >= (2, 0),
            "mini_batch": translator.has_mini_batches()?,
            "state_ttl_ms": translator.ttl_ms(0)?,
        });
        let normalized = translator.operator(spec, &[input])?;
        let mut step = translator.filter(normalized, self.filter_condition)?;
        if is_filtered && !update_before {
            // The filter may leave a -U alone, which must become a -D before the others go.
            step = translator
                .operator(json!({"operator": "compact", "key_columns": keys}), &[step])?;
            step = translator.operator(json!({"operator": "drop_update_before"}), &[step])?;
        }
        Ok(Flow::Rows(step))
    }
}
