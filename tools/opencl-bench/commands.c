#include "commands.h"

#include "base/integer.h"

enum {
    FLAGS_SPECS = FLAGS_DEVICE | FLAGS_PLAN,
    FLAGS_BENCH = FLAGS_SPECS | FLAGS_CHECK | FLAGS_TIME
};

/* After a change, build the target `manual`. */
/* clang-format off */
const command commands[] = {
    {command_devices, 0,
     {"devices", "", "List the OpenCL devices", NULL, NULL}},
    {command_replay, FLAGS_SPECS | FLAGS_CHECK | FLAGS_REPLAY,
     {"replay", "SPEC...", "Run op-specs and check their outputs", NULL, "op-spec.md#checking"}},
    {command_bench, FLAGS_BENCH,
     {"bench", "SPEC...", "Check op-specs, then time those that are right", NULL, "#timing"}},
    {command_matmul, FLAGS_BENCH | FLAGS_PRODUCT | FLAGS_MATMUL,
     {"matmul", "M N K", "Time [M, K] x [K, N]", NULL, NULL}},
    {command_conv, FLAGS_BENCH | FLAGS_PRODUCT | FLAGS_CONV,
     {"conv", "N C H W K R [S]", "Time [N, C, H, W] under K constant filters of R x S", NULL, NULL}},
    {command_tune, FLAGS_SPECS | FLAGS_TUNE,
     {"tune", "SPEC...", "Time the candidate kernels, and keep the winners",
      "A candidate is checked before it is timed.", "cache.md#tuning"}},
    {command_source, FLAGS_SPECS | FLAGS_SOURCE,
     {"source", "SPEC...", "Print the specialised kernels",
      "Each is printed once, and none is compiled.", NULL}},
    {command_cache, FLAGS_SPECS,
     {"cache", "list|clear|warm SPEC...", "Show, empty or fill the program cache",
      "`warm` compiles the specs' programs, and runs each spec once.", "cache.md"}},
    {command_report, FLAGS_DEVICE | FLAGS_REPORT,
     {"report", "[FILE]", "Check and time the device, and write one file to send us",
      "The default is `clfuse-report.json`.", "devices.md#reporting-a-device"}},
};
/* clang-format on */
const int command_count = COUNT_OF(commands);
