# The plug-in's JNI library, with all that it needs, in the folder `native`. `run` builds the jar.

# jni.h lies in the JDK of the compiler on the path, wherever that is installed.
find_program(ROWKIND_JAVAC javac HINTS "$ENV{JAVA_HOME}/bin")
if(ROWKIND_JAVAC)
  file(REAL_PATH "${ROWKIND_JAVAC}" javac)
  get_filename_component(JAVA_HOME "${javac}/../.." ABSOLUTE)
endif()
find_package(JNI QUIET OPTIONAL_COMPONENTS JVM)
if(NOT JNI_FOUND)
  message(NOTICE "Skipping flink: no JDK")
  return()
endif()

file(GLOB sources CONFIGURE_DEPENDS src/main/cpp/*.cpp)
add_library(rowkind_flink MODULE EXCLUDE_FROM_ALL ${sources})
target_include_directories(rowkind_flink PRIVATE "${PROJECT_SOURCE_DIR}/cpp/velox")
target_link_libraries(rowkind_flink PRIVATE rowkind::velox JNI::JNI)
# A missing symbol shows when linking, and not in a running task manager.
target_link_options(rowkind_flink PRIVATE LINKER:--no-undefined)

# The jar's libraries are unpacked as the prebuilt Velox has them, since it finds its own that way.
rowkind_prebuilt(velox velox_root)
set(native "${CMAKE_CURRENT_BINARY_DIR}/native")
set_target_properties(
  rowkind_flink
  PROPERTIES UNITY_BUILD ON
             UNITY_BUILD_BATCH_SIZE 0
             LIBRARY_OUTPUT_DIRECTORY "${native}"
             BUILD_WITH_INSTALL_RPATH ON
             INSTALL_RPATH "$ORIGIN;$ORIGIN/pyvelox;$ORIGIN/pyvelox.libs")

file(GLOB libraries RELATIVE "${velox_root}" "${velox_root}/pyvelox*/*.so*")
foreach(folder pyvelox pyvelox.libs)
  file(MAKE_DIRECTORY "${native}/${folder}")
endforeach()
foreach(library IN LISTS libraries)
  file(CREATE_LINK "${velox_root}/${library}" "${native}/${library}" COPY_ON_ERROR)
endforeach()

if(ROWKIND_LINKAGE STREQUAL "shared")
  list(APPEND libraries "$<TARGET_SONAME_FILE_NAME:rowkind_shared>")
  add_custom_command(
    TARGET rowkind_flink POST_BUILD
    COMMAND "${CMAKE_COMMAND}" -E copy "$<TARGET_FILE:rowkind_shared>"
            "${native}/$<TARGET_SONAME_FILE_NAME:rowkind_shared>")
endif()
list(JOIN libraries "\n" lines)
file(GENERATE OUTPUT "${native}/libraries.txt" CONTENT "${lines}\n$<TARGET_FILE_NAME:rowkind_flink>\n")
