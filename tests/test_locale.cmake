# Most machines have no locale with a decimal comma installed, but many can compile one.
set(locales ${CMAKE_CURRENT_BINARY_DIR}/locales)
find_program(LOCALEDEF localedef)
if(LOCALEDEF AND NOT EXISTS ${locales})
  file(MAKE_DIRECTORY ${locales})
  execute_process(COMMAND ${LOCALEDEF} -i de_DE -f ISO-8859-1 ${locales}/de_DE OUTPUT_QUIET
                  ERROR_QUIET)
endif()
target_compile_definitions(test_locale PRIVATE LOCALE_FOLDER="${locales}")
