/* Arrays that grow. */
#pragma once

#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

#define LIST(type)           \
    struct {                 \
        type *items;         \
        int count, capacity; \
    }

/* `list` points to a LIST's `items`. */
static inline bool list_grow(void *list, int *capacity, size_t size)
{
    void *items;
    memcpy(&items, list, sizeof items);
    items = realloc(items, (size_t)(2 * *capacity + 16) * size);
    if (!items)
        return false;
    memcpy(list, &items, sizeof items);
    *capacity = 2 * *capacity + 16;
    return true;
}

/* Gives false if there is no memory. */
#define PUSH(list, item)                                                   \
    (((list).count < (list).capacity ||                                    \
      list_grow(&(list).items, &(list).capacity, sizeof *(list).items)) && \
     ((list).items[(list).count] = (item), ++(list).count))
