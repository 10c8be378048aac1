# Links the crate and the C++ API into rowkind::shared and rowkind::static.
# Both export the public API and nothing else, so that they can stand beside
# any other Rust or cxx code in one program.

# rk_*, and the functions, type information and vtables of namespace rowkind.
set(exported_symbols "rk_*" "_ZN7rowkind*" "_ZNK7rowkind*" "_ZT[ISV]N7rowkind*")
# What Rust's standard library needs.
set(system_libraries pthread dl m)

# Raise it when a compiled C or C++ program would break, and not with each release.
set(soname_version 2)

file(GLOB api_sources CONFIGURE_DEPENDS "${PROJECT_SOURCE_DIR}/cpp/*.cpp")
add_library(rowkind_objects OBJECT ${api_sources} ${bridge_sources})
add_dependencies(rowkind_objects rowkind_crate)
target_compile_features(rowkind_objects PRIVATE cxx_std_17)
target_include_directories(rowkind_objects PRIVATE "${PROJECT_SOURCE_DIR}/include" "${PROJECT_SOURCE_DIR}/cpp")
target_include_directories(rowkind_objects SYSTEM PRIVATE "${bridge_dir}")
# Symbols can be hidden only in machine code, so these objects opt out of the
# enclosing build's link-time optimisation. GCC's "unique" symbols cannot be
# hidden at all.
target_compile_options(
  rowkind_objects PRIVATE -fno-lto $<$<CXX_COMPILER_ID:GNU>:-fno-gnu-unique> -ffunction-sections
                          -fno-semantic-interposition)
set_target_properties(
  rowkind_objects
  PROPERTIES POSITION_INDEPENDENT_CODE ON
             INTERPROCEDURAL_OPTIMIZATION OFF
             CXX_VISIBILITY_PRESET default
             VISIBILITY_INLINES_HIDDEN ON
             UNITY_BUILD ON
             UNITY_BUILD_MODE GROUP)
# The API's files are short beside their headers, so they are compiled as one. The bridges' repeat
# each other's definitions, and stay apart.
set_source_files_properties(${api_sources} PROPERTIES UNITY_GROUP api)

set(version_script "${PROJECT_BINARY_DIR}/rowkind.map")
file(CONFIGURE OUTPUT "${version_script}" CONTENT "{ global: ${exported_symbols}; local: *; };\n")

add_library(rowkind_shared SHARED $<TARGET_OBJECTS:rowkind_objects>)
add_dependencies(rowkind_shared rowkind_crate)
# Nothing in the library calls the rk_* functions, so the whole archive goes in
# and the linker then drops what the exports do not reach.
target_link_libraries(rowkind_shared PRIVATE "$<LINK_LIBRARY:WHOLE_ARCHIVE,${crate_archive}>" ${system_libraries})
# Clang's linker plug-in would try to read the bitcode in Rust's standard library.
target_link_options(rowkind_shared PRIVATE -fno-lto "LINKER:--version-script=${version_script}" LINKER:--gc-sections)
set_target_properties(
  rowkind_shared
  PROPERTIES SOVERSION ${soname_version}
             INTERPROCEDURAL_OPTIMIZATION OFF
             LINK_DEPENDS "${version_script}")

# An archive has no version script. Its equivalent is one object, linked in
# advance, in which every other symbol is local. Section groups are dissolved
# first, or the final link could discard code that a local symbol points into;
# the bitcode in Rust's standard library would confuse linker plug-ins.
find_program(ROWKIND_LD NAMES ld.bfd ld DOC "GNU ld, for the static library" REQUIRED)
find_program(ROWKIND_OBJCOPY NAMES objcopy llvm-objcopy DOC "objcopy, for the static library" REQUIRED)
set(sealed_object "${PROJECT_BINARY_DIR}/rowkind.o")
list(TRANSFORM exported_symbols PREPEND --keep-global-symbol= OUTPUT_VARIABLE keep_exports)
add_custom_command(
  OUTPUT "${sealed_object}"
  COMMAND "${ROWKIND_LD}" -r --force-group-allocation -o "${sealed_object}"
          $<TARGET_OBJECTS:rowkind_objects> --whole-archive "${crate_archive}"
  COMMAND "${ROWKIND_OBJCOPY}" --wildcard ${keep_exports} --localize-hidden
          --remove-section=.llvmbc --remove-section=.llvmcmd --remove-section=.llvm_addrsig
          "${sealed_object}"
  DEPENDS rowkind_objects $<TARGET_OBJECTS:rowkind_objects> "${crate_archive}"
  COMMENT "Hiding the internal symbols of librowkind.a"
  COMMAND_EXPAND_LISTS VERBATIM)
add_library(rowkind_static STATIC "${sealed_object}")

# A C program that links the archive needs the C++ runtime too.
set(cxx_runtime ${CMAKE_CXX_IMPLICIT_LINK_LIBRARIES})
list(FILTER cxx_runtime INCLUDE REGEX "c\\+\\+")
target_link_libraries(rowkind_static INTERFACE ${cxx_runtime} ${system_libraries})

foreach(linkage shared static)
  add_library(rowkind::${linkage} ALIAS rowkind_${linkage})
  set_target_properties(
    rowkind_${linkage}
    PROPERTIES OUTPUT_NAME rowkind
               EXPORT_NAME ${linkage}
               LINKER_LANGUAGE CXX)
  target_compile_features(rowkind_${linkage} INTERFACE cxx_std_17)
  target_include_directories(
    rowkind_${linkage}
    INTERFACE "$<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>"
              "$<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>")
endforeach()
add_library(rowkind::rowkind ALIAS rowkind_${ROWKIND_LINKAGE})
