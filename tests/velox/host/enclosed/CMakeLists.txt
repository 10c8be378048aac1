# Describes the prebuilt Velox as Velox's own build describes its sources: with flags and include
# paths on directories, and dependencies whose targets are not seen outside.
project(velox CXX)

include(../../../../cmake/Prebuilt.cmake)
rowkind_prebuilt(velox root)

set(CMAKE_CXX_STANDARD 20)
string(APPEND CMAKE_CXX_FLAGS " -mavx2 -mfma -mbmi2 -mf16c -mlzcnt -D NDEBUG -Wall -Wextra -Werror")
if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
  add_compile_options($<$<COMPILE_LANGUAGE:CXX>:-fcoroutines>)
endif()
add_definitions(-DFMT_HEADER_ONLY)
include_directories("${root}/include")
include_directories(SYSTEM "${root}/include/velox" "${root}/include/velox/external" absent)

find_package(Threads REQUIRED)
set(dependencies Threads::Threads)
foreach(name glog gflags double-conversion boost_context)
  file(GLOB library "${root}/pyvelox.libs/lib${name}-*")
  add_library(${name}::${name} SHARED IMPORTED)
  set_target_properties(${name}::${name} PROPERTIES IMPORTED_LOCATION "${library}")
  list(APPEND dependencies ${name}::${name})
endforeach()

add_subdirectory(velox)
