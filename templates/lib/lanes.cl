// Reductions across the lanes of a vector.
#constants // None.
INLINE float add_lanes4(float4 v) { return (v.x + v.z) + (v.y + v.w); }
INLINE float largest_lane4(float4 v) { return max(max(v.x, v.z), max(v.y, v.w)); }
#for n in 8 16
INLINE float add_lanes${n}(float${n} v) { return add_lanes${n / 2}(v.lo + v.hi); }
INLINE float largest_lane${n}(float${n} v) { return largest_lane${n / 2}(max(v.lo, v.hi)); }
#endfor
