# Writes OUTPUT, a C file that holds each .cl file under FOLDER.
file(GLOB_RECURSE names RELATIVE "${FOLDER}" "${FOLDER}/*.cl")
set(arrays "")
set(entries "")
foreach(name ${names})
  file(READ "${FOLDER}/${name}" bytes HEX)
  string(REGEX REPLACE "(..)" "0x\\1," bytes "${bytes}")
  string(MAKE_C_IDENTIFIER "${name}" array)
  string(APPEND arrays "static const unsigned char ${array}[] = {${bytes}0};\n")
  string(APPEND entries "    {\"${name}\", (const char *)${array}},\n")
endforeach()
file(WRITE "${OUTPUT}" "#include \"stage/templates.h\"\n${arrays}"
           "const template_file clf_embedded_templates[] = {\n${entries}    {0, 0}};\n")
