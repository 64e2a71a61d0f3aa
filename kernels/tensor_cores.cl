/* CHAIN and AFTER_CHAIN (see net.cl) on NVIDIA's tensor cores, with -D TENSOR_CORES: Ampere or
 * later.
 *
 * They multiply halves, which have 11 bits. So each factor is split into a head and a tail, and
 * three products stand for one, which is good to about 1e-6 in the argument of a tanh.
 *
 * The instruction dictates who holds what. Four neighbouring work-items, a quad, pool their
 * individuals. Each computes a quarter of the first layer for all four, and is left with a quarter
 * of the second layer for all four. A layer that reads those adds the quarters up. */

/* Warps must be whole with one lane and with two, or an answer would depend on its batch. */
#if defined(TENSOR_CORES) && POPULATION % 64 == 0

/* Each holds two halves. */
typedef struct { uint head, tail; } Split;

INLINE uint as_halves(float x, float y) {
    uint both;
    asm("cvt.rn.f16x2.f32 %0, %1, %2;" : "=r"(both) : "f"(y), "f"(x));
    return both;
}

INLINE Split split(float x, float y) {
    float x_head = as_float(as_uint(x) & 0xffffe000u), y_head = as_float(as_uint(y) & 0xffffe000u);
    Split parts = {as_halves(x_head, y_head), as_halves(x - x_head, y - y_head)};
    return parts;
}

/* sums[individual][column] += a[individual][row] * b[row], for two of each in this work-item. */
#define SUMS(sums0, sums1) "+f"(sums0[0]), "+f"(sums0[1]), "+f"(sums1[0]), "+f"(sums1[1])
#define BY_HEADS(sums0, sums1, a0, a1, b) \
    asm volatile("mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 " \
                 "{%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %8}, {%0, %1, %2, %3};" \
                 : SUMS(sums0, sums1) \
                 : "r"(a0.head), "r"(a1.head), "r"(a0.tail), "r"(a1.tail), "r"(b.head));
#define BY_TAILS(sums0, sums1, a0, a1, b) \
    asm volatile("mma.sync.aligned.m16n8k8.row.col.f32.f16.f16.f32 " \
                 "{%0, %1, %2, %3}, {%4, %5}, {%6}, {%0, %1, %2, %3};" \
                 : SUMS(sums0, sums1) : "r"(a0.head), "r"(a1.head), "r"(b.tail));
#define ALL_TILES(product) \
    EACH(tile, tiles) EACH(pair, pooled / 2) \
        product(sums[tile][2 * pair], sums[tile][2 * pair + 1], a[2 * pair], a[2 * pair + 1], b[tile])

/* The x of one member of this quad. */
INLINE floats from_member(floats x, int member) {
    FloatLanes v = {x};
    EACH_LANE(i)
        asm volatile("shfl.sync.idx.b32 %0, %0, %1, 0x1c1f, 0xffffffff;" : "+f"(v.lane[i]) : "r"(member));
    return v.all;
}

/* Of two members, the lower gets the sum of both `low`s, and the upper that of both `high`s. */
INLINE floats add_across(floats low, floats high, int distance) {
    const bool is_upper = WORKER & distance;
    return (is_upper ? high : low) + from_member(is_upper ? low : high, (WORKER & 3) ^ distance);
}

#define CHAIN(inputs, source, units, in_matrix, in_bias, target, width, matrix, bias) { \
    enum { tiles = width / 8, pooled = 4 * LANES }; \
    const int member = WORKER & 3, quad = WORKER >> 2 & 7; \
    floats given[4][inputs]; \
    float sums[tiles][pooled][2]; \
    EACH(giver, 4) EACH(i, inputs) given[giver][i] = from_member(values[i], giver); \
    EACH(tile, tiles) EACH(who, pooled) EACH(j, 2) \
        sums[tile][who][j] = weights[bias + (2 * member + j) * tiles + tile]; \
    EACH(step, units / 8) { \
        const int row = 8 * step + 2 * member; \
        Split a[pooled], b[tiles]; \
        EACH(giver, 4) { \
            FloatLanes unit[2]; \
            EACH(k, 2) { \
                floats z = weights[in_bias + row + k]; \
                EACH(i, inputs) z += given[giver][i] * AT(in_matrix, units, i, row + k); \
                unit[k].all = bare_tanh(z); \
            } \
            EACH_LANE(i) a[4 * i + giver] = split(unit[0].lane[i], unit[1].lane[i]); \
        } \
        EACH(tile, tiles) b[tile] = split(AT(matrix, width, row, quad * tiles + tile), \
                                          AT(matrix, width, row + 1, quad * tiles + tile)); \
        ALL_TILES(BY_TAILS) ALL_TILES(BY_HEADS) \
    } \
    EACH(giver, 4) EACH(j, 2) EACH(tile, tiles) { \
        FloatLanes z; \
        EACH_LANE(i) z.lane[i] = sums[tile][4 * i + giver][j]; \
        values[target + (2 * giver + j) * tiles + tile] = bare_tanh(z.all); \
    } \
}

#define AFTER_CHAIN(source, rows, target, width, matrix, bias, formula) \
    EACH(column, width) { \
        floats parts[4] = {-0.0f, -0.0f, -0.0f, -0.0f}; \
        EACH(i, rows / 4) EACH(giver, 4) \
            parts[giver] += values[source + giver * (rows / 4) + i] \
                          * AT(matrix, width, (WORKER & 3) * (rows / 4) + i, column); \
        floats z = add_across(add_across(parts[0], parts[1], 1), add_across(parts[2], parts[3], 1), 2); \
        z += bias == ACCUMULATE ? values[target + column] : (floats)weights[bias + column]; \
        values[target + column] = formula; \
    }
#endif
