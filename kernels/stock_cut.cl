/* Takes each patch of the height map through its segments, and tallies what each one removes.
 *
 * -D STRIPS: the tool's width is divided into so many, each with its own depth.
 * -D SKIM_MM: a wall thinner than this is the rounding of a path that was cut before. */

#define THINNEST 0.002f /* a thinner layer stays, until a ramp has made it thicker */
enum { IS_NEAR = 1, END_CUTS = 2, IN_STOCK = 4, TOO_DEEP = 8 };

/* Zeros mean that nothing was met. Lengths are the bits of positive floats, which sort alike. */
typedef struct {
    uint flags, depth_low, depth_high; /* the sum of all depths in steps, in two halves */
    uint left, right;                  /* the band's ends, each from the tool's other side */
    uint slice_left, slice_right;      /* of a bull: the same, from its side at a point's height */
    uint inward;                       /* ABOVE_ALL less the squared distance from the axis */
    uint tops[STRIPS];                 /* the highest contact above the tip */
} Tally;
#define ABOVE_ALL 0x7f000000u

#define OWN_STRIPS (LANES * ROWS == 1 ? 1 : STRIPS)
#define RAISE(held, value) held = (value) > (held) ? (value) : (held)

#if LANES == 1
INLINE uint lane_bits(ints truths) { return truths != 0; }
#else
INLINE uint lane_bits(ints truths) {
    UintLanes lanes = {BITS(truths & ((ints)1 << chunk_slots(0)), uint)};
    uint bits = 0;
    EACH_LANE(i) bits |= lanes.lane[i];
    return bits;
}
#endif
#ifdef CLANG_VECTORS
#define LAST_LANE(bits) (31 - __builtin_clz(bits))
#else
#define LAST_LANE(bits) (31 - clz(bits))
#endif

/* A row's points in a segment's frame, and where on it the tool comes nearest. */
typedef struct { floats along, across, nearest, distance_squared; } Place;

INLINE Place place_of(Sweep s, floats x, floats y) {
    x -= s.x, y -= s.y;
    floats along = x * s.east + y * s.north, across = y * s.east - x * s.north;
    floats nearest = within(along, 0.0f, s.length), past = along - nearest;
    return (Place){along, across, nearest, past * past + across * across};
}

/* What a patch adds to a segment's tally, by lane. Only the strips from first to last are set. */
typedef struct {
    uints flags, depth, left, right, slice_left, slice_right, inward;
    uint tops[OWN_STRIPS];
    int first_strip, last_strip;
} Findings;

INLINE void raise_lanes(uints *held, uints value, ints where) {
    *held = where & (value > *held) ? value : *held;
}

/* Gives the row's new heights. */
INLINE floats cut_row(Sweep s, Cutter c, Place p, floats height, float cell, float alarm,
                      Findings *found) {
    ints is_cut = (p.distance_squared < c.radius * c.radius)
                & (height > larger(s.lowest, 0) + THINNEST);
    if (is_ball(c)) is_cut &= ball_passes_under(s, c, p.along, p.across, height - THINNEST);
    if (!any_lane(is_cut)) return height;
    floats least_rise = rises(c, p.distance_squared), surface = s.lowest + least_rise;
    if (!is_flat(c) && !is_ball(c)) {
        is_cut &= height > surface + THINNEST;
        if (!any_lane(is_cut)) return height;
    }

    floats tip = s.z, first_tip = s.z, touch_squared = p.distance_squared;
    if (s.slope != 0) {
        floats half_chord = roots(c.radius * c.radius - p.across * p.across);
        floats enters = within(p.along - half_chord, 0.0f, s.length);
        floats leaves = within(p.along + half_chord, 0.0f, s.length);
        floats travel = travel_when_lowest(s, c, p.along, p.across, half_chord, enters, leaves);
        touch_squared = (travel - p.along) * (travel - p.along) + p.across * p.across;
        first_tip = tip = s.z + s.slope * travel;
        surface = tip + rises(c, touch_squared);
        if (!is_flat(c))
            first_tip = tip_at_first_touch(s, c, p.along, p.across, height, enters, travel);
    }
    surface = whole_steps(surface);
    floats depth = height - surface;
    is_cut &= depth > THINNEST;
    if (!any_lane(is_cut)) return height;

    /* A point is engaged if the tool gets a skim past it, on this segment or as it goes on. */
    float core = c.radius - SKIM_MM, sure = larger(c.radius - alarm, 0.5f * c.radius);
    floats beyond = p.along - s.length;
    floats ahead = beyond * (s.east * s.next_east + s.north * s.next_north)
                 + p.across * (s.east * s.next_north - s.north * s.next_east);
    floats next_squared = ahead > 0.0f ? beyond * beyond + p.across * p.across - ahead * ahead
                                       : (floats)FAR;
    floats closest_squared = at_most(p.distance_squared, next_squared);
    closest_squared = at_least(closest_squared, p.across * p.across);
    ints is_engaged = is_cut & (closest_squared < core * core);

    floats top = at_least(height - first_tip, (floats)THINNEST);
    floats tip_over = s.z + s.slope * p.nearest;
    /* Going down, the tool's middle may have met the point before its back did. */
    if (s.slope < 0)
        touch_squared = height > tip_over + least_rise ? p.distance_squared : touch_squared;
    float end = c.flat_radius + cell;
    ints end_cuts = (ints)(s.slope < -1e-3f ? -1 : 0) & (p.distance_squared < end * end)
                  & (height > tip_over) & (tip > 0.0f);
    ints in_stock = (p.distance_squared < sure * sure) & (depth > smaller(alarm, 0.05f));
    ints too_deep = (closest_squared < sure * sure) & (top > c.flute_length + SKIM_MM);
    ints flags = (end_cuts ? (ints)END_CUTS : (ints)0) | (in_stock ? (ints)IN_STOCK : (ints)0)
               | (too_deep ? (ints)TOO_DEEP : (ints)0);

    found->flags |= is_engaged ? BITS(flags, uint) : (uints)0;
    found->depth += is_cut ? BITS(CONVERT(depth * STEPS_PER_MM, int), uint) : (uints)0;
    raise_lanes(&found->left, BITS(c.radius + p.across, uint), is_engaged);
    raise_lanes(&found->right, BITS(c.radius - p.across, uint), is_engaged);
    if (is_bull(c)) {
        floats radius = radii_at(c, top);
        raise_lanes(&found->slice_left, BITS(positive(radius + p.across), uint), is_engaged);
        raise_lanes(&found->slice_right, BITS(positive(radius - p.across), uint), is_engaged);
    }
    raise_lanes(&found->inward, ABOVE_ALL - BITS(touch_squared, uint), is_engaged);

    UintLanes tops = {BITS(top, uint)};
    floats place = within((c.radius + p.across) * c.strips_per_mm, 0.0f, STRIPS - 1);
    UintLanes strips = {BITS(CONVERT(place, int), uint)};
    for (uint lanes = lane_bits(is_engaged); lanes;) {
        int i = LANES == 1 ? 0 : LAST_LANE(lanes), strip = strips.lane[i];
        lanes ^= 1u << i;
        RAISE(found->tops[strip % OWN_STRIPS], tops.lane[i]);
        RAISE(found->last_strip, strip);
        found->first_strip = strip < found->first_strip ? strip : found->first_strip;
    }
    return is_cut ? surface : height;
}

INLINE void raise_shared(volatile __global uint *held, uint value) {
    /* A CPU's atomics are slow, and most would change nothing. A GPU waits only for a read. */
    if (LANES == 1 || value > *held) atomic_max(held, value);
}

INLINE uint largest_lane(uints values) {
    UintLanes lanes = {values};
    uint largest = 0;
    EACH_LANE(i) RAISE(largest, lanes.lane[i]);
    return largest;
}

/* Says whether anything was cut. */
INLINE bool add_findings(__global Tally *total, Cutter c, const Findings *found) {
    UintLanes depths = {found->depth}, marks = {found->flags};
    uint depth = 0, flags = IS_NEAR;
    EACH_LANE(i) depth += depths.lane[i], flags |= marks.lane[i];
    if (!depth) return false;
    if (LANES == 1 || flags & ~total->flags) atomic_or(&total->flags, flags);
    if (atomic_add(&total->depth_low, depth) > ~depth) atomic_inc(&total->depth_high);
    if (found->first_strip > found->last_strip) return true;
    raise_shared(&total->left, largest_lane(found->left));
    raise_shared(&total->right, largest_lane(found->right));
    if (is_bull(c)) {
        raise_shared(&total->slice_left, largest_lane(found->slice_left));
        raise_shared(&total->slice_right, largest_lane(found->slice_right));
    }
    raise_shared(&total->inward, largest_lane(found->inward));
    for (int strip = found->first_strip; strip <= found->last_strip; strip++)
        raise_shared(total->tops + strip, found->tops[strip % OWN_STRIPS]);
    return true;
}

/* Material may lie a cell and a half from the nearest point that shows it. */
INLINE bool is_near(Sweep s, Cutter c, Place p, floats height, float clearance, float cell) {
    float grown = clearance + 1.5f * cell;
    ints near = (p.distance_squared < (c.radius + grown) * (c.radius + grown))
              & (height > 0.0f) & (height + clearance >= s.lowest);
    if (!any_lane(near)) return false;
    floats inner = positive(roots(p.distance_squared) - grown);
    return any_lane(near & (height + clearance >= s.lowest + rises(c, inner * inner)));
}

INLINE float highest(const floats *height) {
    floats tops = height[0];
    for (int row = 1; row < ROWS; row++) tops = at_least(tops, height[row]);
    uint top = largest_lane(BITS(tops, uint));
    return top ? as_float(top) : -FAR;
}

__kernel void cut_stock(__global floats *heights, float cell, __global const Sweep *sweeps,
                        __global const Box *boxes, int count, __global const Cutter *cutters,
                        float clearance, float alarm, __global Tally *tallies) {
    Patch patch = own_patch(cell);
    floats height[ROWS], x[ROWS], y[ROWS];
    for (int row = 0; row < ROWS; row++) {
        height[row] = *patch_row(heights, patch, row);
        x[row] = points_x(patch, row), y[row] = points_y(patch, row);
    }
    float top = highest(height);
    float middle_x = 0.5f * (patch.box.x0 + patch.box.x1);
    float middle_y = 0.5f * (patch.box.y0 + patch.box.y1);

    EACH_THAT_REACHES(index, count, top) {
        __global Tally *total = tallies + index;
        bool may_cut = top > sweeps[index].lowest + THINNEST;
        if (!may_cut && total->flags) continue;
        Sweep s = sweeps[index];
        Cutter c = cutters[s.tool];
#if ROWS > 1
        float dx = middle_x - s.x, dy = middle_y - s.y, along = dx * s.east + dy * s.north;
        float across = dy * s.east - dx * s.north;
        float past = along - smaller(larger(along, 0), s.length);
        float gap = root(past * past + across * across) - 0.71f * ROWS * cell;
        if (gap > c.radius + clearance + 1.5f * cell) continue;
        may_cut &= gap < c.radius && top > s.lowest + rise(c, gap);
#endif
        if (may_cut) {
            Findings found = {.first_strip = STRIPS};
            for (int row = 0; row < ROWS; row++) {
                Place place = place_of(s, x[row], y[row]);
                floats after = cut_row(s, c, place, height[row], cell, alarm, &found);
                if (!s.is_probe) height[row] = after;
            }
            if (add_findings(total, c, &found)) {
                top = highest(height);
                continue;
            }
        }
        for (int row = 0; row < ROWS && !total->flags; row++)
            if (is_near(s, c, place_of(s, x[row], y[row]), height[row], clearance, cell))
                atomic_or(&total->flags, IS_NEAR);
    }
    for (int row = 0; row < ROWS; row++) *patch_row(heights, patch, row) = height[row];
}
