// Constant operands of the fused maps, such as a bias. In a small kernel, the wait for each is a large part
// of the time.
#constants FUSED_CONSTANTS // None without a dialect.
#uses [read_constant8_f16 read_constant8_bf16]

#define PREFETCH_CONSTANTS(at) { \
#for x in FUSED_CONSTANTS
    prefetch_line(${x}_FIND(${x}_REACHED(at))); \
#endfor
    }

// A chain has no `restrict`, so each such read would wait its turn behind the stores before it.
#for x in FUSED_CONSTANTS
#if defined(read_constant8_f16) && ${x}_BYTES == 2 && ${x}_IS_CONTIGUOUS && ${x}_ALIGN == 8 && LANES == 8 && LANES_ARE_WHOLE
#undef ${x}_LOAD_AT
#define ${x}_LOAD_AT(at) (IN_CHAIN ? read_constant8_${${x}_TYPE}(${x}_FIND(${x}_REACHED(at))) : ${x}_GET8(${x}_REACHED(at), true))
#endif
#endfor
