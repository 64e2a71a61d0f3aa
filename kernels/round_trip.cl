/* For the benchmark only: the method as it was published, with one kernel for each operator
 * and no limits or elitism. -D POPULATION.
 *
 * `from` and `to` hold each job's individuals, as (speed gene, feed gene, fitness, unused). */

float uniform(uint seed, uint draw) {
    uint x = seed * 0x9e3779b9u + get_global_id(0) * 4u + draw;
    x = (x ^ (x >> 16)) * 0x85ebca6bu;
    x = (x ^ (x >> 13)) * 0xc2b2ae35u;
    return (x >> 8) / 16777216.0f;
}

__kernel void selection(__global const float4 *from, __global float4 *to, uint seed) {
    __global const float4 *population = from + get_global_id(0) / POPULATION * POPULATION;
    float4 best = (float4)(0, 0, -INFINITY, 0);
    for (int i = 0; i < 3; i++) {
        float4 entrant = population[(int)(uniform(seed, i) * POPULATION)];
        if (entrant.z > best.z) best = entrant;
    }
    to[get_global_id(0)] = best;
}

__kernel void crossover(__global const float4 *from, __global float4 *to, uint seed) {
    int i = get_global_id(0);
    to[i] = from[i] + (uniform(seed, 0) < 0.8f ? uniform(seed, 1) : 0.0f) * (from[i ^ 1] - from[i]);
}

__kernel void mutation(__global const float4 *from, __global float4 *to, uint seed) {
    float4 child = from[get_global_id(0)];
    if (uniform(seed, 0) < 0.05f) child.x += (uniform(seed, 1) - 0.5f) * 0.3f;
    if (uniform(seed, 2) < 0.05f) child.y += (uniform(seed, 3) - 0.5f) * 0.3f;
    to[get_global_id(0)] = clamp(child, 0.0f, 1.0f);
}
