/* Arithmetic on -D LANES individuals at once (1, 2, 4, 8 or 16).
 * -D CLANG_VECTORS: the compiler is clang, so its own built-ins can be used.
 *
 * Hot code uses operators, not OpenCL's built-in functions: pip's PoCL calls its
 * built-ins out of line, which makes fma() many times slower than a * b + c. With AVX-512,
 * it aborts on some of them. */
#pragma OPENCL FP_CONTRACT ON

#define INLINE static inline __attribute__((always_inline))
#define PASTE_(a, b) a##b
#define PASTE(a, b) PASTE_(a, b)

#if LANES == 1
typedef float floats;
typedef int ints;
typedef uint uints;
typedef ulong ulongs;
#define CONVERT(value, scalar) ((scalar)(value))
#define BITS(value, scalar) PASTE(as_, scalar)(value)
#else
typedef PASTE(float, LANES) floats;
typedef PASTE(int, LANES) ints;
typedef PASTE(uint, LANES) uints;
typedef PASTE(ulong, LANES) ulongs;
#define BITS(value, scalar) PASTE(PASTE(as_, scalar), LANES)(value)
#ifdef CLANG_VECTORS
#define CONVERT(value, scalar) __builtin_convertvector(value, PASTE(scalar, LANES))
#else
#define CONVERT(value, scalar) PASTE(PASTE(convert_, scalar), LANES)(value)
#endif
#endif

typedef union { floats all; float lane[LANES]; } FloatLanes;
typedef union { uints all; uint lane[LANES]; } UintLanes;
typedef union { ulongs all; ulong lane[LANES]; } UlongLanes;

#define EACH(i, count) _Pragma("unroll") for (int i = 0; i < (count); i++)
#define EACH_LANE(lane) EACH(lane, LANES)

/* The population slots that one chunk of LANES individuals fills. */
INLINE ints chunk_slots(int chunk) {
    UintLanes slots;
    EACH_LANE(i) slots.lane[i] = i;
    return BITS(slots.all, int) + chunk * LANES;
}

INLINE bool any_lane(ints truths) {
    UintLanes lanes = {BITS(truths, uint)};
    uint any_bits = 0;
    EACH_LANE(i) any_bits |= lanes.lane[i];
    return any_bits != 0;
}

/* A NaN in x stays a NaN. */
INLINE floats at_least(floats x, floats low) { return low > x ? low : x; }
INLINE floats at_most(floats x, floats high) { return high < x ? high : x; }
INLINE floats within(floats x, float low, float high) {
    return at_most(at_least(x, (floats)low), (floats)high);
}
INLINE floats magnitude(floats x) { return BITS(BITS(x, uint) & 0x7fffffffu, float); }
/* A comparison gives -1 in a vector and 1 in a scalar. This gives 1.0 in both. */
INLINE floats truth(ints holds) { return holds ? (floats)1.0f : (floats)0.0f; }

/* For 0 <= x < 2^24. */
INLINE floats round_down(floats x) { return CONVERT(CONVERT(x, int), float); }
INLINE floats round_up(floats x) {
    floats whole = round_down(x);
    return whole < x ? whole + 1.0f : whole;
}
