find_library(CMOCKA_LIBRARY cmocka REQUIRED)
if(EXISTS ${PROJECT_SOURCE_DIR}/.venv/bin/python)
  set(Python3_EXECUTABLE ${PROJECT_SOURCE_DIR}/.venv/bin/python CACHE FILEPATH "Runs Python tests")
endif()
find_package(Python3 COMPONENTS Interpreter)
set(torch_python ${PROJECT_SOURCE_DIR}/build-torch/bin/python) # `.ci/run setup` makes it.

option(CLFUSE_TESTS_MUST_RUN "Fail a test program that is skipped, unless it needs a GPU" OFF)
set(need_a_gpu test_tensor_cores test_other_gpus)
if(CLFUSE_TESTS_MUST_RUN AND NOT Python3_FOUND)
  message(FATAL_ERROR "The Python tests must run, but there is no Python")
endif()

set(CLFUSE_TEST_TIMEOUT 1500 CACHE STRING "Seconds that one test may take")
set(CLFUSE_TEST_CACHE ${PROJECT_BINARY_DIR}/cache CACHE PATH "Where tests keep compiled kernels")
# The library and the drivers all keep their caches under XDG_CACHE_HOME. Left to itself, PoCL
# compiles each kernel again for each work-group size.
set(environment XDG_CACHE_HOME=${CLFUSE_TEST_CACHE} CLFUSE_CACHE_DIR= CLFUSE_RECORD=
                POCL_WORK_GROUP_SPECIALIZATION=0 CLFUSE_BUILD_DIR=${PROJECT_BINARY_DIR}
                CLFUSE_LIBRARY=$<TARGET_FILE:clfuse>)
if(TARGET opencl-bench)
  list(APPEND environment OPENCL_BENCH=$<TARGET_FILE:opencl-bench>)
endif()
if(CLFUSE_SANITIZE)
  # LLVM replaces the signal stack of a thread that compiles, and ASan would then unmap the wrong one.
  # Up to GCC 13, the leak check may misread a driver's thread-local block, and crash.
  list(APPEND environment CLFUSE_SANITIZE=${CLFUSE_SANITIZE}
       ASAN_OPTIONS=use_sigaltstack=0:intercept_tls_get_addr=0
       LSAN_OPTIONS=suppressions=${CMAKE_CURRENT_SOURCE_DIR}/drivers.supp:print_suppressions=0)
endif()

# Tests run from the root of the repository, and name their data by paths from there.
function(clfuse_test name)
  add_test(NAME ${name} COMMAND ${ARGN} WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
  set_tests_properties(${name} PROPERTIES ENVIRONMENT "${environment}"
                                          TIMEOUT ${CLFUSE_TEST_TIMEOUT})
  if(NOT CLFUSE_TESTS_MUST_RUN OR name IN_LIST need_a_gpu)
    set_tests_properties(${name} PROPERTIES SKIP_RETURN_CODE 77)
  endif()
endfunction()

function(clfuse_test_program name source library)
  add_executable(${name} ${source})
  target_link_libraries(${name} PRIVATE ${library} ${system_libraries})
  clfuse_test(${name} ${name})
endfunction()

file(GLOB support CONFIGURE_DEPENDS support/*.c)
add_library(test_support STATIC ${support})
target_include_directories(test_support PUBLIC . ../src ${CJSON_INCLUDE_DIR})
target_link_libraries(test_support PUBLIC clfuse_static ${CMOCKA_LIBRARY})

file(GLOB files CONFIGURE_DEPENDS test_*.c test_*.sh test_*.py)
if(NOT can_wrap)
  list(FILTER files EXCLUDE REGEX "/test_(faults|addresses|drivers|other_gpus)\\.c$")
endif()
if(CLFUSE_SANITIZE)
  # Programs that are built outside this project, such as Python, cannot link a sanitized library.
  list(FILTER files EXCLUDE REGEX "/test_(package\\.sh|python_[a-z]+\\.py)$")
endif()
foreach(file ${files})
  get_filename_component(name ${file} NAME_WE)
  if(file MATCHES "\\.c$")
    clfuse_test_program(${name} ${file} test_support)
    include(${CMAKE_CURRENT_SOURCE_DIR}/${name}.cmake OPTIONAL)
  elseif(file MATCHES "\\.sh$")
    clfuse_test(${name}.sh bash ${file})
  elseif(Python3_FOUND)
    set(python ${Python3_EXECUTABLE})
    if(name MATCHES "^test_torch" AND EXISTS ${torch_python})
      set(python ${torch_python})
    endif()
    clfuse_test(${name}.py ${python} ${CMAKE_CURRENT_SOURCE_DIR}/support/run_unittest.py ${file})
  endif()
endforeach()

set(CLFUSE_GGML_HOST "" CACHE PATH "The folder of that host's libggml-base.so, to test the back end")
if(TARGET ggml_objects)
  add_executable(test_ggml_graphs ggml/test_ggml_graphs.c)
  target_link_libraries(test_ggml_graphs PRIVATE ggml_objects test_support)
  if(CLFUSE_GGML_HOST)
    target_link_libraries(test_ggml_graphs PRIVATE ${CLFUSE_GGML_HOST}/libggml-base.so
                                                   ${CLFUSE_GGML_HOST}/libggml-cpu.so)
    clfuse_test(test_ggml_graphs test_ggml_graphs)
  else()
    set_target_properties(test_ggml_graphs PROPERTIES EXCLUDE_FROM_ALL ON) # It can still be linted.
  endif()
endif()

# For test_skipping.py.
add_executable(skip_probe skipping/probe.c)
target_link_libraries(skip_probe PRIVATE test_support)

# For nvidia/assemble.py.
add_executable(write_sources nvidia/write_sources.c)
target_link_libraries(write_sources PRIVATE test_support)

# Examples link the shared library, as users' programs do.
set(patterns ${PROJECT_SOURCE_DIR}/docs/examples/*.c)
include(CheckLanguage)
check_language(CXX)
if(CMAKE_CXX_COMPILER)
  enable_language(CXX)
  list(APPEND patterns ${PROJECT_SOURCE_DIR}/docs/examples/*.cpp)
endif()
file(GLOB files CONFIGURE_DEPENDS ${patterns})
foreach(file ${files})
  get_filename_component(name ${file} NAME_WE)
  clfuse_test_program(example_${name} ${file} clfuse)
endforeach()

file(GLOB readme CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/README.md)
if(readme)
  set(script ${PROJECT_SOURCE_DIR}/cmake/extract_example.cmake)
  add_custom_command(OUTPUT readme.c DEPENDS ${readme} ${script} VERBATIM
                     COMMAND ${CMAKE_COMMAND} -DINPUT=${readme} -DOUTPUT=readme.c -P ${script})
  clfuse_test_program(example_readme readme.c clfuse)
endif()

if(CLFUSE_FUZZ)
  file(GLOB files CONFIGURE_DEPENDS fuzz/*.c)
  foreach(file ${files})
    get_filename_component(name ${file} NAME_WE)
    string(REGEX REPLACE "^fuzz_" "" name ${name})
    add_executable(fuzz_${name} ${file})
    target_include_directories(fuzz_${name} PRIVATE . ../src)
    target_link_libraries(fuzz_${name} PRIVATE clfuse_static)
    target_link_options(fuzz_${name} PRIVATE -fsanitize=fuzzer)
    list(APPEND fuzzers fuzz_${name})
  endforeach()
  add_custom_target(fuzzers DEPENDS ${fuzzers})
endif()
