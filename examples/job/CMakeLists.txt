# The job of docs/sql.md. Flink 1.20 wrote totals.json from totals.sql.
add_executable(rowkind_job job.cpp)
target_link_libraries(rowkind_job PRIVATE rowkind::velox)
target_compile_options(rowkind_job PRIVATE -O0 -g0)
configure_file(totals.json totals.json COPYONLY)

add_test(NAME velox_job_test
  COMMAND sh -ec [["$0" > output.txt; diff "$1" output.txt]]
          $<TARGET_FILE:rowkind_job> "${CMAKE_CURRENT_SOURCE_DIR}/expected.txt")
set_tests_properties(velox_job_test PROPERTIES LABELS stream-task)
