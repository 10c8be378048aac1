# One executable holds the adapter's tests. Velox's headers are slow to compile, so it is unoptimised
# and its files are compiled as two. A name outside a test must therefore be unique in this folder.
rowkind_find_gtest()

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_executable(rowkind_velox_test ${sources})
target_link_libraries(rowkind_velox_test PRIVATE rowkind::velox_stateful GTest::gtest)
target_compile_options(rowkind_velox_test PRIVATE -O0 -g0)
list(LENGTH sources count)
math(EXPR half "(${count} + 1) / 2")
set_target_properties(rowkind_velox_test PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE ${half})

# The tests link no reader of Arrow's IPC format, so pyarrow lays those files out as JSON.
set(shared "${PROJECT_SOURCE_DIR}/../shared")
set(layouts "${CMAKE_CURRENT_BINARY_DIR}/layouts")
target_compile_definitions(rowkind_velox_test
  PRIVATE ROWKIND_SHARED_DIR="${shared}" ROWKIND_LAYOUTS_DIR="${layouts}"
          ROWKIND_TASK_CHUNKS_DIR="${CMAKE_CURRENT_SOURCE_DIR}/task_chunks"
          ROWKIND_JOB_PLANS_DIR="${CMAKE_CURRENT_SOURCE_DIR}/job_plans")
rowkind_prebuilt(pyarrow pyarrow)
add_test(NAME velox_shared_layouts
  COMMAND "${pyarrow}/bin/python" "${CMAKE_CURRENT_SOURCE_DIR}/layouts.py" "${shared}" "${layouts}")
set_tests_properties(velox_shared_layouts PROPERTIES FIXTURES_SETUP velox_layouts)

# Loading Velox takes longer than most tests, so ctest runs them in groups, by the start of the
# suite's name: Plan for those that run tasks, and Shared for those that read ../shared.
function(add_group name filter)
  add_test(NAME ${name} COMMAND rowkind_velox_test --gtest_filter=${filter})
  set_tests_properties(${name} PROPERTIES FAIL_REGULAR_EXPRESSION "Running 0 tests")
endfunction()
add_group(velox_stateful_changelog_row_vector_test "ChangelogRowVector*:StreamRecord*")
add_group(velox_adapter_test "-ChangelogRowVector*:StreamRecord*:Plan*:Shared*:StreamTask*")
add_group(velox_plan_test "Plan*")
add_group(velox_stream_task_test "StreamTask*")
add_group(velox_shared_test "Shared*-SharedPlan*:SharedJob*")
add_group(velox_shared_job_test "SharedJob*")
add_group(velox_shared_plan_test "SharedPlan*")

set_tests_properties(velox_plan_test velox_shared_plan_test PROPERTIES LABELS velox-plan)
set_tests_properties(velox_stream_task_test PROPERTIES LABELS stream-task)
# The longest start first, so that no core idles at the end.
set_tests_properties(velox_shared_job_test velox_shared_plan_test PROPERTIES COST 60)
set_tests_properties(velox_shared_test velox_shared_plan_test velox_shared_job_test PROPERTIES
  FIXTURES_REQUIRED velox_layouts
  SKIP_REGULAR_EXPRESSION "shared is absent")

add_test(NAME velox_demo_test
  COMMAND "${pyarrow}/bin/python" "${CMAKE_CURRENT_SOURCE_DIR}/demo_test.py"
          $<TARGET_FILE:rowkind_demo> $<TARGET_FILE_DIR:rowkind_demo>/orders.orc)
set_tests_properties(velox_demo_test PROPERTIES LABELS velox-plan)

add_custom_command(
  OUTPUT operation_columns.orc
  COMMAND "${pyarrow}/bin/python" "${CMAKE_CURRENT_SOURCE_DIR}/operation_columns.py"
          operation_columns.orc
  DEPENDS operation_columns.py)
target_sources(rowkind_velox_test PRIVATE operation_columns.orc)
target_link_libraries(rowkind_velox_test PRIVATE rowkind_demo_orc)
target_compile_definitions(rowkind_velox_test
  PRIVATE ROWKIND_OPERATION_COLUMNS_ORC="${CMAKE_CURRENT_BINARY_DIR}/operation_columns.orc")

# This compiles the adapter once more, so it runs only on request: ctest -C linking -R velox_host
add_test(NAME velox_host_test CONFIGURATIONS linking
  COMMAND "${CMAKE_CTEST_COMMAND}"
          --build-and-test "${CMAKE_CURRENT_SOURCE_DIR}/host" "${CMAKE_CURRENT_BINARY_DIR}/host"
          --build-generator "${CMAKE_GENERATOR}" --build-target host --build-noclean
          --build-options "-DROWKIND_CARGO_TARGET_DIR=${ROWKIND_CARGO_TARGET_DIR}"
          --test-command "${CMAKE_CURRENT_BINARY_DIR}/host/host")
