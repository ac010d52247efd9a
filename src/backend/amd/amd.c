#include "backend/amd/amd.h"

#include "backend/portable/portable.h"
#include "device/session.h"
#include "lower/product/matrix_tiles.h"

#define FOLDER "amd"

static bool starts_with_any(const char *name, const char *const *starts)
{
    while (*starts && strncmp(name, *starts, strlen(*starts)) != 0)
        starts++;
    return *starts != NULL;
}
#define STARTS_WITH(name, ...) starts_with_any(name, (const char *const[]){__VA_ARGS__, NULL})

void clf_amd_set_limits(device_limits *limits, const char *name)
{
    if (!STARTS_WITH(name, "gfx8", "gfx9", "gfx1"))
        return;
    limits->extensions[SHUFFLES] = FOLDER;
    /* CDNA's instruction for pairs would take denormal halves as zeros. */
    if (STARTS_WITH(name, "gfx1011", "gfx1012", "gfx103", "gfx11", "gfx12"))
        limits->extensions[BYTE_DOTS] = limits->extensions[PAIR_DOTS] = FOLDER;
    else if (STARTS_WITH(name, "gfx906", "gfx908", "gfx90a", "gfx94", "gfx95"))
        limits->extensions[BYTE_DOTS] = FOLDER;
    /* RDNA 4 lays its fragments out differently. */
    if (STARTS_WITH(name, "gfx11"))
        limits->matrix_unit = clf_backend_wmma.name;
}

/* Mesa's driver, which lacks the built-ins, has other names for the same cards. */
static clf_status recognise(device_session *session, clf_error *error)
{
    (void)error;
    clf_amd_set_limits(&session->limits, session->info.name);
    return CLF_OK;
}

static device_fit fit(const device_limits *limits)
{
    return clf_fit_of_matrix_unit(limits, &clf_backend_wmma);
}

static bool product_by_waves(builder *build, const geometry *given)
{
    static const local_tile tiles[] = {{128, 128, 32, 4, 16, 4},
                                       {128, 64, 32, 2, 16, 3},
                                       {64, 64, 32, 2, 16, 2.2},
                                       {32, 64, 32, 1, 16, 1.3}};
    const matrix_unit unit = {"wmma", FOLDER "/wmma", tiles, COUNT_OF(tiles),
                              .dtype = clf_matrix_type(build, given)};
    return unit.dtype != CLF_F32 && clf_product_on_matrix_unit(build, given, &unit);
}

const backend clf_backend_wmma = {.name = "wmma",
                                  .core = CLF_CORE_WMMA,
                                  .needs = "an RDNA 3 GPU under AMD's own driver",
                                  .recognise = recognise,
                                  .fit = fit,
                                  .product = product_by_waves,
                                  .fallback = &clf_backend_portable,
                                  .beats_thin = clf_halves_beat_thin,
                                  .self_checks = clf_matrix_checks,
                                  .race = clf_matrix_race};
