find_library(CMOCKA_LIBRARY cmocka REQUIRED)

file(GLOB support CONFIGURE_DEPENDS support/*.c)
add_library(test_support STATIC ${support})
target_include_directories(test_support PUBLIC . ../src)
target_link_libraries(test_support PUBLIC clfuse_static ${CMOCKA_LIBRARY} Threads::Threads m)

# Tests run from the root of the repository, and name their data by paths from there.
file(GLOB programs CONFIGURE_DEPENDS test_*.c)
foreach(file ${programs})
  get_filename_component(name ${file} NAME_WE)
  add_executable(${name} ${file})
  target_link_libraries(${name} test_support)
  add_test(NAME ${name} COMMAND ${name} WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
endforeach()
