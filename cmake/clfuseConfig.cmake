# Gives clfuse::clfuse, the shared library, and clfuse::clfuse_static.
include(CMakeFindDependencyMacro)
find_dependency(OpenCL)
include("${CMAKE_CURRENT_LIST_DIR}/clfuseTargets.cmake")
