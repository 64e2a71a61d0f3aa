/* The net, as a list of steps over one array of values. Its weights are data.
 *
 * Defined before this file, from the net's shape:
 *   WEIGHTS, VALUES, FIRST_OUTPUT  sizes, and where the outputs end up among the values
 *   NET_FOLDS                      what is worked into the weights once a job, in order
 *   NET_STEPS                      INPUT, CHAIN, AFTER_CHAIN, DENSE and UNIT steps, in order
 * and from the layout: TILE, the sums kept in registers at once, and UNROLL_NET.
 *
 * A matrix is stored one source value a row. Rows of three or more are padded to four floats. */

#define PADDED(width) ((width) > 2 ? ((width) + 3) / 4 * 4 : (width))
#define AT(matrix, width, row, column) weights[matrix + (row) * PADDED(width) + (column)]
#define ACCUMULATE -1 /* in place of a bias: add to what an earlier DENSE left */

#ifdef UNROLL_NET
#define NET_LOOP _Pragma("unroll") for
#else
#define NET_LOOP _Pragma("nounroll") for
#endif

/* pip's PoCL reports AVX-512 on processors that it compiles AVX2 for, and eight sums then spill. */
#if defined(__AVX2__) && !defined(__AVX512F__) && TILE > 4
#undef TILE
#define TILE 4
#endif

/* A multiply-add waits for the one before it, so a narrow tile keeps several partial sums. */
#define WAYS(rows, count) (rows < 8 || 2 * (count) > TILE ? 1 : 4 * (count) > TILE ? 2 : 4)

#define ADD_ROW(way, source, matrix, width, row, first, count) \
    EACH(j, count) sums[way][j] += values[source + row] * AT(matrix, width, row, first + j);

/* `formula` is the activation, in z. */
#define DENSE_TILE(source, rows, target, width, matrix, bias, formula, first, count) { \
    floats sums[4][TILE]; \
    EACH(way, WAYS(rows, count)) EACH(j, count) \
        sums[way][j] = way ? (floats)-0.0f \
            : bias == ACCUMULATE ? values[target + first + j] : (floats)weights[bias + first + j]; \
    NET_LOOP (int i = 0; i + 4 <= rows; i += 4) \
        EACH(k, 4) ADD_ROW(k % WAYS(rows, count), source, matrix, width, i + k, first, count) \
    EACH(k, rows % 4) ADD_ROW(0, source, matrix, width, rows / 4 * 4 + k, first, count) \
    EACH(j, count) { \
        floats z = sums[0][j]; \
        EACH(way, WAYS(rows, count) - 1) z += sums[way + 1][j]; \
        values[target + first + j] = formula; \
    } \
}

#define DENSE(source, rows, target, width, matrix, bias, formula) \
    NET_LOOP (int first = 0; first + TILE <= width; first += TILE) \
        DENSE_TILE(source, rows, target, width, matrix, bias, formula, first, TILE) \
    if (width % TILE) \
        DENSE_TILE(source, rows, target, width, matrix, bias, formula, width / TILE * TILE, width % TILE)

/* Two first layers of tanh units, and a later one's product with the second. tensor_cores.cl may
 * have its own. */
#ifndef CHAIN
#define CHAIN(inputs, source, units, in_matrix, in_bias, target, width, matrix, bias) \
    DENSE(0, inputs, source, units, in_matrix, in_bias, bare_tanh(z)) \
    DENSE(source, units, target, width, matrix, bias, bare_tanh(z))
#define AFTER_CHAIN DENSE
#endif

/* One unit of a layer that is mostly zeros. */
#define UNIT(target, sum, formula) { floats z = sum; values[target] = formula; }

#define INPUT(target, column, basis) values[target] = job->factors[column] * setting.basis;

/* A work-item keeps to its own columns, so the folds need no barrier between them. */
#define OWN_COLUMNS(width) for (int j = WORKER; j < width; j += WORKERS)

/* Depth, width and wear are the same for a whole job, so they go into the biases. */
#define FOLD(width, matrix, bias) \
    OWN_COLUMNS(width) \
        for (int i = 0; i < INPUTS; i++) weights[bias + j] += job->factors[i] * AT(matrix, width, i, j);

/* A unit that reads nothing else is worked out once, and its value takes the place of its bias. */
#define FOLD_UNIT(column, bias, formula) \
    if (column % WORKERS == WORKER) { \
        floats z = weights[bias + column]; \
        FloatLanes value = {formula}; \
        weights[bias + column] = value.lane[0]; \
    }

/* The weights on both sides of a bare_tanh make it a tanh. */
#define INTO_TANH(rows, width, matrix) \
    OWN_COLUMNS(width) for (int i = 0; i < rows; i++) AT(matrix, width, i, j) *= TANH_RATE;

#define FROM_TANH(rows, width, matrix, bias) \
    OWN_COLUMNS(width) { \
        float total = 0.0f; \
        for (int i = 0; i < rows; i++) { \
            total += AT(matrix, width, i, j); \
            AT(matrix, width, i, j) *= TANH_GAIN; \
        } \
        if (TANH_OFFSET != 0.0f) weights[bias + j] += TANH_OFFSET * total; \
    }

INLINE void fold_weights(JOB_SPACE const Job *job, __local float *weights) { NET_FOLDS }

INLINE void run_net(JOB_SPACE const Job *job, __local const float *weights, Setting setting,
                    floats *outputs) {
    floats values[VALUES];
    NET_STEPS
    EACH(i, OUTPUTS) outputs[i] = values[FIRST_OUTPUT + i];
}
