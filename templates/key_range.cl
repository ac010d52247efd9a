// The range of keys that each query of an attention sees.
#operands [lengths]            // The keys in use.
#constants KEY_AXIS            // Of the space.
#arguments [causal_shift]      // The first query's own key, if all are in use. It sees none after that,
#constants [WINDOW]            // and only this many in all.
#constants [ALIGNS_ENDS]       // Whether its own key moves with the last one in use.

typedef struct {
    idx length, shift;
} key_range;

INLINE key_range key_range_at(PARAMS, const idx *at)
{
    key_range range = {SIZE_${KEY_AXIS}, 0};
#ifdef causal_shift
    range.shift = causal_shift;
#endif
#ifdef lengths
    range.length = (idx)clamp(lengths_READ(lengths_REACHED(at)), 0l, (long)SIZE_${KEY_AXIS});
    range.shift -= ALIGNS_ENDS ? SIZE_${KEY_AXIS} - range.length : 0;
#endif
    return range;
}

#ifdef WINDOW
#define KEYS_BEGIN(range, query) ((query) + range.shift < WINDOW ? 0 : (query) + range.shift + 1 - WINDOW)
#else
#define KEYS_BEGIN(range, query) 0
#endif
#ifdef causal_shift
#define KEYS_END(range, query) min(range.length, (idx)((query) + range.shift + 1))
#else
#define KEYS_END(range, query) range.length
#endif
