cmake_minimum_required(VERSION 3.18)
project(clfuse VERSION 0.1.0 LANGUAGES C)

set(CMAKE_C_STANDARD 11)
set(CMAKE_C_STANDARD_REQUIRED ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release)
endif()
add_compile_options(-Wall -Wextra -Wpedantic -Wshadow -Wstrict-prototypes -Wmissing-prototypes)

find_package(OpenCL REQUIRED)
find_package(Threads REQUIRED)
find_library(CJSON_LIBRARY cjson REQUIRED)

file(GLOB_RECURSE templates CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/templates/*.cl)
add_custom_command(
  OUTPUT embedded_templates.c
  COMMAND ${CMAKE_COMMAND} -DFOLDER=${PROJECT_SOURCE_DIR}/templates -DOUTPUT=embedded_templates.c
          -P ${PROJECT_SOURCE_DIR}/tools/cmake/embed_templates.cmake
  DEPENDS ${templates} tools/cmake/embed_templates.cmake)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS src/*.c)
add_library(clfuse_static STATIC ${sources} embedded_templates.c)
target_include_directories(clfuse_static PUBLIC include PRIVATE src)
target_link_libraries(clfuse_static PUBLIC OpenCL::OpenCL PRIVATE ${CJSON_LIBRARY} Threads::Threads m)

enable_testing()
add_subdirectory(tests)
