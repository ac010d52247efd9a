# The language, warnings and sanitizers, for this folder and those below it.
set(CMAKE_C_STANDARD 11)
set(CMAKE_C_STANDARD_REQUIRED ON)

if(MSVC)
  add_compile_definitions(_CRT_SECURE_NO_WARNINGS _CRT_NONSTDC_NO_WARNINGS)
else()
  add_compile_options(-Wall -Wextra -Wpedantic -Wshadow $<$<BOOL:${CLFUSE_WERROR}>:-Werror>
                      "$<$<COMPILE_LANGUAGE:C>:-Wstrict-prototypes;-Wmissing-prototypes>")
endif()
if(MINGW)
  add_compile_definitions(__USE_MINGW_ANSI_STDIO=1)
endif()
if(APPLE)
  add_compile_definitions(CL_SILENCE_DEPRECATION)
endif()

# Whether the linker has --wrap, with which a program can stand between the library and its calls.
set(can_wrap OFF)
if(CMAKE_SYSTEM_NAME MATCHES "Linux|Android")
  set(can_wrap ON)
endif()

if(CLFUSE_FUZZ)
  set(CLFUSE_SANITIZE address,undefined,fuzzer-no-link)
endif()
if(CLFUSE_SANITIZE)
  add_compile_options(-fsanitize=${CLFUSE_SANITIZE} -fno-sanitize-recover=all
                      -fno-omit-frame-pointer -g)
  add_link_options(-fsanitize=${CLFUSE_SANITIZE})
endif()
