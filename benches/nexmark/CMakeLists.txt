# Our side of Nexmark. benches/driver/nexmark.py builds the generator and Flink's side.
file(GLOB sources CONFIGURE_DEPENDS velox/*.cpp)
add_executable(rowkind_nexmark ${sources})
target_link_libraries(rowkind_nexmark PRIVATE rowkind::velox)
# Velox's headers are then parsed once.
set_target_properties(rowkind_nexmark PROPERTIES UNITY_BUILD ON)
