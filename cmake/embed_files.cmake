# Run as a script, this writes OUTPUT: a C file whose TABLE holds the name and text of each file
# that FILES lists. Those lie under FOLDER.
if(CMAKE_SCRIPT_MODE_FILE)
  file(STRINGS "${FILES}" names)
  set(arrays "")
  set(entries "")
  foreach(name ${names})
    file(READ "${FOLDER}/${name}" bytes HEX)
    string(REGEX REPLACE "(..)" "0x\\1," bytes "${bytes}")
    string(MAKE_C_IDENTIFIER "${name}" array)
    string(APPEND arrays "static const unsigned char ${array}[] = {${bytes}0};\n")
    string(APPEND entries "    {\"${name}\", (const char *)${array}},\n")
  endforeach()
  file(WRITE "${OUTPUT}" "#include \"base/embedded.h\"\n${arrays}"
             "extern const embedded_file ${TABLE}[];\n"
             "const embedded_file ${TABLE}[] = {\n${entries}    {0, 0}};\n")
  return()
endif()

# Makes TABLE.c, in the build folder, of the files under `folder` that match the patterns.
function(clfuse_embed table folder)
  list(TRANSFORM ARGN PREPEND ${folder}/)
  file(GLOB_RECURSE names CONFIGURE_DEPENDS RELATIVE ${folder} ${ARGN})
  # The list is a dependency too, so that removing a file removes its copy.
  set(listed ${PROJECT_BINARY_DIR}/${table}.txt)
  list(JOIN names "\n" lines)
  file(CONFIGURE OUTPUT ${listed} CONTENT "${lines}")
  list(TRANSFORM names PREPEND ${folder}/)
  add_custom_command(
    OUTPUT ${PROJECT_BINARY_DIR}/${table}.c
    COMMAND ${CMAKE_COMMAND} -DFOLDER=${folder} -DFILES=${listed} -DTABLE=${table}
            -DOUTPUT=${PROJECT_BINARY_DIR}/${table}.c -P ${CMAKE_CURRENT_FUNCTION_LIST_FILE}
    DEPENDS ${names} ${listed} ${CMAKE_CURRENT_FUNCTION_LIST_FILE}
    VERBATIM)
endfunction()
