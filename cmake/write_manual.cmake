# Has PROGRAM, an opencl-bench, rewrite its man page and its reference in the tree at ROOT.
# Both are committed, because a cross build cannot run the program that it makes.
function(ask format variable)
  execute_process(COMMAND ${PROGRAM} --help=${format} OUTPUT_VARIABLE text RESULT_VARIABLE status)
  if(NOT status EQUAL 0)
    message(FATAL_ERROR "${PROGRAM} --help=${format} failed: ${status}")
  endif()
  set(${variable} "${text}" PARENT_SCOPE)
endfunction()

ask(man man_page)
file(WRITE ${ROOT}/tools/opencl-bench/opencl-bench.1 "${man_page}")

ask(markdown reference)
file(READ ${ROOT}/docs/opencl-bench.md page)
if(NOT page MATCHES "^(.*<!-- generated[^\n]*\n).*(<!-- end of generated.*)$")
  message(FATAL_ERROR "docs/opencl-bench.md has lost the comments around its generated part")
endif()
file(WRITE ${ROOT}/docs/opencl-bench.md "${CMAKE_MATCH_1}${reference}${CMAKE_MATCH_2}")
