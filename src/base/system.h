/* What the files that call the operating system include first. Private to base/. In each, a
 * system_ function that fails gives false or -1, and sets errno. */
#pragma once
// NOLINTBEGIN(bugprone-reserved-identifier): the C library asks for these names
#define _XOPEN_SOURCE 700
#define _DARWIN_C_SOURCE
#define _FILE_OFFSET_BITS 64
// NOLINTEND(bugprone-reserved-identifier)

#include "base/error.h"

#include <errno.h>
#include <string.h>

enum { LONGEST_PATH = 4096 };

#ifdef _WIN32
#define WIN32_LEAN_AND_MEAN
#include <io.h>
#include <process.h>
#include <windows.h>

#define WIDE(path) widen((path), (wchar_t[LONGEST_PATH]){0})

/* Text from argv and getenv is in the system's code page, so that is the second guess. */
static inline wchar_t *widen(const char *path, wchar_t *wide)
{
    if (!MultiByteToWideChar(CP_UTF8, MB_ERR_INVALID_CHARS, path, -1, wide, LONGEST_PATH) &&
        !MultiByteToWideChar(CP_ACP, 0, path, -1, wide, LONGEST_PATH))
        wide[0] = 0;
    return wide;
}

static inline bool translate_error(void)
{
    const DWORD code = GetLastError();
    errno = code == ERROR_FILE_NOT_FOUND || code == ERROR_PATH_NOT_FOUND ? ENOENT : EACCES;
    return false;
}
#else
#include <unistd.h>
#endif

static inline clf_status path_error(clf_error *error, const char *path, const char *action,
                                    int code)
{
    if (code == ENOMEM)
        return OUT_OF_MEMORY(error);
    return FAIL(error, CLF_FILE_ERROR, "%s: cannot %s: %s", path, action, strerror(code));
}
