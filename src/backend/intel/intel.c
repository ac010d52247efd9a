#include "backend/intel/intel.h"

#include "backend/portable/portable.h"
#include "device/session.h"
#include "lower/product/matrix_tiles.h"

enum { NARROW_CREW = 8, WIDE_CREW = 16 };

/* The instruction is defined only for the device's smallest subgroup. */
static clf_status recognise(device_session *session, clf_error *error)
{
    int crew;
    TRY(clf_device_ask_least_subgroup(
        session->info.id, "cl_intel_subgroup_matrix_multiply_accumulate", &crew, error));
    if (crew == NARROW_CREW || crew == WIDE_CREW) {
        session->limits.matrix_unit = clf_backend_dpas.name;
        session->limits.matrix_crew = crew;
    }
    return CLF_OK;
}

static device_fit fit(const device_limits *limits)
{
    return clf_fit_of_matrix_unit(limits, &clf_backend_dpas);
}

static void describe(const builder *build, stage *kernel)
{
    clf_stage_define(kernel, "CREW_DOWN", build->limits->matrix_crew);
}

static bool product_by_subgroups(builder *build, const geometry *given)
{
    static const local_tile tiles[] = {{128, 128, 32, 2, 16, 4},
                                       {128, 64, 32, 2, 16, 3},
                                       {64, 64, 32, 1, 16, 2.2},
                                       {32, 64, 32, 1, 16, 1.3}};
    const int first = build->limits->matrix_crew == WIDE_CREW; /* There the largest spills. */
    const matrix_unit unit = {"dpas",
                              "intel/dpas",
                              tiles + first,
                              COUNT_OF(tiles) - first,
                              clf_matrix_type(build, given),
                              .describe = describe};
    return unit.dtype != CLF_F32 && clf_product_on_matrix_unit(build, given, &unit);
}

const backend clf_backend_dpas = {.name = "dpas",
                                  .core = CLF_CORE_DPAS,
                                  .needs = "an Intel GPU with matrix units",
                                  .recognise = recognise,
                                  .fit = fit,
                                  .product = product_by_subgroups,
                                  .fallback = &clf_backend_portable,
                                  .beats_thin = clf_halves_beat_thin,
                                  .self_checks = clf_matrix_checks,
                                  .race = clf_matrix_race};
