# Adds each folder of tests/, examples/ and benches/ that has a CMakeLists.txt, and flink/.
# Benchmarks are built only on request.

include("${CMAKE_CURRENT_LIST_DIR}/PrecompiledVelox.cmake")

set(need_velox "^examples/|/velox$|/nexmark$")

file(GLOB lists CONFIGURE_DEPENDS RELATIVE "${PROJECT_SOURCE_DIR}"
     tests/*/CMakeLists.txt examples/*/CMakeLists.txt benches/*/CMakeLists.txt)
foreach(list IN LISTS lists)
  cmake_path(GET list PARENT_PATH folder)
  if(folder MATCHES "${need_velox}" AND NOT ROWKIND_HAS_VELOX)
    message(STATUS "Skipping ${folder}: no Velox")
  elseif(folder MATCHES "^benches/")
    add_subdirectory(${folder} EXCLUDE_FROM_ALL)
  else()
    add_subdirectory(${folder})
    rowkind_reuse_precompiled_velox(${folder})
  endif()
endforeach()

# The plug-in's jar carries the prebuilt Velox.
if(ROWKIND_VELOX STREQUAL "PREBUILT")
  add_subdirectory(flink)
endif()
