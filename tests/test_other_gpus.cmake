foreach(symbol clGetDeviceInfo clBuildProgram clf_os_seconds)
  target_link_options(test_other_gpus PRIVATE LINKER:--wrap=${symbol})
endforeach()
