/* One search problem: how genes become a setting, and how settings rank.
 * -D INPUTS, OUTPUTS: the model's columns. -D JOB_STRUCT. -D JOB_SPACE says where a job lives.
 *
 * A setting is a whole number of speed ticks and of feed ticks, so the search
 * scores only points that can be published exactly as they are. */

enum { PER_MM, OUTPUT, QUANTITY, NEAREST };

/* job_dtype in edgeopt/search/job.py lists the fields. */
typedef JOB_STRUCT Job;

typedef struct { float speed, feed, allowed, generations; } Answer;
typedef struct { floats speed, feed; } Genes; /* each in 0..1 */
typedef struct { floats speed, feed, n, f, f_per_rev; ints exists; } Setting;
typedef struct { floats low, high; } Span;

#define DISALLOWED 0x80000000u

INLINE Span feed_span(JOB_SPACE const Job *job, floats speed) {
    floats coupling = job->per_rev != 0.0f ? 1.0f / speed : speed;
    Span span = {
        round_up(within(coupling * job->coupled_low, job->feed_low, job->feed_high + 1.0f)),
        round_down(within(coupling * job->coupled_high, job->feed_low - 1.0f, job->feed_high)),
    };
    return span;
}

/* The feed gene spans only what this speed permits, so bounds hold by construction. */
INLINE Setting decode(JOB_SPACE const Job *job, Genes genes) {
    Setting s;
    s.speed = job->speed_low + round_down(genes.speed * (job->speed_high - job->speed_low) + 0.5f);
    #pragma nounroll
    for (int i = 0; i < (int)job->band_count; i++) {
        float below = job->bands[i][0], above = job->bands[i][1];
        floats edge = s.speed - below <= above - s.speed ? (floats)below : (floats)above;
        s.speed = s.speed > below && s.speed < above ? edge : s.speed;
    }
    Span span = feed_span(job, s.speed);
    s.exists = span.low <= span.high;
    s.feed = span.low + round_down(genes.feed * at_least(span.high - span.low, (floats)0.0f) + 0.5f);
    s.n = s.speed * job->n_tick;
    s.f = s.feed * job->f_tick * (job->per_rev != 0.0f ? s.speed : (floats)1.0f);
    s.f_per_rev = s.f / s.n;
    return s;
}

INLINE Genes encode(JOB_SPACE const Job *job, float speed_ticks, float feed_ticks) {
    floats speed = within((floats)speed_ticks, job->speed_low, job->speed_high), one = 1.0f;
    Span span = feed_span(job, speed);
    Genes genes = {
        (speed - job->speed_low) / at_least((floats)(job->speed_high - job->speed_low), one),
        within((feed_ticks - span.low) / at_least(span.high - span.low, one), 0.0f, 1.0f),
    };
    return genes;
}

/* Decides between points of equal rank: less is better. In 0..1. */
INLINE floats off_speed(JOB_SPACE const Job *job, Genes genes) {
    return magnitude(genes.speed - job->preferred_gene);
}

INLINE floats cost(JOB_SPACE const Job *job, Setting s, const floats *outputs) {
    /* Picked by comparison: a computed index would push a GPU's registers out to memory. */
    floats first = 1.0f, second = 0.0f;
    #pragma unroll
    for (int i = 0; i < OUTPUTS; i++) {
        if (job->first_column == i) first = outputs[i];
        if (job->second_column == i) second = outputs[i];
    }
    /* Under G95, each speed comes within a tick of the highest feed. Those points are ties. */
    float top = job->per_rev != 0.0f ? job->coupled_high * job->f_tick : INFINITY;
    floats f = s.f > top * 0.9998f ? (floats)top : s.f;
    if (job->objective == OUTPUT) return job->a * first;
    if (job->objective == PER_MM) return (job->a + job->b / first + job->c * second) / f;
    if (job->objective == QUANTITY) return job->a * s.n + job->b * f + job->c * s.f_per_rev;
    floats n_change = s.n * job->a - 1.0f, f_change = s.f * job->b - 1.0f;
    return n_change * n_change + f_change * f_change;
}

/* How far the power lies above the spindle's curve, as a share of the curve. */
INLINE floats above_curve(JOB_SPACE const Job *job, Setting s, const floats *outputs) {
    floats needed = 0.0f, given = 0.0f;
    #pragma unroll
    for (int i = 0; i < OUTPUTS; i++)
        if (job->power_column == i) needed = outputs[i];
    #pragma nounroll
    for (int i = 1; i < (int)job->curve_count; i++) {
        float from = job->curve[i - 1][0], to = job->curve[i][0], power = job->curve[i - 1][1];
        float slope = (job->curve[i][1] - power) / (to - from);
        given = s.n >= from ? power + slope * (at_most(s.n, (floats)to) - from) : given;
    }
    return at_least(needed / at_least(given, (floats)1e-9f) - 1.0f, (floats)0.0f);
}

/* Lower is better. Allowed points sort by cost; all others follow, by their violation.
 * NaN and infinity count as infinite violation. */
INLINE uints rank(JOB_SPACE const Job *job, Setting s, const floats *outputs) {
    floats value = cost(job, s, outputs), violation = 0.0f;
    floats zeros[2] = {value * 0.0f, 0.0f}; /* unless something is not finite */
    #pragma unroll
    for (int i = 0; i < OUTPUTS; i++) {
        zeros[i & 1] += outputs[i] * 0.0f;
        /* Of a tool's many results, few have a limit. A GPU gains nothing from the test. */
        if (LANES > 2 && job->limits[i][0] == -INFINITY && job->limits[i][1] == INFINITY) continue;
        floats excess = at_least(job->limits[i][0] - outputs[i], outputs[i] - job->limits[i][1]);
        violation += at_least(excess, (floats)0.0f) * job->limits[i][2];
    }
    if (job->curve_count != 0.0f) violation += above_curve(job, s, outputs);
    violation = s.exists && zeros[0] == zeros[1] ? violation : (floats)INFINITY;
    uints ordered = BITS(value, uint) ^ (BITS(BITS(value, int) >> 31, uint) | 0x80000000u);
    return violation > 0.0f ? BITS(violation, uint) | DISALLOWED : ordered >> 1;
}
