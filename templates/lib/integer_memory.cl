// The functions of memory.cl for integer types, which move from and to longs, and saturate.
#constants // None.

typedef int i32_t;
typedef long i64_t;
typedef char i8_t;
typedef uchar u8_t;
typedef uchar bool_t;

#for n in 1 4 8 16
#define TO_i32_${n}(v) convert_int${n}_sat(v)
#define TO_i64_${n}(v) (v)
#define TO_i8_${n}(v) convert_char${n}_sat(v)
#define TO_u8_${n}(v) convert_uchar${n}_sat(v)
#define TO_bool_${n}(v) convert_uchar${n}_sat((v) != 0 ? (long${n}_t)1 : (long${n}_t)0)
#for type in i32 i64 i8 u8 bool
#ifdef HAS_${type}
INLINE long${n}_t rounded${n}_${type}(long${n}_t v) { return convert_long${n}(TO_${type}_${n}(v)); }
INLINE long${n}_t get${n}_${type}(global const ${type}_t *p, int align) { return rounded${n}_${type}(convert_long${n}(vload${n}(0, p))); }
INLINE void put${n}_${type}(global ${type}_t *p, int align, long${n}_t v) { vstore${n}(TO_${type}_${n}(v), 0, p); }
#endif
#endfor
#endfor
