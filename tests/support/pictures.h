/* Random networks on pictures, for the tests of regions. */
#ifndef CLF_TESTS_PICTURES_H
#define CLF_TESTS_PICTURES_H

#include "support/compare.h"

/* Value 1 is the picture. `on_device` allows templates and statistics, which only a device can run
 * in regions. */
clf_graph *random_network(random_source *random, int layers, bool on_device);
/* 3x3 convs with ReLU, on a picture of the sizes `height` and `width`. The last is an output. */
clf_graph *conv_chain(int64_t height, int64_t width, int64_t channels, int layers);

#endif
