/* Random networks on pictures, for the tests of regions. */
#ifndef CLF_TESTS_PICTURES_H
#define CLF_TESTS_PICTURES_H

#include "support/compare.h"

/* Each has the layers of those before. The last has templates and statistics, which only a device
 * can run in regions. */
typedef enum layer_set { ROLLING_LAYERS, HOST_LAYERS, DEVICE_LAYERS } layer_set;

/* Value 1 is the picture. */
clf_graph *random_network(random_source *random, int layers, layer_set set);
/* 3x3 convs with ReLU, on a picture of the sizes `height` and `width`. The last is an output. */
clf_graph *conv_chain(int64_t height, int64_t width, int64_t channels, int layers);
/* Residual blocks, each of a group norm and a 3x3 conv. */
clf_graph *residual_stack(int64_t batch, int64_t side, int64_t channels, int blocks);

#endif
