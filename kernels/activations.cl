/* The functions that a lowered net applies between its layers, good to about 1e-6.
 * -D NATIVE_MATH uses a GPU's hardware exponential, logarithm and division, and -D NVIDIA_PTX
 * reaches NVIDIA's directly.
 *
 * tanh(x) = TANH_OFFSET + TANH_GAIN * bare_tanh(TANH_RATE * x). A layer's weights can take in
 * the three constants, which leaves fewer instructions for each unit. */

#ifdef NATIVE_MATH
#ifdef NVIDIA_PTX
/* NVIDIA's native_ functions add three instructions each for denormals, which no net needs. */
#define HARDWARE(name, instruction) \
    INLINE floats name(floats x) { \
        FloatLanes v = {x}; \
        EACH_LANE(i) asm(instruction " %0, %1;" : "=f"(v.lane[i]) : "f"(v.lane[i])); \
        return v.all; \
    }
HARDWARE(net_exp2, "ex2.approx.ftz.f32")
HARDWARE(net_recip, "rcp.approx.ftz.f32")
#else
INLINE floats net_exp2(floats x) { return native_exp2(x); }
INLINE floats net_recip(floats x) { return native_recip(x); }
#endif
INLINE floats net_exp(floats x) { return net_exp2(x * M_LOG2E_F); }
INLINE floats net_sqrt(floats x) { return sqrt(x); }
INLINE floats net_log(floats x) { return native_log2(x) * M_LN2_F; }
#define TANH_RATE (2.0f * M_LOG2E_F)
#define TANH_GAIN (-2.0f)
#define TANH_OFFSET 1.0f
INLINE floats bare_tanh(floats x) { return net_recip(net_exp2(x) + 1.0f); }
#else
/* e^x = 2^whole * e^rest, with |rest| <= ln(2) / 2 and a Taylor series for e^rest. */
INLINE floats net_exp(floats x) {
    floats bounded = within(x, -87.0f, 88.0f);
    ints biased = CONVERT(bounded * M_LOG2E_F + 127.5f, int);
    floats whole = CONVERT(biased - 127, float);
    floats rest = bounded - whole * 0.693359375f + whole * 2.12194440e-4f;
    floats series = 1.0f + rest * (1.0f + rest * (1.0f / 2 + rest * (1.0f / 6
        + rest * (1.0f / 24 + rest * (1.0f / 120 + rest * (1.0f / 720))))));
    return x > 88.0f ? (floats)INFINITY : series * BITS(BITS(biased, uint) << 23, float);
}

/* x = 2^exponent * m, with m in [0.707, 1.414) and ln(m) = 2 artanh((m - 1) / (m + 1)). */
INLINE floats net_log(floats x) {
    ints exponent = BITS(BITS(x, uint) - 0x3f3504f3u, int) >> 23;
    floats m = BITS(BITS(x, uint) - (BITS(exponent, uint) << 23), float);
    floats s = (m - 1.0f) / (m + 1.0f), q = s * s;
    floats series = s * (2.0f + q * (2.0f / 3 + q * (2.0f / 5 + q * (2.0f / 7))));
    return x > 0.0f && x < INFINITY ? CONVERT(exponent, float) * M_LN2_F + series : (floats)NAN;
}

INLINE floats net_recip(floats x) { return 1.0f / x; }

/* Newton's method for 1 / sqrt(x), from a guess that halves the exponent. With AVX-512, pip's
 * PoCL aborts on sqrt() of a float16, and gets clang's own square root wrong in a work-group. */
INLINE floats net_sqrt(floats x) {
    floats inverse = BITS(0x5f3759dfu - (BITS(magnitude(x), uint) >> 1), float);
    #pragma unroll
    for (int i = 0; i < 3; i++) inverse *= 1.5f - 0.5f * (x * inverse * inverse);
    return x < 0.0f ? (floats)NAN : x < INFINITY ? x * inverse : x;
}

/* A minimax rational fit of relative error on [0, 7]. Both polynomials lead with 1, which turns
 * a multiplication into an addition. */
#define TANH_RATE 1.0f
#define TANH_GAIN 0.0277519443f
#define TANH_OFFSET 0.0f
INLINE floats bare_tanh(floats x) {
    x = within(x, -7.0f, 7.0f);
    floats q = x * x;
    floats over = 250261.947f + q * (30837.4098f + q * (573.870197f + q));
    floats under = 6945.26278f + q * (3170.83195f + q * (146.903096f + q));
    return x * over / under;
}
#endif

INLINE floats net_tanh(floats x) { return TANH_OFFSET + TANH_GAIN * bare_tanh(x * TANH_RATE); }
INLINE floats net_sigmoid(floats x) { return net_recip(1.0f + net_exp(-x)); }
INLINE floats net_relu(floats x) { return at_least(x, (floats)0.0f); }
INLINE floats net_leaky(floats x, float slope) { return x < 0.0f ? x * slope : x; }
INLINE floats net_elu(floats x, float alpha, float rate) {
    return x < 0.0f ? alpha * (net_exp(x * rate) - 1.0f) : x;
}
INLINE floats net_softplus(floats x) { return net_relu(x) + net_log(1.0f + net_exp(-magnitude(x))); }

/* Abramowitz and Stegun, formula 7.1.26. */
INLINE floats net_erf(floats x) {
    floats t = net_recip(1.0f + 0.3275911f * magnitude(x));
    floats tail = net_exp(-x * x) * t * (0.254829592f + t * (-0.284496736f
        + t * (1.421413741f + t * (-1.453152027f + t * 1.061405429f))));
    return x < 0.0f ? tail - 1.0f : 1.0f - tail;
}
