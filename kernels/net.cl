/* The net, as a list of steps over one array of values. Its weights are data.
 *
 * Defined before this file, from the net's shape:
 *   WEIGHTS, VALUES, FIRST_OUTPUT  sizes, and where the outputs end up among the values
 *   NET_FOLDS                      a FOLD for each layer that reads a fixed input
 *   NET_STEPS                      INPUT, DENSE and ACTIVATE steps, in order
 * and from the layout: TILE, the sums kept in registers at once, and UNROLL_NET.
 *
 * A matrix is stored one source value a row, with rows padded to four floats. */

#define PADDED(width) (((width) + 3) / 4 * 4)
#define ACCUMULATE -1 /* in place of a bias: add to what an earlier DENSE left */

#ifdef UNROLL_NET
#define NET_LOOP _Pragma("unroll") for
#define ROW_LOOP _Pragma("unroll") for
#else
#define NET_LOOP _Pragma("nounroll") for
#define ROW_LOOP _Pragma("unroll 4") for
#endif

#define DENSE_TILE(source, rows, target, width, matrix, bias, first, count) { \
    floats sums[TILE]; \
    _Pragma("unroll") for (int j = 0; j < (count); j++) \
        sums[j] = bias == ACCUMULATE ? values[target + first + j] : (floats)weights[bias + first + j]; \
    ROW_LOOP (int i = 0; i < rows; i++) \
        _Pragma("unroll") for (int j = 0; j < (count); j++) \
            sums[j] += values[source + i] * weights[matrix + i * PADDED(width) + first + j]; \
    _Pragma("unroll") for (int j = 0; j < (count); j++) values[target + first + j] = sums[j]; \
}

#define DENSE(source, rows, target, width, matrix, bias) \
    NET_LOOP (int first = 0; first + TILE <= width; first += TILE) \
        DENSE_TILE(source, rows, target, width, matrix, bias, first, TILE) \
    if (width % TILE) \
        DENSE_TILE(source, rows, target, width, matrix, bias, width / TILE * TILE, width % TILE)

#define ACTIVATE(target, width, formula) \
    ROW_LOOP (int j = 0; j < width; j++) { floats z = values[target + j]; values[target + j] = formula; }

#define INPUT(target, column, basis) values[target] = job->factors[column] * setting.basis;

/* Depth, width and wear are the same for a whole job, so they go into the biases once. */
#define FOLD(width, matrix, bias) \
    for (int j = WORKER; j < width; j += WORKERS) \
        for (int i = 0; i < INPUTS; i++) \
            weights[bias + j] += job->factors[i] * weights[matrix + i * PADDED(width) + j];

INLINE void fold_fixed_inputs(JOB_SPACE const Job *job, __local float *weights) { NET_FOLDS }

INLINE void run_net(JOB_SPACE const Job *job, __local const float *weights, Setting setting,
                    floats *outputs) {
    floats values[VALUES];
    NET_STEPS
    #pragma unroll
    for (int i = 0; i < OUTPUTS; i++) outputs[i] = values[FIRST_OUTPUT + i];
}
