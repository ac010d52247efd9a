// An operand that tensor copies read. A dollar sign stands for its name.
#operands $ $_map                // It, and its tensor map.
#constants $_MAP_AXES $_MAP_RANK // Its axes in the map's order. A map has two at least.
#for axis < $_RANK
#arguments [$_ORIGIN_${axis}] // Added to the index, where that is a window's.
#endfor

// Starts copying the box at `at` to local memory. Elements outside the tensor become zeros.
INLINE void $_load_box(PARAMS, uint to, uint done, const idx *at)
{
    const int c[6] = {
#for axis in $_MAP_AXES
#ifdef $_ORIGIN_${axis}
        $_INDEX_${axis}(at) + $_ORIGIN_${axis},
#else
        $_INDEX_${axis}(at),
#endif
#endfor
        0};
    __asm__ volatile("cp.async.bulk.tensor.${$_MAP_RANK}d.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1, {%3"
#for i < $_MAP_RANK - 1
                     ", %${i + 4}"
#endfor
                     "}], [%2];" ::"r"(to), "l"($_map_FIND(0)), "r"(done),
                     "r"(c[0]), "r"(c[1]), "r"(c[2]), "r"(c[3]), "r"(c[4]) : "memory");
}
