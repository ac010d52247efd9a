/* The process's environment, terminal and shared libraries. */
#pragma once

#include <stdbool.h>

/* NULL if the variable is not set, or is empty. */
const char *clf_os_variable(const char *name);
/* Whether standard output (1) or standard error (2) is a terminal. */
bool clf_os_is_terminal(int stream);

/* Loads a shared library for the rest of the process, and finds a function in it, or gives NULL. */
typedef void os_function(void);
os_function *clf_os_function(const char *library, const char *name);
