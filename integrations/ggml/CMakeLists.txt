# The ggml back end, for the host whose `ggml` folder is CLFUSE_GGML_SOURCE.
get_filename_component(ggml "${CLFUSE_GGML_SOURCE}" ABSOLUTE BASE_DIR ${PROJECT_SOURCE_DIR})
if(NOT EXISTS ${ggml}/src/ggml-backend-impl.h)
  message(FATAL_ERROR "CLFUSE_GGML_SOURCE must be a host's ggml folder, but ${ggml} has no src/ggml-backend-impl.h")
endif()
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${ggml}/src/ggml.c)

file(GLOB_RECURSE ggml_sources CONFIGURE_DEPENDS *.c)
add_library(ggml_objects OBJECT ${ggml_sources})
target_include_directories(ggml_objects PUBLIC . ${CMAKE_CURRENT_BINARY_DIR})
target_include_directories(ggml_objects SYSTEM PUBLIC ${ggml}/include ${ggml}/src)
target_link_libraries(ggml_objects PUBLIC clfuse_static ${system_libraries})
set_target_properties(ggml_objects PROPERTIES POSITION_INDEPENDENT_CODE ON C_VISIBILITY_PRESET hidden)
if(GGML_MAX_NAME)
  target_compile_definitions(ggml_objects PUBLIC GGML_MAX_NAME=${GGML_MAX_NAME})
endif()

# ggml's own functions are the host's, and are found when it loads this. It is never unloaded, since
# a driver's threads outlive it.
add_library(ggml-clfuse MODULE)
target_link_libraries(ggml-clfuse PRIVATE ggml_objects)
target_link_options(ggml-clfuse PRIVATE LINKER:--exclude-libs,ALL LINKER:-z,nodelete)
set_target_properties(ggml-clfuse PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})

# host.h has what differs between hosts.
file(READ ${ggml}/src/ggml.c text)
string(REGEX MATCH "GGML_OP_NAME\\[GGML_OP_COUNT\\] = {[^}]*" text "${text}")
string(REGEX MATCHALL "\"[A-Z0-9_]+\"" op_names "${text}")
string(JOIN ", " op_names ${op_names})
file(STRINGS ${ggml}/src/ggml-impl.h HOST_HAS_GRAPH_UID REGEX "uint64_t uid;")
file(STRINGS ${ggml}/include/ggml-backend.h HOST_ASKS_OF_MMAP REGEX "bool mmap_support;")
file(CONFIGURE OUTPUT host.h CONTENT [[
#define HOST_OP_NAMES ${op_names}
#cmakedefine HOST_HAS_GRAPH_UID
#cmakedefine HOST_ASKS_OF_MMAP
]])

if(CLFUSE_INSTALL)
  install(TARGETS ggml-clfuse LIBRARY DESTINATION ${CMAKE_INSTALL_LIBDIR})
endif()
