// Sets Velox up for all of the adapter's tests.
#include <gtest/gtest.h>
#include <rowkind/velox/plan_nodes.h>
#include <velox/common/file/FileSystems.h>
#include <velox/common/memory/Memory.h>
#include <velox/common/memory/SharedArbitrator.h>
#include <velox/functions/prestosql/aggregates/RegisterAggregateFunctions.h>
#include <velox/functions/prestosql/registration/RegistrationFunctions.h>
#include <velox/parse/TypeResolver.h>

int main(int argc, char** argv) {
  namespace fv = facebook::velox;
  testing::InitGoogleTest(&argc, argv);
  // Velox logs and traces every exception, and these tests expect many.
  FLAGS_minloglevel = google::GLOG_FATAL;
  FLAGS_velox_exception_system_stacktrace_enabled = false;
  fv::memory::MemoryManagerOptions memory;
  memory.checkUsageLeak = true;
  fv::memory::MemoryManager::initialize(memory);
  fv::memory::SharedArbitrator::registerFactory();
  fv::functions::prestosql::registerAllScalarFunctions();
  fv::aggregate::prestosql::registerAllAggregateFunctions();
  fv::parse::registerTypeResolver();
  fv::filesystems::registerLocalFileSystem();
  rowkind::velox::registerChangelogOperators();
  return RUN_ALL_TESTS();
}
