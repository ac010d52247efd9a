cmake_minimum_required(VERSION 3.18)
file(STRINGS include/clfuse/common.h version REGEX "^#define CLF_VERSION ")
string(REGEX MATCH "[0-9.]+" version "${version}")
project(clfuse VERSION ${version} LANGUAGES C
        DESCRIPTION "Fused neural-network kernels for any OpenCL device")

string(COMPARE EQUAL "${PROJECT_SOURCE_DIR}" "${CMAKE_SOURCE_DIR}" top_level)
option(CLFUSE_TESTS "Build the tests and examples" ${top_level})
option(CLFUSE_BENCH "Build opencl-bench" ${top_level})
option(CLFUSE_INSTALL "Make the install and package targets" ${top_level})
option(CLFUSE_CLBLAST "Let tuning choose CLBlast, and opencl-bench time it, if it is found" ON)
option(CLFUSE_WERROR "Treat warnings as errors" OFF)
option(CLFUSE_FUZZ "Build the libFuzzer targets, with clang" OFF)
set(CLFUSE_GGML_SOURCE "" CACHE PATH "A host's ggml folder, for which to build libggml-clfuse.so")
set(CLFUSE_SANITIZE "" CACHE STRING "Sanitizers, such as address,undefined or thread")

if(top_level)
  set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
  if(NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
    set(CMAKE_BUILD_TYPE Release CACHE STRING "The kind of build" FORCE)
  endif()
endif()

include(GNUInstallDirs)
include(cmake/compiler.cmake)
include(cmake/dependencies.cmake)

file(GLOB_RECURSE templates CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/templates/*.cl)
# The list is a dependency too, so that removing a template removes its copy.
file(CONFIGURE OUTPUT templates.txt CONTENT "${templates}")
add_custom_command(
  OUTPUT embedded_templates.c
  COMMAND ${CMAKE_COMMAND} -DFOLDER=${PROJECT_SOURCE_DIR}/templates -DOUTPUT=embedded_templates.c
          -P ${PROJECT_SOURCE_DIR}/cmake/embed_templates.cmake
  DEPENDS ${templates} ${PROJECT_BINARY_DIR}/templates.txt cmake/embed_templates.cmake
  VERBATIM)
file(GLOB_RECURSE sources CONFIGURE_DEPENDS src/*.c)
list(APPEND sources ${PROJECT_BINARY_DIR}/embedded_templates.c)
if(CLFUSE_CLBLAST AND CLBLAST_LIBRARY)
  set_property(SOURCE src/backend/clblast/clblast.c PROPERTY COMPILE_DEFINITIONS
               CLF_CLBLAST_FILE="${clblast_file}")
endif()

function(clfuse_objects name)
  add_library(${name} OBJECT ${sources})
  target_include_directories(${name} PRIVATE include src ${CJSON_INCLUDE_DIR} ${XXHASH_INCLUDE_DIR})
  target_link_libraries(${name} PRIVATE OpenCL::OpenCL)
  set_target_properties(${name} PROPERTIES POSITION_INDEPENDENT_CODE ON C_VISIBILITY_PRESET hidden)
endfunction()

function(clfuse_library name kind objects)
  add_library(${name} ${kind} $<TARGET_OBJECTS:${objects}>)
  add_library(clfuse::${name} ALIAS ${name})
  target_include_directories(${name} PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>
                                            $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
  target_link_libraries(${name} PUBLIC OpenCL::OpenCL PRIVATE ${system_libraries}
                        $<BUILD_INTERFACE:${CJSON_LIBRARY}> $<INSTALL_INTERFACE:cjson>)
  if(ANDROID)
    # A vendor's libOpenCL.so needs libraries that exist only on the phone.
    target_link_options(${name} PUBLIC LINKER:--allow-shlib-undefined)
  endif()
endfunction()

clfuse_objects(clfuse_objects)
clfuse_library(clfuse_static STATIC clfuse_objects)
if(WIN32)
  # Objects that export from a DLL would export from any program that they were linked into.
  clfuse_objects(clfuse_dll_objects)
  target_compile_definitions(clfuse_dll_objects PRIVATE CLF_BUILDING_SHARED)
  add_dependencies(clfuse_dll_objects clfuse_objects)
  clfuse_library(clfuse SHARED clfuse_dll_objects)
else()
  clfuse_library(clfuse SHARED clfuse_objects)
endif()
if(SKBUILD)
  # A wheel holds no links, so its library has one name.
  install(TARGETS clfuse LIBRARY DESTINATION clfuse RUNTIME DESTINATION clfuse)
else()
  set_target_properties(clfuse PROPERTIES VERSION ${PROJECT_VERSION}
                                          SOVERSION ${PROJECT_VERSION_MAJOR})
endif()
if(NOT MSVC)
  set_target_properties(clfuse_static PROPERTIES OUTPUT_NAME clfuse)
endif()

file(GLOB bench_sources CONFIGURE_DEPENDS tools/opencl-bench/*.c)
if(CLFUSE_BENCH AND bench_sources)
  # Beside the public API the tool uses src/base, where the operating-system calls are.
  add_executable(opencl-bench ${bench_sources})
  target_include_directories(opencl-bench PRIVATE src ${CJSON_INCLUDE_DIR})
  target_link_libraries(opencl-bench PRIVATE clfuse_static)
  if(CLFUSE_CLBLAST AND CLBLAST_LIBRARY AND CLBLAST_INCLUDE_DIR)
    target_compile_definitions(opencl-bench PRIVATE CLF_HAVE_CLBLAST)
    target_include_directories(opencl-bench SYSTEM PRIVATE ${CLBLAST_INCLUDE_DIR})
    target_link_libraries(opencl-bench PRIVATE ${CLBLAST_LIBRARY})
  endif()
endif()

if(CLFUSE_BENCH)
  add_executable(clfuse-generate docs/examples/llama/generate.c)
  target_link_libraries(clfuse-generate PRIVATE clfuse_static)
endif()

file(GLOB overhead CONFIGURE_DEPENDS tools/overhead/*.c)
if(CLFUSE_BENCH AND overhead AND can_wrap)
  add_executable(clfuse-overhead ${overhead})
  target_link_libraries(clfuse-overhead PRIVATE clfuse_static)
  target_link_options(clfuse-overhead PRIVATE LINKER:--wrap=clEnqueueNDRangeKernel)
endif()

if(CLFUSE_GGML_SOURCE)
  add_subdirectory(integrations/ggml)
endif()

if(CLFUSE_INSTALL)
  include(cmake/install.cmake)
endif()
if(CLFUSE_TESTS)
  cmake_host_system_information(RESULT cores QUERY NUMBER_OF_LOGICAL_CORES)
  set(CMAKE_CTEST_ARGUMENTS --parallel ${cores} --output-on-failure)
  enable_testing()
  add_subdirectory(tests)
endif()
