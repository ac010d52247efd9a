/* Op-specs for tests. In all JSON given here ' stands for ", which C would have to escape. */
#ifndef CLF_TESTS_SPECS_H
#define CLF_TESTS_SPECS_H

#include "support/scratch.h"
#include "support/testing.h"

typedef struct json_text {
    char text[4096];
} json_text;

json_text requote(const char *json);
/* These two return the file's path. */
scratch_path write_bytes(const char *folder, const char *name, const void *bytes, size_t length);
scratch_path write_json(const char *folder, const char *name, const char *json);
/* The library's own, with `replacement` for each `old`. */
void write_changed_templates(const char *folder, const char *old, const char *replacement);
/* Whether the file holds `part`, which is requoted. */
bool file_holds(const char *path, const char *part);

clf_spec *load_text(const char *json);
clf_spec *load_file(const char *path);
/* Takes over the spec. */
clf_model *model_of(clf_context *context, clf_spec *spec);
clf_check_result check_model(clf_model *model, const clf_check_params *params);
/* Runs the file, and demands that it is right, and checked in full. */
void assert_file_passes(clf_context *context, const clf_spec_params *params);
/* The data of one of a spec's inputs. */
void assert_input(const clf_spec *spec, int index, const double *wanted, int count);
#define ASSERT_INPUT(spec, index, ...) \
    assert_input((spec), (index), (const double[]){__VA_ARGS__}, CLF_COUNT(double, __VA_ARGS__))
void assert_holds(const char *string, const char *part);

#endif
