/* An op and its inputs as one line of text, for tables of cases:
 *
 *     "pad [2,3]i32 pad=0,1,0,1 mode=edge"
 *
 * Each shape declares an input: f32, unless a type follows. "dtype" is the op's. */
#ifndef CLF_TESTS_OP_LINE_H
#define CLF_TESTS_OP_LINE_H

#include "support/testing.h"

/* As clf_graph_add_op. `fault` receives a copy of the attribute's name, or "". */
clf_status add_op_line(clf_graph *graph, const char *line, char fault[32], clf_error *error);

#endif
