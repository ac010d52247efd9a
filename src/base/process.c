#include "base/system.h"

#include "base/process.h"

#include <stdlib.h>

#ifdef _WIN32
os_function *clf_os_function(const char *library, const char *name)
{
    const HMODULE module = LoadLibraryW(WIDE(library));
    return module ? (os_function *)GetProcAddress(module, name) : NULL;
}
#else
#include <dlfcn.h>

os_function *clf_os_function(const char *library, const char *name)
{
    void *module = dlopen(library, RTLD_NOW | RTLD_LOCAL);
    void *address = module ? dlsym(module, name) : NULL;
    os_function *function;
    memcpy(&function, &address, sizeof function);
    return function;
}
#endif

const char *clf_os_variable(const char *name)
{
    const char *value = getenv(name);
    return value && *value ? value : NULL;
}

bool clf_os_is_terminal(int stream)
{
    return isatty(stream);
}
