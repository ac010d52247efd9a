/* Op-specs: graphs with their data, as JSON files. */
#ifndef CLFUSE_SPEC_H
#define CLFUSE_SPEC_H

#include <clfuse/plan.h>

#endif
