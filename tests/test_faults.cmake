# Sends each call that support/faults.c wraps through its wrapper.
set(wrappers ${CMAKE_CURRENT_LIST_DIR}/support/faults.c)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${wrappers})
file(READ ${wrappers} text)
string(REGEX MATCHALL "cl[A-Z][A-Za-z]+|clf_arena_[a-z]+" wrapped "${text}")
foreach(symbol malloc calloc realloc free ${wrapped})
  target_link_options(test_faults PRIVATE LINKER:--wrap=${symbol})
endforeach()
