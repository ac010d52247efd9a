# On macOS this finds the system's framework.
find_package(OpenCL)
if(NOT OpenCL_FOUND AND ANDROID)
  message(FATAL_ERROR "The NDK has no OpenCL. Set OpenCL_INCLUDE_DIR to Khronos's headers, and "
                      "OpenCL_LIBRARY to a copy of the phone's /vendor/lib64/libOpenCL.so.")
endif()
find_path(CJSON_INCLUDE_DIR cjson/cJSON.h)
find_library(CJSON_LIBRARY cjson)
find_path(XXHASH_INCLUDE_DIR xxhash.h)
if(NOT (OpenCL_FOUND AND CJSON_INCLUDE_DIR AND CJSON_LIBRARY AND XXHASH_INCLUDE_DIR))
  message(FATAL_ERROR "clfuse needs OpenCL, cJSON and xxHash. On Debian and Ubuntu they are "
                      "ocl-icd-opencl-dev, libcjson-dev and libxxhash-dev.")
endif()

if(CLFUSE_CLBLAST)
  find_path(CLBLAST_INCLUDE_DIR clblast_c.h)
  find_library(CLBLAST_LIBRARY clblast)
endif()
# The library opens CLBlast at run time, by this name.
if(WIN32)
  set(clblast_file clblast.dll)
elseif(APPLE)
  set(clblast_file libclblast.1.dylib)
elseif(ANDROID)
  set(clblast_file libclblast.so)
else()
  set(clblast_file libclblast.so.1)
endif()

# Plain names, which the installed CMake package and pkg-config file can repeat.
set(system_libraries "")
if(NOT WIN32)
  set(system_libraries m ${CMAKE_DL_LIBS})
  if(NOT ANDROID)
    list(APPEND system_libraries pthread)
  endif()
endif()
