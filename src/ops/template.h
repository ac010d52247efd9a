/* A user's kernel, as the op "template" holds it. */
#pragma once

#include <clfuse/common.h>

enum { MAX_TEMPLATE_INPUTS = 16, WHOLE_AXIS = -1 };

/* What a result element reads along one axis of an input. */
typedef struct template_read {
    int axis;     /* The result's axis whose index it follows, or WHOLE_AXIS. */
    int64_t halo; /* How far it strays from that index, to either side. */
} template_read;

typedef struct template_settings {
    const char *name;   /* For messages. */
    const char *source; /* Has each marker once, no byte-order mark, and lines that end in LF. */
    int64_t team;       /* The most work-items that may share a result element. */
    bool integer;       /* Its value is a long. */
    template_read reads[MAX_TEMPLATE_INPUTS][CLF_MAX_RANK];
} template_settings;
