/// Finds the mistakes in a plan that would give wrong rows and no error. Each
/// item names what is refused, and then the remedy.
///
/// - Upserts into an operator that needs `-U`, an UNNEST or an Expand; into a
///   filter or a shuffle on a column outside their key; or into an operator
///   that replaces rows by other columns. Put `normalize` between them.
/// - Updates into what is declared append-only, or `-U` into a top-N that is
///   declared to take upserts. Change the declaration.
/// - A keyed operator whose rows are not partitioned by its key, or a join
///   whose inputs are partitioned differently. Use one function and order of
///   keys.
/// - A unique key that leaves out a column by which the plan tells rows apart,
///   so that one row would replace another. Leave the key out.
/// - A unique key behind a shuffle by a column that updates can change, where a
///   `+U` may overtake its `-U`. Leave the key out, or materialize the rows.
/// - A sink whose primary key has one of those two flaws. Partition by that
///   key, and end with `upsert_materialize`.
/// - An operator on event time whose column has no watermarks, or lies behind a
///   regular join or a top-N, so that rows would be dropped as late. Use the
///   watermark's column, and an interval or window join.
/// - A value that is not deterministic, on rows that may be retracted. Compute
///   it where rows are only inserted.
/// - Two columns of one node with one name, two nodes with one id, or a name in
///   TimestampPrecisions::byColumn that no node has.
/// - Only in Velox's Task: a changelog into a node that drops `$row_kind`, and
///   `-U` on the versioned side of a temporal join without `dropUpdateBefore`.
///
/// Velox's rand() and its kind are refused on all rows that may be retracted.
/// Flink's RAND(), NOW() and their kind, and the columns of a lookup, are
/// refused only where a retraction depends on them: in a condition, a shuffle,
/// a key, an aggregate, a join without a unique key, or a sink without a
/// primary key. A task whose output has such a column gives upserts.
///
/// The check trusts what a leaf declares, keys that are computed from that,
/// partition functions and leaves that it does not know, and that an inner
/// lookup join finds a row again for its retraction. In Velox's Task, a scan or
/// Values with `$row_kind` declares no changelog, so every operator accepts it.
#pragma once

#include <rowkind/velox/fwd.h>
#include <velox/core/PlanNode.h>

namespace rowkind::velox {

/// Checks a plan that Velox's Task is to run on up to `maxDrivers` drivers, and
/// throws a VeloxUserError that names the nodes. A StreamTask checks its plan
/// by itself, and a Job all its stages as one plan that runs in parallel.
void checkPlan(const fv::core::PlanNodePtr& plan, int maxDrivers = 1);

} // namespace rowkind::velox
