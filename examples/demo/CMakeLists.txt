add_library(rowkind_demo_orc STATIC orc_file.cpp orc_metadata.cpp)
target_include_directories(rowkind_demo_orc PUBLIC .)
target_link_libraries(rowkind_demo_orc PUBLIC rowkind::velox)
set_target_properties(rowkind_demo_orc PROPERTIES UNITY_BUILD ON)

add_executable(rowkind_demo main.cpp show_plan.cpp)
set_target_properties(rowkind_demo PROPERTIES UNITY_BUILD ON)
target_link_libraries(rowkind_demo PRIVATE rowkind_demo_orc rowkind::velox)

# All that takes time here happens in the libraries, so a quick build matters more.
target_compile_options(rowkind_demo_orc PRIVATE -O0 -g0)
target_compile_options(rowkind_demo PRIVATE -O0 -g0)

rowkind_prebuilt(pyarrow pyarrow)
add_custom_command(
  OUTPUT orders.orc
  COMMAND "${pyarrow}/bin/python" "${CMAKE_CURRENT_SOURCE_DIR}/write_orders.py" orders.orc
  DEPENDS write_orders.py)
add_custom_target(rowkind_demo_orders ALL DEPENDS orders.orc)
add_custom_target(rowkind_demo_run
  COMMAND rowkind_demo --totals orders.orc
  COMMAND sh "${CMAKE_CURRENT_SOURCE_DIR}/run_sql.sh" $<TARGET_FILE:rowkind_demo>
          $<TARGET_FILE:rowkind_job>
  USES_TERMINAL VERBATIM)
add_dependencies(rowkind_demo_run rowkind_demo_orders rowkind_job)
