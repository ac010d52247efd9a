#include "host_check.h"

#include "graph.h"

#include <ggml-backend-impl.h>

#define OTHER_VERSION                                                                              \
    "clfuse: built for another version of ggml, whose %s. Build it with this program's source as " \
    "CLFUSE_GGML_SOURCE.\n"

static bool ops_match(void)
{
    static const char *const ops[] = {HOST_OP_NAMES};
    for (size_t op = 0; op < sizeof ops / sizeof *ops; op++)
        if (strcmp(ggml_op_name((enum ggml_op)op), ops[op]) != 0)
            return false;
    return true;
}

/* Each struct has a field after its table, which the host finds only if its own table is as long. A
 * second of each is room for a longer one. */
static bool tables_match(void)
{
    static struct ggml_backend_reg registry;
    struct ggml_backend_device device[2] = {{.reg = &registry}};
    struct ggml_backend backend[2] = {{.device = device}};
    struct ggml_backend_buffer_type type[2] = {{.device = device}};
    struct ggml_backend_buffer buffer[2] = {{.buft = type}};
    return ggml_backend_dev_backend_reg(device) == &registry &&
           ggml_backend_get_device(backend) == device &&
           ggml_backend_buft_get_device(type) == device &&
           ggml_backend_buffer_get_type(buffer) == type;
}

bool host_matches(void)
{
    /* In a context with no data, a tensor follows its header, and a graph's nodes follow the graph.
     */
    struct ggml_context *context =
        ggml_init((struct ggml_init_params){.mem_size = 1 << 16, .no_alloc = true});
    const size_t header = (uintptr_t)ggml_new_tensor_1d(context, GGML_TYPE_F32, 1) -
                          (uintptr_t)ggml_get_mem_buffer(context);
    struct ggml_cgraph *graph = ggml_new_graph_custom(context, 1, false);
    const size_t tensor_bytes = ggml_tensor_overhead() - header,
                 graph_bytes = (uintptr_t)ggml_graph_nodes(graph) - (uintptr_t)graph;
    ggml_free(context);

    if (!ops_match())
        GGML_LOG_ERROR(OTHER_VERSION, "ops differ");
    else if (!tables_match() || graph_bytes != sizeof *graph)
        GGML_LOG_ERROR(OTHER_VERSION, "interface to back ends differs");
    else if (tensor_bytes != sizeof(struct ggml_tensor))
        GGML_LOG_ERROR("clfuse: built for tensors of %zu bytes, but this program's have %zu. Build "
                       "it with this program's GGML_MAX_NAME.\n",
                       sizeof(struct ggml_tensor), tensor_bytes);
    else
        return true;
    return false;
}
