# The code of the README. It builds within rowkind, and as a project of its own.
cmake_minimum_required(VERSION 3.25)
project(rowkind_quickstart CXX)

if(PROJECT_IS_TOP_LEVEL)
  set(ROWKIND_SOURCE_DIR ../..)
  set(ROWKIND_VELOX PREBUILT) # Leave this out if your build has its own Velox.
  add_subdirectory(${ROWKIND_SOURCE_DIR} rowkind)
endif()

add_executable(totals totals.cpp)
target_link_libraries(totals PRIVATE rowkind::velox)

target_compile_options(totals PRIVATE -O0 -g0)
enable_testing()
add_test(NAME velox_quickstart_test COMMAND totals)
set_tests_properties(
  velox_quickstart_test
  PROPERTIES PASS_REGULAR_EXPRESSION "^.I.7, 5.\n-U.7, 5.\n.U.7, 8.\n-U.7, 8.\n.U.7, 3.\n$")
