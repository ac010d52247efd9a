/* A user's kernel, as the op "template" holds it. */
#pragma once

#include "tensor/shape.h"

enum { MAX_TEMPLATE_INPUTS = 16, MAX_PIXEL_CHANNELS = 16, WHOLE_AXIS = -1 };

/* What a result element reads along one axis of an input. */
typedef struct template_read {
    int axis;     /* The result's axis whose index it follows, or WHOLE_AXIS. */
    int64_t halo; /* How far it strays from that index, to either side. */
} template_read;

/* Where a region lies in the whole, whose indices and sizes the code sees. */
typedef struct template_region {
    shape result, inputs[MAX_TEMPLATE_INPUTS];
    int input_count;
    /* By axis of the result: it starts at this many times a scalar, one of the later inputs. */
    int64_t scales[CLF_MAX_RANK];
    int origins[CLF_MAX_RANK];
} template_region;

typedef struct template_settings {
    const char *name;   /* For messages. */
    const char *source; /* Has each marker once, no byte-order mark, and lines that end in LF. */
    int64_t team;       /* The most work-items that may share a result element. */
    bool integer;       /* Its value is a long. */
    int channel_axis;   /* One turn of the code computes all of it; or -1. */
    int result_count;
    const template_region *region; /* NULL unless it computes one. */
    /* Its result is then 0, or where it reads what it did not declare, template_stray(). */
    bool finds_strays;
    template_read reads[MAX_TEMPLATE_INPUTS][CLF_MAX_RANK];
} template_settings;

static inline int template_stray(int input, int axis)
{
    return 1 + input * CLF_MAX_RANK + axis;
}
