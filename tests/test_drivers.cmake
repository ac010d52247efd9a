foreach(symbol clEnqueueNDRangeKernel clCreateProgramWithSource clGetDeviceIDs clGetDeviceInfo
               clFlush clWaitForEvents)
  target_link_options(test_drivers PRIVATE LINKER:--wrap=${symbol})
endforeach()
