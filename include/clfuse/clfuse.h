/* clfuse: fused neural-network kernels for any OpenCL device. This header brings the whole API. */
#ifndef CLFUSE_CLFUSE_H
#define CLFUSE_CLFUSE_H

#include <clfuse/archive.h>
#include <clfuse/cache.h>
#include <clfuse/call.h>
#include <clfuse/common.h>
#include <clfuse/context.h>
#include <clfuse/graph.h>
#include <clfuse/plan.h>
#include <clfuse/spec.h>
#include <clfuse/tensor.h>
#include <clfuse/tune.h>

#endif
