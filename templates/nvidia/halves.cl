// f16 and bf16 in pairs, so that eight move in one access and two convert in one instruction.
#constants GENERATION

INLINE float2 unpack_f16(uint pair)
{
    float low, high;
    __asm__("{.reg .b16 l, h; mov.b32 {l, h}, %2; cvt.f32.f16 %0, l; cvt.f32.f16 %1, h;}"
            : "=f"(low), "=f"(high) : "r"(pair));
    return (float2)(low, high);
}

INLINE float2 unpack_bf16(uint pair) { return (float2)(as_float(pair << 16), as_float(pair & 0xffff0000u)); }

#if GENERATION >= 80
#define PAIRED_TYPES f16 bf16
#else
#define PAIRED_TYPES f16
#endif
#for type in PAIRED_TYPES
INLINE uint pack_${type}(float2 v)
{
    uint pair;
#if GENERATION >= 80
    __asm__("cvt.rn.${type}x2.f32 %0, %1, %2;" : "=r"(pair) : "f"(v.y), "f"(v.x));
#else
    __asm__("{.reg .b16 l, h; cvt.rn.f16.f32 h, %1; cvt.rn.f16.f32 l, %2; mov.b32 %0, {l, h};}" : "=r"(pair) : "f"(v.y), "f"(v.x));
#endif
    return pair;
}
INLINE uint4 pack8_${type}(float8 v)
{
    return (uint4)(pack_${type}(v.s01), pack_${type}(v.s23), pack_${type}(v.s45), pack_${type}(v.s67));
}
INLINE float8 unpack8_${type}(uint4 bits)
{
    return (float8)(unpack_${type}(bits.x), unpack_${type}(bits.y), unpack_${type}(bits.z), unpack_${type}(bits.w));
}
INLINE float4 get4_${type}(global const ushort *p, int align)
{
    const uint2 bits = align >= 4   ? *(global const uint2 *)p
                       : align >= 2 ? vload2(0, (global const uint *)p)
                                    : as_uint2(vload4(0, p));
    return (float4)(unpack_${type}(bits.x), unpack_${type}(bits.y));
}
INLINE float8 get8_${type}(global const ushort *p, int align)
{
    if (align < 8)
        return (float8)(get4_${type}(p, align), get4_${type}(p + 4, align));
    return unpack8_${type}(*(global const uint4 *)p);
}
INLINE float8 read_constant8_${type}(global const ushort *p)
{
    uint x, y, z, w;
    __asm__("ld.global.nc.v4.u32 {%0, %1, %2, %3}, [%4];" : "=r"(x), "=r"(y), "=r"(z), "=r"(w) : "l"(p));
    return unpack8_${type}((uint4)(x, y, z, w));
}
INLINE void put4_${type}(global ushort *p, int align, float4 v)
{
    const uint2 bits = (uint2)(pack_${type}(v.lo), pack_${type}(v.hi));
    if (align >= 4)
        *(global uint2 *)p = bits;
    else if (align >= 2)
        vstore2(bits, 0, (global uint *)p);
    else
        vstore4(as_ushort4(bits), 0, p);
}
INLINE void put8_${type}(global ushort *p, int align, float8 v)
{
    if (align >= 8) {
        *(global uint4 *)p = pack8_${type}(v);
    } else {
        put4_${type}(p, align, v.lo);
        put4_${type}(p + 4, align, v.hi);
    }
}
#endfor
