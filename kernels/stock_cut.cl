/* Takes each patch of the height map through its segments, and tallies what each one removes.
 *
 * Several stocks are cut in one pass. They differ only near their faces, so once a tool has gone
 * below those, a patch is the same in all of them. It is then cut once, into a tally that they share.
 *
 * -D STRIPS: the tool's width is divided into so many, each with its own depth.
 * -D SKIM_MM: a wall thinner than this is the rounding of a path that was cut before.
 *
 *   bottoms  one for each stock
 *   tallies  one for each segment: first those that all stocks share, and then each stock's
 *   flags    one for each segment, with a byte for each stock */

#define THINNEST 0.002f /* a thinner layer stays, until a ramp has made it thicker */
enum { IS_NEAR = 1, END_CUTS = 2, IN_STOCK = 4, TOO_DEEP = 8 };

/* Zeros mean that nothing was met. Lengths are the bits of positive floats, which sort alike. The
 * flags are kept apart, so that a vector of them can be read at once. */
typedef struct {
    uint depth_low, depth_high;        /* the sum of all depths in steps, in two halves */
    uint left, right;                  /* the band's ends, each from the tool's other side */
    uint slice_left, slice_right;      /* of a bull: the same, from its side at a point's height */
    uint inward;                       /* ABOVE_ALL less the squared distance from the axis */
    uint tops[STRIPS];                 /* the highest contact above the tip */
} Tally;
#define ABOVE_ALL 0x7f000000u

#define OWN_STRIPS (BLOCKS == 1 ? 1 : STRIPS)
#define RAISE(held, value) held = (value) > (held) ? (value) : (held)

/* A block's points in a segment's frame, and where on it the tool comes nearest. */
typedef struct { floats along, across, nearest, distance_squared; } Place;

INLINE Place place_of(Sweep s, Points points) {
    floats x = points.x - s.x, y = points.y - s.y;
    floats along = x * s.east + y * s.north, across = y * s.east - x * s.north;
    floats nearest = within(along, 0.0f, s.length), past = along - nearest;
    return (Place){along, across, nearest, past * past + across * across};
}

/* What a patch adds to a segment's tally, by lane. Under a level floor most contacts have one
 * top, and only set their strip's bit. Any other raises its strip's `tops`, with a bit in `strips`. */
typedef struct {
    uints flags, depth, left, right, slice_left, slice_right, inward, usual_strips;
    float usual_top;
    uint strips;
} Findings;

INLINE void raise_lanes(uints *held, uints value, ints where) {
    value = where ? value : (uints)0;
    *held = value > *held ? value : *held;
}

/* Gives the block's new heights. The stock has no material under its `bottom`. */
INLINE floats cut_block(Sweep s, Cutter c, Place p, floats height, float bottom, float cell,
                        float alarm, Findings *found, uints *tops) {
    ints is_cut = (p.distance_squared < c.radius * c.radius)
                & (height > larger(s.lowest, bottom) + THINNEST);
    if (is_ball(c)) is_cut &= ball_passes_under(s, c, p.along, p.across, height - THINNEST);
    if (!lane_bits(is_cut)) return height;
    floats least_rise = rises(c, p.distance_squared), surface = s.lowest + least_rise;
    if (!is_flat(c) && !is_ball(c)) {
        is_cut &= height > surface + THINNEST;
        if (!lane_bits(is_cut)) return height;
    }

    floats tip = s.z, first_tip = s.z, touch_squared = p.distance_squared;
    if (s.slope != 0) {
        floats half_chord = roots(c.radius * c.radius - p.across * p.across);
        floats enters = within(p.along - half_chord, 0.0f, s.length);
        floats leaves = within(p.along + half_chord, 0.0f, s.length);
        floats travel =
            travel_when_lowest(s, c, p.along, p.across, half_chord, enters, leaves, is_cut);
        touch_squared = (travel - p.along) * (travel - p.along) + p.across * p.across;
        first_tip = tip = s.z + s.slope * travel;
        surface = tip + rises(c, touch_squared);
        if (!is_flat(c) && c.is_measured && lane_bits(is_cut & (height > surface)))
            first_tip = tip_at_first_touch(s, c, p.along, p.across, height, enters, travel);
    }
    surface = whole_steps(surface);
    floats depth = height - at_least(surface, (floats)bottom);
    is_cut &= depth > THINNEST;
    floats after = is_cut ? (surface > bottom ? surface : (floats)0.0f) : height;
    if (!lane_bits(is_cut) || !c.is_measured) return after;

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
                  & (height > tip_over) & (tip > bottom);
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

    floats place = within((c.radius + p.across) * c.strips_per_mm, 0.0f, STRIPS - 1);
    UintLanes strips = {BITS(CONVERT(place, int), uint)};
    ints is_usual = is_engaged & (top == found->usual_top);
    found->usual_strips |= is_usual ? (uints)1 << strips.all : (uints)0;
    for (uint lanes = lane_bits(is_engaged) & ~lane_bits(is_usual); lanes;) {
        uint strip = strips.lane[LANES == 1 ? 0 : FIRST_BIT(lanes)];
        ints is_in_strip = strips.all == strip;
        raise_lanes(tops + strip % OWN_STRIPS, BITS(top, uint), is_engaged & is_in_strip);
        found->strips |= 1u << strip;
        lanes &= ~lane_bits(is_in_strip);
    }
    return after;
}

INLINE void raise_shared(volatile __global uint *held, uint value) {
    /* A CPU's atomics are slow, and most would change nothing. A GPU waits only for a read. */
    if (LANES == 1 || value > *held) atomic_max(held, value);
}

INLINE uint largest_lane(uints values) {
#if LANES == 1
    return values;
#else
    RAISE(values, values.s45670123);
    RAISE(values, values.s23016745);
    RAISE(values, values.s10325476);
    return values.s0;
#endif
}

/* Says whether anything was cut. It adds to the tally of each of `stocks`, or to that of all. */
INLINE bool add_findings(__global Tally *tallies, int stride, __global uint *all_flags, uint stocks,
                         bool is_shared, Cutter c, const Findings *found, uints *tops) {
    if (!lane_bits(found->depth != 0)) return false;
    UintLanes depths = {found->depth}, marks = {found->flags | found->usual_strips << 8};
    uint depth = 0, marked = IS_NEAR;
    EACH_LANE(i) depth += depths.lane[i], marked |= marks.lane[i];
    uint flags = (marked & 0xff) * stocks, usual_strips = marked >> 8;
    if (LANES == 1 || flags & ~*all_flags) atomic_or(all_flags, flags);
    EACH_BIT(bit, 8, is_shared ? 1u : stocks) {
        __global Tally *total = tallies + (is_shared ? 0 : bit / 8 * stride);
        if (atomic_add(&total->depth_low, depth) > ~depth) atomic_inc(&total->depth_high);
        if (!(found->strips | usual_strips)) continue;
        raise_shared(&total->left, largest_lane(found->left));
        raise_shared(&total->right, largest_lane(found->right));
        if (is_bull(c)) {
            raise_shared(&total->slice_left, largest_lane(found->slice_left));
            raise_shared(&total->slice_right, largest_lane(found->slice_right));
        }
        raise_shared(&total->inward, largest_lane(found->inward));
        EACH_BIT(strip, 0, usual_strips)
            raise_shared(total->tops + strip, as_uint(found->usual_top));
        EACH_BIT(strip, 0, found->strips)
            raise_shared(total->tops + strip, largest_lane(tops[strip % OWN_STRIPS]));
    }
    EACH_BIT(strip, 0, found->strips) tops[strip % OWN_STRIPS] = 0;
    return true;
}

/* The lanes that the tool passes under, if it is `grown` sideways and `lowered`. */
INLINE uint within_reach(Sweep s, Cutter c, Points points, floats height, float grown,
                         float lowered) {
    floats distance_squared = place_of(s, points).distance_squared;
    ints near = (distance_squared < (c.radius + grown) * (c.radius + grown))
              & (height > 0.0f) & (height + lowered >= s.lowest);
    if (is_flat(c) || !lane_bits(near)) return lane_bits(near);
    floats inner = positive(roots(distance_squared) - grown);
    return lane_bits(near & (height + lowered >= s.lowest + rises(c, inner * inner)));
}

/* A patch in one stock, and in all `stocks` that are the same there. The others of those have none.
 * `tops` are its blocks as if each were one cell, at its middle and as high as its highest. */
#define OUTLINES (BLOCKS / LANES)
typedef struct {
    floats heights[BLOCKS];
    union { floats all[OUTLINES]; float of[BLOCKS]; } tops;
    float top, bottom;
    uint stocks;
} Relief;

INLINE uint blocks_within_reach(Sweep s, Cutter c, const Points *middles, const Relief *relief,
                                float cell, float grown, float lowered) {
    if (BLOCKS == 1) return 1;
    uint blocks = 0;
    grown += 2.3f * cell + 0.01f; /* half a block's diagonal, and the rounding of a long way */
    EACH(i, OUTLINES)
        blocks |= within_reach(s, c, middles[i], relief->tops.all[i], grown, lowered) << i * LANES;
    return blocks;
}

/* Whether a level segment takes the flat of its tool over the whole patch. */
INLINE bool lies_under_flat(Sweep s, Cutter c, Box box) {
    Points middle = {(floats)(0.5f * (box.x0 + box.x1)), (floats)(0.5f * (box.y0 + box.y1))};
    float inner = 0.99f * c.flat_radius - 0.75f * (box.x1 - box.x0) - 0.01f;
    return s.slope == 0 && inner > 0 && lane_bits(place_of(s, middle).distance_squared < inner * inner);
}

INLINE float highest(floats heights) { return as_float(largest_lane(BITS(heights, uint))); }

INLINE void set_block(Relief *relief, int block, floats heights) {
    relief->heights[block] = heights, relief->tops.of[block] = highest(heights);
}

INLINE void find_top(Relief *relief) {
    floats tops = relief->tops.all[0];
    EACH(i, OUTLINES) tops = at_least(tops, relief->tops.all[i]);
    relief->top = highest(tops) > 0 ? highest(tops) : -FAR;
}

/* As `cut_block` does under the flat of a tool. */
INLINE void level(Relief *relief, float surface) {
    floats stepped = whole_steps((floats)surface), after = stepped > relief->bottom ? stepped : 0.0f;
    for (int block = 0; block < BLOCKS; block++) {
        floats height = relief->heights[block];
        ints is_cut = (height > larger(surface, relief->bottom) + THINNEST)
                    & (height - stepped > THINNEST);
        set_block(relief, block, is_cut ? after : height);
    }
    find_top(relief);
}

INLINE bool is_same(const Relief *a, const Relief *b) {
    if (!a->stocks || !b->stocks || a->top != b->top) return false;
    for (int block = 0; block < BLOCKS; block++)
        if (lane_bits(a->heights[block] != b->heights[block])) return false;
    return true;
}

/* Lets one relief stand for all that are the same. Gives the highest top. */
INLINE float join_alike(Relief *reliefs) {
    float top = reliefs[0].top;
    for (int later = 1; later < STOCKS; later++) {
        if (reliefs[later].stocks) top = larger(top, reliefs[later].top);
        for (int first = 0; first < later; first++)
            if (is_same(reliefs + first, reliefs + later))
                reliefs[first].stocks |= reliefs[later].stocks, reliefs[later].stocks = 0;
    }
    return top;
}

INLINE void take_apart(Relief *reliefs) {
    for (int first = 0; first < STOCKS; first++)
        EACH_BIT(bit, 0, reliefs[first].stocks & ~ONLY(first)) {
            Relief *own = reliefs + bit / 8;
            for (int block = 0; block < BLOCKS; block++)
                own->heights[block] = reliefs[first].heights[block];
            own->tops = reliefs[first].tops, own->top = reliefs[first].top;
            reliefs[first].stocks ^= own->stocks = 1u << bit;
        }
}

/* Of a group's segments, those that may cut the patch, and those that have met nothing so far. */
INLINE uint segments_to_try(__global const Boxes *boxes, __global const uint *flags, uint stocks,
                            int group, int count, Box box, float top, float reach) {
    uint unmet = 0, around = reaching(boxes, 0, group, box, top, count);
    if (BLOCKS == 1 || !around) return around;
    __global const uints *its = (__global const uints *)(flags + group * FAN);
    EACH(i, FAN / LANES) unmet |= lane_bits((its[i] & stocks) != stocks) << i * LANES;
    float ring = reach - 0.01f; /* the boxes hold it beside the tool, and under it */
    Box core = {box.x0 + ring, box.y0 + ring, box.x1 - ring, box.y1 - ring};
    return around & (unmet | reaching(boxes, 0, group, core, top - reach - THINNEST / 2, count));
}

/* Each stock has `own_tiles`, but for the `outer` one, which is the last and has all. In memory its
 * heights are from its own bottom. */
__kernel void cut_stock(MAP, int own_tiles, int outer, int stocks, __global const float *bottoms,
                        __global const Sweep *sweeps, __global const Boxes *boxes, int count,
                        __global const Cutter *cutters, float clearance, float reach, float alarm,
                        __global Tally *tallies, __global uint *flags) {
    OWN_PATCH(patch);
    if (!reaching(boxes, 3, 0, patch.box, FAR, count)) return;
    Relief reliefs[STOCKS];
    Points points[BLOCKS], middles[OUTLINES];
    uints tops[OWN_STRIPS] = {0};
    uint all = EVERY_STOCK >> 8 * (STOCKS - stocks), here = 0;
    float highest_bottom = 0;
    for (int stock = 0; stock < STOCKS; stock++) {
        Relief *relief = reliefs + stock;
        bool is_here = stock < stocks && (patch.tile < own_tiles || stock == outer);
        here |= relief->stocks = is_here ? ONLY(stock) : 0;
        relief->top = -FAR;
        if (!is_here) continue;
        highest_bottom = larger(highest_bottom, relief->bottom = bottoms[stock]);
        for (int block = 0; block < BLOCKS; block++) {
            floats heights = read_block(after_tiles(patch, stock * own_tiles), block);
            set_block(relief, block, heights > 0.0f ? heights + relief->bottom : heights);
        }
        find_top(relief);
    }
    for (int block = 0; block < BLOCKS; block++) points[block] = points_of(patch, block);
    EACH(i, OUTLINES) {
        ints firsts = chunk_slots(i) * LANES;
        middles[i].x = CONVERT(patch.column + COLUMN_OF(firsts) + 2, float) * cell;
        middles[i].y = CONVERT(patch.row + ROW_OF(firsts) + 1, float) * cell;
    }
    float top = join_alike(reliefs);

    EACH_GROUP(group, top)
    EACH_BIT(index, group * FAN,
             segments_to_try(boxes, flags, here, group, count, patch.box, top, reach)) {
        bool may_cut_any = top > sweeps[index].lowest + THINNEST, has_changed = false;
        if (!may_cut_any && (flags[index] & here) == here) continue;
        float lowest = sweeps[index].lowest;
        uint probes = sweeps[index].probes;
        bool parts = lowest < highest_bottom + THINNEST || (probes && probes != all);
        if (may_cut_any && parts) take_apart(reliefs), has_changed = true;
        #pragma nounroll
        for (int stock = 0; stock < STOCKS; stock++) {
            Relief *relief = reliefs + stock;
            uint its = relief->stocks;
            if (!its || relief->top + reach < lowest) continue;
            Sweep s = sweeps[index]; /* here, or the compiler does all tools' sums before the loop */
            Cutter c = cutters[s.tool];
            bool may_cut = relief->top > s.lowest + THINNEST, removes = !(s.probes & its);
            /* On a small tool's map, most of a large one's work is this. Every point is cut alike. */
            if (BLOCKS > 1 && may_cut && !c.is_measured && removes && lies_under_flat(s, c, patch.box)) {
                level(relief, s.lowest + rise(c, 0)), has_changed = true;
                continue;
            }
            uint blocks = may_cut ? blocks_within_reach(s, c, middles, relief, cell, 0, -THINNEST / 2) : 0;
            if (blocks) {
                Findings found = {.usual_top = relief->tops.of[FIRST_BIT(blocks) % BLOCKS] - s.z};
                EACH_BIT(block, 0, blocks) {
                    const int at = block % BLOCKS;
                    floats after = cut_block(s, c, place_of(s, points[at]), relief->heights[at],
                                             relief->bottom, cell, alarm, &found, tops);
                    if (removes) set_block(relief, at, after);
                }
                float was = relief->top;
                find_top(relief), has_changed |= relief->top != was;
                if (add_findings(tallies + index, count, flags + index, its, its == all, c, &found, tops))
                    continue;
            }
            if ((flags[index] & its) == its) continue;
            /* Material may lie a cell and a half from the nearest point that shows it. */
            float grown = clearance + 1.5f * cell;
            EACH_BIT(block, 0, blocks_within_reach(s, c, middles, relief, cell, grown, clearance + 0.01f))
                if (within_reach(s, c, points[block % BLOCKS], relief->heights[block % BLOCKS], grown,
                                 clearance)) {
                    atomic_or(flags + index, IS_NEAR * its);
                    break;
                }
        }
        if (has_changed) top = join_alike(reliefs);
    }
    for (int first = 0; first < STOCKS; first++)
        EACH_BIT(bit, 0, reliefs[first].stocks)
            for (int block = 0; block < BLOCKS; block++)
                write_block(after_tiles(patch, bit / 8 * own_tiles), block,
                            positive(reliefs[first].heights[block] - reliefs[bit / 8].bottom));
}
