//! Works out the keys and the partitioning of a join's output.

use std::collections::BTreeMap;

use super::graph::Node;
use super::keys::Key;
use super::operator::Input;
use super::stream::{Distribution, Stream, values_of};
use super::trace::Trace;
use crate::operator::effect::Join;

/// Each join multiplies the number of keys.
const MAX_KEYS: usize = 16;

impl<'a> Trace<'a> {
    /// Also gives the right input the values that it has in the output.
    pub fn join(
        &mut self,
        node: &'a Node,
        join: Join,
        inputs: &mut [Input<'a>],
        out: &mut Stream<'a>,
    ) {
        let [left, right] = inputs else { return };
        let [left_is_unique, right_is_unique] =
            [&*left, &*right].map(|it| self.is_unique_by_key(it));
        let mut twins = BTreeMap::new();
        if matches!(join, Join::Inner | Join::OfLeftRows { keys_are_equal: true }) {
            twins.extend(values_of(&right.key()).into_iter().zip(values_of(&left.key())));
        }
        let mut values = Vec::new();
        right.stream.for_each_value(|value| values.push(*value));
        self.values.add_twins(values, &mut twins);
        right.stream.for_each_value(|value| *value = twins[value]);
        let (left, right) = (&left.stream, &right.stream);

        out.keys.clear();
        if matches!(join, Join::OfLeftRows { .. })
            || right_is_unique && matches!(join, Join::Inner | Join::Left)
        {
            out.keys.extend(left.keys.iter().cloned());
        }
        if left_is_unique && matches!(join, Join::Inner | Join::Right) {
            out.keys.extend(right.keys.iter().cloned());
        }
        if out.keys.is_empty() {
            let pairs = |key: &Key<'a>| {
                Vec::from_iter(right.keys.iter().map(|it| key.paired(it, &node.id)))
            };
            out.keys.extend(left.keys.iter().flat_map(pairs));
        }
        out.keys.truncate(MAX_KEYS);

        // A key that an outer join pads with nulls no longer tells where its row is.
        match (join, &out.distribution) {
            (Join::Right, Distribution::ByKey { .. }) => {
                out.distribution = right.distribution.clone()
            }
            (Join::Full, Distribution::ByKey { .. }) => {
                out.distribution = Distribution::Arbitrary(&node.id)
            }
            _ => {}
        }
    }

    /// Whether a row of the other side has at most one match at any time.
    fn is_unique_by_key(&self, input: &Input) -> bool {
        let determined = self.values.determined_by(&values_of(&input.key()));
        let fits =
            |key: &Key| determined.has_all(&key.values) && key.parted_by(&determined).is_none();
        input.stream.whole_keys().any(fits)
    }

    /// Each column of the two partitions' keys must be one pair of the join's.
    pub fn check_partitioned_alike(&mut self, node: &Node, left: &Input, right: &Input) {
        use Distribution::ByKey;
        let (ByKey { shuffle: first, function }, ByKey { shuffle: second, function: other }) =
            (&left.stream.distribution, &right.stream.distribution)
        else {
            return;
        };
        let pairs = Vec::from_iter(values_of(&left.key()).into_iter().zip(values_of(&right.key())));
        let mut given = first.values.iter().copied().zip(second.values.iter().copied());
        let are_alike = function == other
            && first.values.len() == second.values.len()
            && given.all(|pair| pairs.contains(&pair));
        if !are_alike {
            self.refuse(format!(
                "Node {} joins rows that nodes {} and {} partition differently. Give both the same \
                 function, and the join's keys in the same order.",
                node.id, first.node, second.node
            ));
        }
    }
}
