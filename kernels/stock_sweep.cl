/* The shape that a tool sweeps along one straight segment.
 *
 * -D CUTTER_STRUCT and SEGMENT_STRUCT come from NumPy. A point lies `along` a segment from its
 * start and `across` it, to the left. The tool's tip is at `travel` from the start.
 * -D STOCKS: so many can be cut at once.
 *
 *   segments, sweeps, flags  one for each segment
 *   cutters                  one for each tool
 *   boxes                    each segment's, in the lowest level (stock_grid.cl) */

CUTTER_STRUCT
SEGMENT_STRUCT

/* A set of stocks has a byte for each, as their flags do. */
#define ONLY(stock) (1u << 8 * (stock))
#define EVERY_STOCK (0x01010101u >> 8 * (4 - STOCKS))

/* A segment in its own frame. A plunge is a very short and very steep one.
 * edgeopt/stock/worker.py has the size of this, and of a Tally. */
typedef struct {
    float x, y, z, east, north, length, slope, cosine, lowest;
    float next_east, next_north; /* where the path goes on to, or 0 */
    uint probes; /* the stocks from which it removes nothing */
    int tool, is_vertical;
    int joins_last; /* the two are one stretch of cutting */
} Sweep;

#define SHORTEST 1e-4f

INLINE bool is_vertical(Segment s) {
    float dx = s.end[0] - s.start[0], dy = s.end[1] - s.start[1], dz = s.end[2] - s.start[2];
    return (dx * dx + dy * dy) * 1e4f < dz * dz;
}

INLINE bool joins(Segment a, Segment b) {
    float gap_squared = 0;
    EACH(i, 3) gap_squared += (b.start[i] - a.end[i]) * (b.start[i] - a.end[i]);
    return gap_squared < 1e-4f && a.tool == b.tool && !((a.probes ^ b.probes) & ONLY(0))
        && !is_vertical(a) && !is_vertical(b);
}

INLINE float3 heading_and_length(Segment s) {
    float dx = s.end[0] - s.start[0], dy = s.end[1] - s.start[1], squared = dx * dx + dy * dy;
    if (squared <= SHORTEST * SHORTEST) return (float3)(1, 0, SHORTEST);
    float inverse = inverse_root(squared);
    return (float3)(dx * inverse, dy * inverse, squared * inverse);
}

INLINE bool is_known(Segment s, int tools) {
    bool known = s.tool >= 0 && s.tool < tools;
    EACH(i, 3) known &= s.start[i] * s.start[i] + s.end[i] * s.end[i] < 1e10f;
    return known;
}

__kernel void lay_out_sweeps(__global const Segment *segments, int count,
                             __global const Cutter *cutters, int tools, float reach,
                             __global Sweep *sweeps, __global Boxes *boxes, __global uint *flags) {
    int index = get_global_id(0);
    if (index >= count) return;
    Segment s = segments[index];
    if (!is_known(s, tools) || !(cutters[s.tool].radius > 0)) {
        sweeps[index] = (Sweep){.tool = -1};
        flags[index] = 0;
        set_box(boxes, index, (Box){FAR, FAR, -FAR, -FAR, FAR});
        return;
    }
    /* Where another map measures a tool, this one need not look for what is near it. */
    flags[index] = cutters[s.tool].is_measured != 0 ? 0 : EVERY_STOCK;
    float3 own = heading_and_length(s), next = 0;
    for (int i = index + 1; i < count && i < index + 4 && next.z <= SHORTEST; i++) {
        if (!joins(segments[i - 1], segments[i])) break;
        next = heading_and_length(segments[i]);
    }
    if (!(next.z > SHORTEST)) next = 0;
    float lowest = smaller(s.start[2], s.end[2]), r = cutters[s.tool].radius + reach;
    float slope = (s.end[2] - s.start[2]) * reciprocal(own.z);
    sweeps[index] = (Sweep){
        s.start[0], s.start[1], s.start[2], own.x, own.y, own.z,
        slope, inverse_root(1 + slope * slope), lowest, next.x, next.y,
        s.probes, s.tool, is_vertical(s), index > 0 && joins(segments[index - 1], s)};
    set_box(boxes, index, (Box){
        smaller(s.start[0], s.end[0]) - r, smaller(s.start[1], s.end[1]) - r,
        larger(s.start[0], s.end[0]) + r, larger(s.start[1], s.end[1]) + r, lowest - reach});
}

/* A tool is a flat end, then a rounded corner or a cone, then a cylinder of any height. */
INLINE bool is_flat(Cutter c) { return c.flat_radius >= c.radius; }
INLINE bool is_ball(Cutter c) { return c.corner >= c.radius; }
INLINE bool is_bull(Cutter c) { return c.corner > 0 && !is_ball(c); }

/* The height of its surface above the tip, at a distance from its axis. */
INLINE float rise(Cutter c, float distance) {
    float out = larger(smaller(distance, c.radius) - c.flat_radius, 0);
    return c.corner > 0 ? c.corner - root(c.corner * c.corner - out * out) : out * c.cone_slope;
}
INLINE floats rises(Cutter c, floats distance_squared) {
    if (is_flat(c)) return 0.0f;
    if (is_ball(c)) return c.corner - roots(c.corner * c.corner - distance_squared);
    /* Most of a face mill is flat, and needs no root. */
    if (!lane_bits(distance_squared >= 0.99f * c.flat_radius * c.flat_radius)) return rise(c, 0);
    floats out = positive(roots(distance_squared) - c.flat_radius);
    return c.corner > 0 ? c.corner - roots(c.corner * c.corner - out * out) : out * c.cone_slope;
}

/* The radius of a tool with a rounded corner, at these heights above its tip. */
INLINE floats radii_at(Cutter c, floats height) {
    if (!lane_bits(height < c.corner)) return c.flat_radius + root(c.corner * c.corner);
    floats under = positive(c.corner - height);
    return c.flat_radius + roots(c.corner * c.corner - under * under);
}

/* Whether a ball passes under these heights. It takes no root, and so spares most rows theirs. */
INLINE ints ball_passes_under(Sweep s, Cutter c, floats along, floats across, floats height) {
    floats up = height - (s.z + c.radius);
    up = at_most(up, s.slope * within(along, 0.0f, s.length));
    floats travel = within((along + up * s.slope) * (s.cosine * s.cosine), 0.0f, s.length);
    floats past = along - travel, over = up - s.slope * travel;
    return past * past + across * across + over * over < c.radius * c.radius;
}

/* Whether the tool's surface over each point still falls downhill of this travel. */
INLINE ints still_falls(Sweep s, Cutter c, floats along, floats across, floats travel) {
    floats past = travel - along, distance_squared = past * past + across * across;
    floats out = roots(distance_squared) - c.flat_radius;
    floats up = c.corner > 0 ? out * past : c.cone_slope * past;
    floats run_squared = c.corner > 0 ? c.corner * c.corner - out * out : (floats)1.0f;
    return (past * s.slope > 0.0f) | (out < 0.0f)
         | (up * up < (s.slope * s.slope) * distance_squared * run_squared);
}

/* The travel, between `enters` and `leaves`, at which the tool is lowest over each `wanted` point. */
INLINE floats travel_when_lowest(Sweep s, Cutter c, floats along, floats across, floats half_chord,
                                 floats enters, floats leaves, ints wanted) {
    floats uphill = s.slope < 0 ? enters : leaves, downhill = s.slope < 0 ? leaves : enters;
    if (is_flat(c)) return downhill;
    if (is_ball(c)) {
        floats tangent = along - half_chord * (s.slope * s.cosine);
        return at_most(at_least(tangent, enters), leaves);
    }
    /* The height is convex in the travel. Mostly it is lowest at an end. */
    ints is_last = still_falls(s, c, along, across, downhill);
    ints is_between = still_falls(s, c, along, across, uphill) & !is_last;
    floats end = is_last ? downhill : uphill;
    if (!lane_bits(is_between & wanted)) return end;
    for (int i = 0; i < 10; i++) {
        floats middle = 0.5f * (uphill + downhill);
        ints falls = still_falls(s, c, along, across, middle);
        uphill = falls ? middle : uphill;
        downhill = falls ? downhill : middle;
    }
    return is_between ? downhill : end;
}

/* The tip's height when the tool first touches each point's top, or a little less. */
INLINE floats tip_at_first_touch(Sweep s, Cutter c, floats along, floats across, floats height,
                                 floats before, floats after) {
    if (is_ball(c) && s.slope * s.slope < 16) {
        floats over_centre = height - (s.z + s.slope * along) - c.radius;
        float secant_squared = 1 + s.slope * s.slope;
        floats spare = secant_squared * (c.radius * c.radius - across * across)
                     - over_centre * over_centre;
        floats past = (over_centre * s.slope - roots(spare)) * (s.cosine * s.cosine);
        floats travel = over_centre > s.slope * past ? before : at_least(along + past, before);
        return s.z + s.slope * at_most(travel, after);
    }
    for (int i = 0; i < 6; i++) {
        floats middle = 0.5f * (before + after), past = middle - along;
        ints touches = s.z + s.slope * middle + rises(c, past * past + across * across) < height;
        before = touches ? before : middle;
        after = touches ? middle : after;
    }
    return s.z + s.slope * (s.slope < 0 ? after : before);
}
