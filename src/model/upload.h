/* Bringing data from its source to a tensor. */
#pragma once

#include "spec/data.h"

#include <clfuse/tensor.h>

/* A file goes a few rows at a time, so that the host never holds all of it. */
clf_status clf_upload(clf_tensor *tensor, const data_source *source, clf_error *error);
