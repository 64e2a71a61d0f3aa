/* The same GA for a model that the host scores: one launch a generation, one work-item
 * a chunk of a job. The host turns `ticks` into `scores` between `offer` and `judge`.
 * The -D names are those of job.cl and operators.cl, with LANES at 1.
 *
 *   jobs, answers, progress_at, running  one for each job
 *   populations                          two for each job: the even and the odd generation's
 *   children, ticks                      one for each individual of each job
 *   scores                               OUTPUTS floats for each of those */

#define POPULATION_OF(generation) (populations + 2 * index + ((generation) & 1))

__kernel void offer(__global const Job *jobs, __global const Population *populations,
                    __global Child *children, __global float2 *ticks,
                    const Options options, const int generation) {
    const int chunk = get_global_id(0), index = get_global_id(1);
    Child child = propose(jobs + index, POPULATION_OF(generation + 1), chunk, generation, options);
    Setting setting = decode(jobs + index, child.genes);
    children[index * CHUNKS + chunk] = child;
    ticks[index * CHUNKS + chunk] = (float2)(setting.speed, setting.feed);
}

/* A job's population is final once `progress_at` is PATIENCE generations behind. */
__kernel void judge(__global const Job *jobs, __global Population *populations,
                    __global const Child *children, __global const float *scores,
                    __global int *progress_at, __global const int *running,
                    const int generation) {
    const int chunk = get_global_id(0), index = get_global_id(1), slot = index * CHUNKS + chunk;
    Child child = children[slot];
    uints ranks = UINT_MAX;
    if (running[index]) {
        floats outputs[OUTPUTS];
        for (int i = 0; i < OUTPUTS; i++) outputs[i] = scores[slot * OUTPUTS + i];
        ranks = rank(jobs + index, decode(jobs + index, child.genes), outputs);
        if (generation > STARTS_JOIN_AT && progressed(jobs + index, POPULATION_OF(generation + 1), child, ranks, chunk))
            atomic_max(progress_at + index, generation);
    }
    survive(jobs + index, POPULATION_OF(generation + 1), POPULATION_OF(generation), chunk, generation, child.genes, ranks);
}

__kernel void conclude(__global const Job *jobs, __global const Population *populations,
                       __global Answer *answers, const int generations) {
    const int index = get_global_id(0);
    answers[index] = champion(jobs + index, POPULATION_OF(generations + 1), generations);
}
