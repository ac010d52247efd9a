/* What the parts of the op-spec reader share. */
#pragma once

#include "spec/json.h"
#include "spec/spec.h"
#include "spec/table.h"
#include "spec/words.h"

typedef struct spec_reader {
    clf_spec *spec;
    clf_error *error;
    int overrides[WORD_KINDS];         /* -1 where there is none. */
    size_t expr_bytes, template_bytes; /* So far. */
    int entries;                       /* Of all the lists of ops, so far. */
    int part_start;                    /* The first node that no step runs yet. */
    bool *hidden; /* By value: it belongs to a branch or a loop that has ended. */
    int hidden_count;
    arena scratch;
    table_cache files;
} spec_reader;

/* The word of that kind in `object`, or 0 if it has none. */
clf_status clf_read_word(const spec_reader *in, const json *object, word_kind kind, int *value);
/* Reads the optional dtype, layout and storage of a tensor or an op. Overrides the dtype. */
clf_status clf_read_format(const spec_reader *in, const json *object, clf_tensor_params *format);
/* A path, which then starts at the spec's folder. */
clf_status clf_read_path(const spec_reader *in, const json *value, const char **path);
/* These two blame `place`. */
clf_status clf_check_new_name(const spec_reader *in, const json *place, const char *name);
clf_status clf_find_name(const spec_reader *in, const json *place, const char *name,
                         clf_value *value);
/* The value that a string names. */
clf_status clf_read_name(const spec_reader *in, const json *string, clf_value *value);
/* Lets later parts of the spec name a value that is in the graph. */
clf_status clf_define_name(const spec_reader *in, clf_value value);

/* The data, fill, file or random of `entry`, or DATA_NONE. `dims->rank` is -1 where a file must
 * give the shape. */
clf_status clf_read_data(spec_reader *in, const json *entry, clf_dtype dtype, shape *dims,
                         data_source *source);
/* Declares the root's "sizes" and "counts", with the caller's `overrides`, which may be NULL. */
clf_status clf_read_sizes(spec_reader *in, const json *root, const char *overrides);
/* A string that is one formula in named sizes. The text lasts as long as the spec. */
clf_status clf_read_formula(spec_reader *in, const json *value, const char **formula,
                            double *number);
/* `formulas` is as for clf_read_formulas. */
clf_status clf_read_shape(spec_reader *in, const json *sizes, const char **formulas, shape *dims);
/* Where a number or a list has formulas in named sizes, all of it as one text in the scratch; or
 * else NULL. */
clf_status clf_read_formulas(spec_reader *in, const json *value, const char **formulas);
clf_status clf_read_tensors(spec_reader *in, const json *tensors);
clf_status clf_read_ops(spec_reader *in, const json *ops);
typedef clf_status flow_reader(spec_reader *in, const json *entry);
/* What reads this entry of a list of ops, if it steers the run; or else NULL. */
flow_reader *clf_flow_reader(const json *entry);
/* Adds a step that runs the ops since the last one. */
clf_status clf_end_part(spec_reader *in);
/* Applies the rule of mixed precision to the finished graph. `narrow` is the type that overrides
 * all floats, or CLF_DTYPE_AUTO. */
clf_status clf_assign_precision(spec_reader *in, clf_dtype narrow);
