# Parses Velox's headers once for the adapter and all programs on it. That is two thirds of the time
# of a small file. It serves only a quick build, in which all of them have the same flags.

if(ROWKIND_QUICK AND ROWKIND_HAS_VELOX)
  target_precompile_headers(
    rowkind_velox PRIVATE <folly/json.h> <velox/exec/Task.h> <velox/expression/Expr.h>
                          <velox/vector/FlatVector.h>)
endif()

# Gives those headers to the targets of `folder` that link the adapter.
function(rowkind_reuse_precompiled_velox folder)
  get_directory_property(targets DIRECTORY ${folder} BUILDSYSTEM_TARGETS)
  foreach(target IN LISTS targets)
    get_target_property(libraries ${target} LINK_LIBRARIES)
    if(ROWKIND_QUICK AND libraries MATCHES "rowkind::velox")
      target_precompile_headers(${target} REUSE_FROM rowkind_velox)
      # As the adapter has it, or the compiler would not take them.
      target_compile_options(${target} PRIVATE -fPIC)
    endif()
  endforeach()
endfunction()
