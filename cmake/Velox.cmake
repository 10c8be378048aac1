# Chooses the Velox that the adapter is compiled against. Sets ROWKIND_HAS_VELOX and, if that is
# true, defines rowkind::velox_host, which carries Velox's headers, flags and libraries.
include("${CMAKE_CURRENT_LIST_DIR}/Prebuilt.cmake")

if(NOT DEFINED ROWKIND_VELOX)
  set(ROWKIND_VELOX "" CACHE STRING "HOST, PREBUILT or OFF. Empty: HOST if a Velox is found")
  set_property(CACHE ROWKIND_VELOX PROPERTY STRINGS "" HOST PREBUILT OFF)
endif()

# The build that Velox's makers publish on PyPI.
function(rowkind_use_prebuilt_velox)
  rowkind_prebuilt(velox root)
  set(libraries "${root}/pyvelox/libvelox.so")
  foreach(name glog gflags double-conversion boost_context)
    file(GLOB library "${root}/pyvelox.libs/lib${name}-*")
    list(APPEND libraries "${library}")
  endforeach()
  find_package(Threads REQUIRED GLOBAL)

  add_library(rowkind::velox_host INTERFACE IMPORTED GLOBAL)
  target_include_directories(rowkind::velox_host
    INTERFACE "${root}/include" "${root}/include/velox/external/xxhash")
  # These change the layout of Velox's classes, so they hold in every build type.
  target_compile_definitions(rowkind::velox_host INTERFACE NDEBUG FMT_HEADER_ONLY)
  target_compile_options(rowkind::velox_host INTERFACE -mavx2 -mfma -mbmi2 -mf16c -mlzcnt)
  target_compile_features(rowkind::velox_host INTERFACE cxx_std_17)
  target_link_libraries(rowkind::velox_host INTERFACE ${libraries} Threads::Threads)
endfunction()

# The Velox of the enclosing build. It keeps its include paths and flags on directories rather than
# on its targets, so they are read from its folder `velox`, which inherits those of its root.
function(rowkind_use_enclosing_velox)
  set(folder "${velox_SOURCE_DIR}/velox")
  get_directory_property(includes DIRECTORY "${folder}" INCLUDE_DIRECTORIES)
  get_directory_property(definitions DIRECTORY "${folder}" COMPILE_DEFINITIONS)
  get_directory_property(options DIRECTORY "${folder}" COMPILE_OPTIONS)
  get_directory_property(flags DIRECTORY "${folder}" DEFINITION CMAKE_CXX_FLAGS)
  get_directory_property(standard DIRECTORY "${folder}" DEFINITION CMAKE_CXX_STANDARD)
  # The fork bigo-sg/velox writes `-D NAME`, which must not be taken for two flags.
  string(REGEX REPLACE "(^| )-D +" " -D" flags "${flags}")
  separate_arguments(flags NATIVE_COMMAND "${flags}")
  list(APPEND flags ${options})
  list(FILTER flags INCLUDE REGEX "^-(m|D|fsigned-char)|-fcoroutines")
  list(FILTER includes EXCLUDE REGEX "^$")
  foreach(directory IN LISTS includes)
    if(EXISTS "${directory}")
      list(APPEND existing "${directory}")
    endif()
  endforeach()

  add_library(rowkind::velox_host INTERFACE IMPORTED GLOBAL)
  target_include_directories(rowkind::velox_host INTERFACE "${velox_SOURCE_DIR}" ${existing})
  target_compile_definitions(rowkind::velox_host INTERFACE ${definitions})
  target_compile_options(rowkind::velox_host INTERFACE ${flags})
  if(standard)
    target_compile_features(rowkind::velox_host INTERFACE cxx_std_${standard})
  endif()
  target_link_libraries(rowkind::velox_host INTERFACE velox_exec $<TARGET_NAME_IF_EXISTS:velox_function_registry>)
endfunction()

# The enclosing build's Velox, or an installed one, if there is either.
function(rowkind_use_host_velox)
  if(TARGET velox_exec AND DEFINED velox_SOURCE_DIR)
    rowkind_use_enclosing_velox()
    return()
  endif()
  if(NOT TARGET Velox::velox)
    find_package(Velox CONFIG QUIET GLOBAL)
  endif()
  if(TARGET Velox::velox)
    add_library(rowkind::velox_host INTERFACE IMPORTED GLOBAL)
    target_link_libraries(rowkind::velox_host INTERFACE Velox::velox)
  endif()
endfunction()

if(TARGET rowkind::velox_host)
  # The enclosing build has described its Velox itself, or this file is read a second time.
elseif(ROWKIND_VELOX STREQUAL "PREBUILT")
  rowkind_use_prebuilt_velox()
elseif(ROWKIND_VELOX STREQUAL "HOST" OR ROWKIND_VELOX STREQUAL "")
  rowkind_use_host_velox()
elseif(NOT ROWKIND_VELOX STREQUAL "OFF")
  message(FATAL_ERROR "ROWKIND_VELOX is '${ROWKIND_VELOX}'. It must be HOST, PREBUILT or OFF.")
endif()

if(TARGET rowkind::velox_host AND NOT ROWKIND_VELOX STREQUAL "OFF")
  set(ROWKIND_HAS_VELOX TRUE)
elseif(ROWKIND_VELOX STREQUAL "HOST")
  message(FATAL_ERROR
    "ROWKIND_VELOX is HOST, but no Velox was found. Add Velox before rowkind, set Velox_DIR to an "
    "installed one, define the target rowkind::velox_host yourself, or choose PREBUILT.")
else()
  set(ROWKIND_HAS_VELOX FALSE)
endif()

# Defines rowkind::velox and rowkind::velox_stateful from the adapter's sources in `directory`.
function(rowkind_add_velox_adapter directory)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS "${directory}/*.cpp")
  add_library(rowkind_velox STATIC EXCLUDE_FROM_ALL ${sources})
  add_library(rowkind::velox ALIAS rowkind_velox)
  # It takes only the library's headers, so it need not wait until cargo has built the crate.
  target_include_directories(
    rowkind_velox PRIVATE "${directory}" $<TARGET_PROPERTY:rowkind::rowkind,INTERFACE_INCLUDE_DIRECTORIES>)
  target_compile_features(rowkind_velox PRIVATE cxx_std_17)
  target_link_libraries(rowkind_velox INTERFACE rowkind::rowkind PUBLIC rowkind::velox_host)
  if(ROWKIND_SANITIZE)
    # Velox's inline code reads bitmaps a word at a time, from any byte.
    target_compile_options(rowkind_velox PUBLIC -fno-sanitize=alignment)
  endif()
  set_target_properties(rowkind_velox PROPERTIES POSITION_INDEPENDENT_CODE ON)

  # The adapter, under the include paths of the fork bigo-sg/velox.
  add_library(rowkind_velox_stateful INTERFACE)
  add_library(rowkind::velox_stateful ALIAS rowkind_velox_stateful)
  target_include_directories(rowkind_velox_stateful INTERFACE "${directory}/forwarding")
  target_link_libraries(rowkind_velox_stateful INTERFACE rowkind_velox)

  # Most of a file's build time goes into Velox's headers, so the files are compiled as two.
  if(NOT DEFINED CMAKE_UNITY_BUILD)
    list(LENGTH sources count)
    math(EXPR half "(${count} + 1) / 2")
    set_target_properties(rowkind_velox PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE ${half})
  endif()
endfunction()
