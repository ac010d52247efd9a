/* CLBlast's GEMM as a candidate for plain products. */
#ifndef CLF_LOWER_CLBLAST_H
#define CLF_LOWER_CLBLAST_H

#include "stage/builder.h"

/* Adds a call of CLBlast and returns true, if it can do the product and the options choose it. */
bool clf_try_clblast(builder *build, const view *a, const view *b, const target *result);

#endif
