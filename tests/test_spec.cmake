# The locale that test_locale.cmake compiles.
target_compile_definitions(test_spec PRIVATE LOCALE_FOLDER="${CMAKE_CURRENT_BINARY_DIR}/locales")
