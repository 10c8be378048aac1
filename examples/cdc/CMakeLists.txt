# What the Kafka and Pulsar examples share. They are built on request, where their client is found.
set(ROWKIND_CLIENTS_PREFIX "" CACHE PATH "Where else to look for librdkafka and libpulsar")

add_library(rowkind_cdc_pipeline STATIC EXCLUDE_FROM_ALL pipeline.cpp)
target_include_directories(rowkind_cdc_pipeline PUBLIC .)
target_link_libraries(rowkind_cdc_pipeline PRIVATE rowkind::velox)

# Adds `target`, from main.cpp, if the client's header and library are found.
function(rowkind_add_cdc_example target header library)
  find_path(${library}_INCLUDE_DIR ${header} HINTS "${ROWKIND_CLIENTS_PREFIX}/include" NO_CACHE)
  find_library(${library}_LIBRARY ${library} HINTS "${ROWKIND_CLIENTS_PREFIX}/lib" NO_CACHE)
  if(NOT ${library}_INCLUDE_DIR OR NOT ${library}_LIBRARY)
    message(STATUS "Skipping ${target}: no lib${library}")
    return()
  endif()
  add_executable(${target} EXCLUDE_FROM_ALL main.cpp)
  target_include_directories(${target} SYSTEM PRIVATE "${${library}_INCLUDE_DIR}")
  target_link_libraries(${target} PRIVATE rowkind_cdc_pipeline "${${library}_LIBRARY}")
  # A client from conda-forge may need the newer libstdc++ that lies beside it.
  target_link_options(${target} PRIVATE LINKER:--allow-shlib-undefined)
endfunction()
