# What `cmake --install` and CPack deliver. The installed tree may be moved.
include(CMakePackageConfigHelpers)
set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/clfuse)

install(TARGETS clfuse clfuse_static EXPORT clfuseTargets)
install(DIRECTORY include/clfuse TYPE INCLUDE)
install(EXPORT clfuseTargets NAMESPACE clfuse:: DESTINATION ${package_dir})
write_basic_package_version_file(clfuseConfigVersion.cmake COMPATIBILITY SameMajorVersion)
install(FILES cmake/clfuseConfig.cmake ${PROJECT_BINARY_DIR}/clfuseConfigVersion.cmake
        DESTINATION ${package_dir})

file(RELATIVE_PATH lib_to_include ${CMAKE_INSTALL_FULL_LIBDIR} ${CMAKE_INSTALL_FULL_INCLUDEDIR})
set(opencl_flags -lOpenCL)
if(APPLE)
  set(opencl_flags "-framework OpenCL")
endif()
string(JOIN " -l" private_flags -lcjson ${system_libraries})
configure_file(cmake/clfuse.pc.in clfuse.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/clfuse.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)

if(TARGET opencl-bench)
  install(TARGETS opencl-bench)
  install(FILES tools/opencl-bench/opencl-bench.1 DESTINATION ${CMAKE_INSTALL_MANDIR}/man1)
  if(top_level AND NOT CMAKE_CROSSCOMPILING)
    # Rewrites that page, and the reference in docs/opencl-bench.md, in the source tree.
    add_custom_target(manual COMMAND ${CMAKE_COMMAND} -DPROGRAM=$<TARGET_FILE:opencl-bench>
                                     -DROOT=${PROJECT_SOURCE_DIR}
                                     -P ${PROJECT_SOURCE_DIR}/cmake/write_manual.cmake VERBATIM)
    add_dependencies(manual opencl-bench)
  endif()
endif()

if(top_level)
  set(CPACK_GENERATOR DEB)
  set(CPACK_PACKAGE_CONTACT "The clfuse maintainers")
  set(CPACK_PACKAGE_DESCRIPTION "The shared and static libraries, their headers, and opencl-bench.")
  set(CPACK_STRIP_FILES ON)
  set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
  set(CPACK_DEBIAN_PACKAGE_SECTION libdevel)
  set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
  set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS ON)
  set(CPACK_DEBIAN_PACKAGE_DEPENDS "ocl-icd-opencl-dev | opencl-dev")
  set(CPACK_DEBIAN_PACKAGE_RECOMMENDS "pocl-opencl-icd | opencl-icd, libcjson-dev")
  include(CPack)
endif()
