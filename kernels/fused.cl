/* The whole GA, net included, for every job in one launch. WORKERS work-items share a job:
 *
 *   vector layout (CPU)     one work-item a job, LANES individuals to a vector
 *   group layout (GPU)      one work-group a job
 *   pipeline layout (FPGA)  -D SINGLE_TASK: one work-item loops over all jobs
 *
 * -D WORKERS, WORKER: their number, and this one's place among them. -D EVOLVE: the kernel's name.
 *
 *   jobs         a Job (job.cl) for each job. Its first float says where its weights start
 *   all_weights  WEIGHTS floats for each net (net.cl)
 *   answers      an Answer for each job
 *
 * With `tracing`, each job's first generation is written to `trace` as rows of
 * speed ticks, feed ticks and outputs, for the host to compare with onnxruntime. */

#if WORKERS > 1
#define SYNC() barrier(CLK_LOCAL_MEM_FENCE)
#define MARK(flag, generation) atomic_max(flag, generation)
#else
#define SYNC()
#define MARK(flag, generation) (*(flag) = generation)
#endif

INLINE void write_trace(__global float *rows, int chunk, Setting setting, const floats *outputs) {
    #pragma unroll
    for (int column = 0; column < 2 + OUTPUTS; column++) {
        FloatLanes value = {column == 0 ? setting.speed : column == 1 ? setting.feed : outputs[column - 2]};
        for (int i = 0; i < LANES && chunk * LANES + i < POPULATION; i++)
            rows[(chunk * LANES + i) * (2 + OUTPUTS) + column] = value.lane[i];
    }
}

#ifdef SINGLE_TASK
__attribute__((max_global_work_dim(0)))
#else
__attribute__((reqd_work_group_size(WORKERS, 1, 1)))
#endif
__kernel void EVOLVE(__global const float *restrict jobs, __global const float *restrict all_weights,
                     __global Answer *restrict answers, __global float *restrict trace,
                     const Options options, const int job_count, const int tracing) {
    __local union { Job fields; float floats_[sizeof(Job) / 4]; } staged;
    __local float weights[WEIGHTS] __attribute__((aligned(16)));
    __local Population populations[2];
    /* The last even and odd generation with progress: one is read while the other is written. */
    __local int progress_at[2];
    __local const Job *job = &staged.fields;

#ifdef SINGLE_TASK
    for (int index = 0; index < job_count; index++)
#else
    const int index = get_group_id(0);
#endif
    {
        __global const float *row = jobs + index * (sizeof(Job) / 4);
        __global const float *own_weights = all_weights + (int)row[0];
        for (int i = WORKER; i < sizeof(Job) / 4; i += WORKERS) staged.floats_[i] = row[i];
        for (int i = WORKER; i < WEIGHTS; i += WORKERS) weights[i] = own_weights[i];
        if (WORKER == 0) progress_at[0] = progress_at[1] = 0;
        SYNC();
        fold_weights(job, weights);
        SYNC();

        int generation = 0, quiet = 0;
        for (; generation < options.generations && quiet < PATIENCE; generation++) {
            __local Population *parents = &populations[~generation & 1], *next = &populations[generation & 1];
            const bool watching = options.stop_early && generation > STARTS_JOIN_AT;
            for (int turn = 0; turn < (CHUNKS + WORKERS - 1) / WORKERS; turn++) {
                int chunk = turn * WORKERS + WORKER;
                if (CHUNKS % WORKERS && chunk >= CHUNKS) break;
                Child child = propose(job, parents, chunk, generation, options);
                Setting setting = decode(job, child.genes);
                floats outputs[OUTPUTS];
                run_net(job, weights, setting, outputs);
                uints ranks = rank(job, setting, outputs);
                survive(job, parents, next, chunk, generation, child.genes, ranks);
                if (watching && progressed(job, parents, child, ranks, chunk))
                    MARK(&progress_at[generation & 1], generation);
                if (tracing && generation == 0)
                    write_trace(trace + index * POPULATION * (2 + OUTPUTS), chunk, setting, outputs);
            }
            SYNC();
            if (watching)
                quiet = progress_at[generation & 1] == generation ? 0 : quiet + 1;
        }
        if (WORKER == 0) answers[index] = champion(job, &populations[~generation & 1], generation);
    }
}
