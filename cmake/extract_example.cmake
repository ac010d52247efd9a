# Writes to OUTPUT the first block of C in the Markdown file INPUT.
file(READ "${INPUT}" page)
if(NOT page MATCHES "```c\r?\n([^`]*)```")
  message(FATAL_ERROR "${INPUT} has no block of C")
endif()
file(WRITE "${OUTPUT}" "${CMAKE_MATCH_1}")
