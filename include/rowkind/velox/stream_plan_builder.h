/// Builds plans for StreamTask, in the manner of Velox's PlanBuilder.
///
/// It is all in this header, so that only a program that uses it needs Velox's
/// SQL parser. Call parse::registerTypeResolver() before you give it SQL.
///
/// That SQL has Velox's meanings, which often differ from Flink's. For Flink's,
/// give it a FlinkExpr.
#pragma once

#include <rowkind/velox/flink_functions.h>
#include <rowkind/velox/task_nodes.h>
#include <velox/parse/Expressions.h>
#include <velox/parse/ExpressionsParser.h>
#include <velox/parse/TypeResolver.h>

#include <atomic>
#include <string>
#include <utility>
#include <vector>

namespace rowkind::velox {

/// Leaves and operators take an id, by which the host feeds them and a restore
/// finds their state. The other nodes get a generated one.
class StreamPlanBuilder {
 public:
  /// `pool` holds constants such as the list of an IN, and must outlive the
  /// plan. The default is the pool that Velox shares within the process.
  explicit StreamPlanBuilder(fv::memory::MemoryPool* pool = nullptr)
      : pool_(pool) {}

  /// Goes on from a node that was made elsewhere, such as a TableScanNode.
  explicit StreamPlanBuilder(
      fv::core::PlanNodePtr source,
      fv::memory::MemoryPool* pool = nullptr)
      : pool_(pool), node_(std::move(source)) {}

  /// Sets the precision of the decoders and operators that are added from now.
  StreamPlanBuilder& timestampPrecision(TimestampPrecisions precision) {
    precision_ = std::move(precision);
    return *this;
  }

  /// Sets the settings of each FlinkExpr that is added from now.
  StreamPlanBuilder& flinkSettings(FlinkSettings settings) {
    flink_ = std::move(settings);
    return *this;
  }

  /// Starts with a StreamInputNode. A type with `$row_kind` needs `changelog`.
  StreamPlanBuilder& input(
      const std::string& id,
      const fv::RowTypePtr& type,
      std::optional<StreamInputNode::Changelog> changelog = std::nullopt,
      ColumnNames uniqueKey = {}) {
    VELOX_USER_CHECK_NULL(node_, "The leaf {} must come first", id);
    return add<StreamInputNode>(id, type, changelog, std::move(uniqueKey));
  }

  /// Starts with a MessageDecoderNode.
  StreamPlanBuilder& decode(
      const std::string& id,
      const DecoderOptions& options,
      const fv::RowTypePtr& type) {
    VELOX_USER_CHECK_NULL(node_, "The leaf {} must come first", id);
    return add<MessageDecoderNode>(id, options, type, precision_);
  }

  /// Starts with a Values node, whose batches may end with `$row_kind`.
  StreamPlanBuilder& values(
      const std::string& id,
      std::vector<fv::RowVectorPtr> batches) {
    VELOX_USER_CHECK_NULL(node_, "The leaf {} must come first", id);
    return add<fv::core::ValuesNode>(id, std::move(batches));
  }

  /// `mendUpdates` is as in FilterProjectOptions.
  StreamPlanBuilder& filter(const std::string& sql, bool mendUpdates = false) {
    FilterProjectOptions options;
    options.filter = typed(parse(sql), dataType());
    options.mendUpdates = mendUpdates;
    return add<ChangelogFilterProjectNode>(newId("filter"), options, node_);
  }

  StreamPlanBuilder& filter(const FlinkExpr& condition) {
    FilterProjectOptions options;
    options.filter = condition.bind(*dataType(), flink_, precision_);
    return add<ChangelogFilterProjectNode>(newId("filter"), options, node_);
  }

  /// Keeps all columns, and adds one.
  StreamPlanBuilder& compute(const std::string& name, const FlinkExpr& value) {
    const auto type = dataType();
    FilterProjectOptions options;
    auto& outputs = options.projections.emplace();
    for (const auto& column : type->names()) {
      outputs.emplace_back(
          column,
          std::make_shared<fv::core::FieldAccessTypedExpr>(
              type->findChild(column), column));
    }
    outputs.emplace_back(name, value.bind(*type, flink_, precision_));
    return add<ChangelogFilterProjectNode>(newId("project"), options, node_);
  }

  /// Each projection is a column, or an expression with `AS name`.
  StreamPlanBuilder& project(const std::vector<std::string>& projections) {
    FilterProjectOptions options;
    auto& outputs = options.projections.emplace();
    for (const auto& sql : projections) {
      const auto parsed = parse(sql);
      const auto expression = typed(parsed, dataType());
      outputs.emplace_back(nameOf(sql, *parsed, expression), expression);
    }
    return add<ChangelogFilterProjectNode>(newId("project"), options, node_);
  }

  /// The arguments are those of StreamUnnestNode.
  StreamPlanBuilder& unnest(
      const std::string& column,
      ColumnNames names,
      JoinType type = JoinType::kInner) {
    return add<StreamUnnestNode>(
        newId("unnest"), column, std::move(names), planNode(), type);
  }

  /// Emits each row once for each list of projections, as GROUPING SETS needs.
  /// A projection is a column or a constant. The first list names the columns,
  /// and `null` takes the type that its column has in the other lists.
  StreamPlanBuilder& expand(
      const std::vector<std::vector<std::string>>& projections) {
    VELOX_USER_CHECK(
        !projections.empty(), "Expand needs a list of projections");
    ColumnNames names;
    std::vector<fv::TypePtr> types(projections[0].size(), fv::UNKNOWN());
    std::vector<std::vector<fv::core::TypedExprPtr>> lists;
    for (const auto& list : projections) {
      VELOX_USER_CHECK_EQ(
          list.size(), types.size(), "The lists of an Expand differ in length");
      auto& expressions = lists.emplace_back();
      for (size_t i = 0; i < list.size(); ++i) {
        const auto parsed = parse(list[i]);
        const auto& expression =
            expressions.emplace_back(typed(parsed, dataType()));
        if (lists.size() == 1) {
          names.push_back(nameOf(list[i], *parsed, expression));
        }
        if (!isUntyped(*expression)) {
          types[i] = expression->type();
        }
      }
    }
    for (auto& list : lists) {
      for (size_t i = 0; i < list.size(); ++i) {
        if (isUntyped(*list[i])) {
          list[i] = std::make_shared<fv::core::ConstantTypedExpr>(
              types[i], fv::variant::null(types[i]->kind()));
        }
      }
    }
    return add<fv::core::ExpandNode>(
        newId("expand"), std::move(lists), std::move(names), node_);
  }

  StreamPlanBuilder& unionAll(std::vector<fv::core::PlanNodePtr> others) {
    others.insert(others.begin(), planNode());
    return add<StreamUnionNode>(newId("union"), std::move(others));
  }

  /// Adds any operator of one input.
  StreamPlanBuilder& apply(const std::string& id, const OperatorSpec& spec) {
    return add<ChangelogOperatorNode>(id, spec, planNode(), precision_);
  }

  /// Adds any kind of join, whose left input is the plan so far.
  /// `condition` is a further one, over the columns of both inputs.
  StreamPlanBuilder& apply(
      const std::string& id,
      const OperatorSpec& spec,
      const fv::core::PlanNodePtr& right,
      const std::string& condition = "") {
    const auto both =
        dataType()->unionWith(StreamPlanBuilder(right).dataType());
    const auto filter =
        condition.empty() ? nullptr : typed(parse(condition), both);
    return add<ChangelogOperatorNode>(
        id, spec, node_, right, filter, precision_);
  }

  /// This and the next five are short for apply() with a spec's main fields.
  StreamPlanBuilder& normalize(const std::string& id, ColumnNames keys) {
    NormalizeSpec spec;
    spec.keyColumns = std::move(keys);
    return apply(id, spec);
  }

  StreamPlanBuilder& aggregate(
      const std::string& id,
      ColumnNames keys,
      std::vector<CallSpec> calls) {
    GroupAggregateSpec spec;
    spec.keyColumns = std::move(keys);
    spec.aggregates = std::move(calls);
    return apply(id, spec);
  }

  StreamPlanBuilder& join(
      const std::string& id,
      ColumnNames leftKeys,
      ColumnNames rightKeys,
      const fv::core::PlanNodePtr& right,
      const std::string& condition = "",
      JoinType type = JoinType::kInner) {
    JoinSpec spec;
    spec.joinType = type;
    spec.leftKeyColumns = std::move(leftKeys);
    spec.rightKeyColumns = std::move(rightKeys);
    return apply(id, spec, right, condition);
  }

  /// Joins the rows whose left time less the right lies within the bounds.
  StreamPlanBuilder& intervalJoin(
      const std::string& id,
      ColumnNames leftKeys,
      ColumnNames rightKeys,
      const fv::core::PlanNodePtr& right,
      const std::pair<std::string, std::string>& times,
      std::pair<int64_t, int64_t> boundsMillis,
      const std::string& condition = "",
      JoinType type = JoinType::kInner) {
    IntervalJoinSpec spec;
    spec.joinType = type;
    spec.leftKeyColumns = std::move(leftKeys);
    spec.rightKeyColumns = std::move(rightKeys);
    spec.leftTime = times.first;
    spec.rightTime = times.second;
    spec.lowerBoundMillis = boundsMillis.first;
    spec.upperBoundMillis = boundsMillis.second;
    return apply(id, spec, right, condition);
  }

  StreamPlanBuilder& assignWindows(
      const std::string& id,
      const std::string& timeColumn,
      WindowSpec window) {
    WindowAssignSpec spec;
    spec.timeColumn = timeColumn;
    spec.window = std::move(window);
    return apply(id, spec);
  }

  StreamPlanBuilder& over(
      const std::string& id,
      ColumnNames keys,
      const std::string& timeColumn,
      FrameSpec frame,
      std::vector<CallSpec> calls) {
    OverAggregateSpec spec;
    spec.keyColumns = std::move(keys);
    spec.timeColumn = timeColumn;
    spec.frame = frame;
    spec.aggregates = std::move(calls);
    return apply(id, spec);
  }

  const fv::core::PlanNodePtr& planNode() const {
    VELOX_USER_CHECK_NOT_NULL(node_, "Start the plan with a leaf");
    return node_;
  }

 private:
  static std::string newId(const std::string& kind) {
    static std::atomic<uint64_t> numMade{0};
    return kind + "#" + std::to_string(++numMade);
  }

  static std::shared_ptr<const fv::core::IExpr> parse(const std::string& sql) {
#if __has_include(<velox/parse/SqlExpressionsParser.h>)
    return fv::parse::DuckSqlExpressionsParser().parseExpr(sql);
#else
    return fv::parse::parseExpr(sql, {});
#endif
  }

  static std::string nameOf(
      const std::string& sql,
      const fv::core::IExpr& parsed,
      const fv::core::TypedExprPtr& expression) {
    if (const auto& alias = parsed.alias()) {
      return *alias;
    }
    const auto field = fv::core::TypedExprs::asFieldAccess(expression);
    VELOX_USER_CHECK_NOT_NULL(field, "Name the projection {} with AS", sql);
    return field->name();
  }

  static bool isUntyped(const fv::core::ITypedExpr& expression) {
    return expression.type()->kind() == fv::TypeKind::UNKNOWN;
  }

  fv::core::TypedExprPtr typed(
      const std::shared_ptr<const fv::core::IExpr>& expression,
      const fv::RowTypePtr& input) const {
    return fv::core::Expressions::inferTypes(
        expression,
        input,
        pool_ ? pool_ : &fv::memory::deprecatedSharedLeafPool());
  }

  fv::RowTypePtr dataType() const {
    return withoutRowKind(planNode()->outputType());
  }

  template <typename Node, typename... Args>
  StreamPlanBuilder& add(Args&&... args) {
    node_ = std::make_shared<Node>(std::forward<Args>(args)...);
    return *this;
  }

  fv::memory::MemoryPool* pool_;
  fv::core::PlanNodePtr node_;
  TimestampPrecisions precision_;
  FlinkSettings flink_;
};

} // namespace rowkind::velox
