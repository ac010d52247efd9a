#include "call/size_watch.h"

static call_family *find_family(size_watch *watch, hash128 key)
{
    for (int i = 0; i < WATCHED_FAMILIES; i++)
        if (hash_equal(watch->families[i].key, key))
            return &watch->families[i];
    call_family *replaced = &watch->families[watch->oldest];
    watch->oldest = (watch->oldest + 1) % WATCHED_FAMILIES;
    *replaced = (call_family){.key = key};
    return replaced;
}

static bool keeps_changing(size_history *history, uint32_t size)
{
    if (history->count > MOST_FIXED_SIZES)
        return true;
    for (int i = 0; i < history->count; i++)
        if (history->seen[i] == size)
            return false;
    if (history->count < MOST_FIXED_SIZES)
        history->seen[history->count] = size;
    return ++history->count > MOST_FIXED_SIZES;
}

void clf_watch_sizes(size_watch *watch, hash128 family, shape *const *shapes, int count)
{
    call_family *known = find_family(watch, family);
    for (int i = 0; i < count && i < WATCHED_TENSORS; i++)
        for (int axis = 0; axis < shapes[i]->rank; axis++)
            if (keeps_changing(&known->axes[i][axis], (uint32_t)shapes[i]->dims[axis]))
                shapes[i]->changing |= AXIS(axis);
}
