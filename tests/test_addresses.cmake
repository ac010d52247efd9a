target_link_options(test_addresses PRIVATE LINKER:--wrap=clSetKernelArg
                                           LINKER:--wrap=clEnqueueNDRangeKernel)
