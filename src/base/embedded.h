/* A file that the build has put into the program. Tables of them end with a NULL name. */
#pragma once

typedef struct embedded_file {
    const char *name, *source;
} embedded_file;
