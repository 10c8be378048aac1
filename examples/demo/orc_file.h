/// An ORC file, read by Velox's TableScan.
///
/// The prebuilt Velox reads ORC's timestamps eight hours late and its dates as
/// integers, and the demo puts both right. It refuses CHAR, UNION, TIMESTAMP
/// WITH LOCAL TIME ZONE, and timestamps that were not written in UTC.
#pragma once

#include <rowkind/velox/wrapped_operators.h>
#include <velox/core/PlanNode.h>

#include <memory>
#include <string>

namespace rowkind::demo {

namespace fv = facebook::velox;

class OrcFile {
 public:
  /// Velox's MemoryManager must be initialized. A column that cannot be read
  /// correctly is refused by name.
  explicit OrcFile(std::string path);

  const fv::RowTypePtr& type() const {
    return type_;
  }

  /// Reads all columns, by name. Its timestamps are eight hours late.
  std::shared_ptr<const fv::core::TableScanNode> scanNode() const;

  /// The whole file, for scanNode().
  std::shared_ptr<fv::connector::ConnectorSplit> split() const;

  /// Gives a task whose plan holds scanNode() the file, as its only split.
  void addSplit(fv::exec::Task& task) const;

  /// Scans the file into a chain, with its timestamps put right, and ends the
  /// chain's input. The chain must keep no record: the scan's pool goes with
  /// it.
  void readInto(const velox::StatefulOperatorPtr& chain) const;

 private:
  std::string path_;
  fv::RowTypePtr type_;
};

} // namespace rowkind::demo
