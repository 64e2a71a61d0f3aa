/* Turns tallies into each segment's engagement. -D ENGAGEMENT_STRUCT comes from NumPy.
 *
 * A short segment passes few points, or none. So it takes the heaviest of what was met along
 * -D WINDOW_CELLS of the path around it, and its band is widened by what may lie between points.
 *
 * `engagements` has one for each segment, stock after stock. The rest is as in stock_cut.cl. */

ENGAGEMENT_STRUCT

#define MOST_NEIGHBOURS 400

INLINE void merge(Tally *all, __global const Tally *other) {
    RAISE(all->left, other->left);
    RAISE(all->right, other->right);
    RAISE(all->slice_left, other->slice_left);
    RAISE(all->slice_right, other->slice_right);
    RAISE(all->inward, other->inward);
    EACH(strip, STRIPS) RAISE(all->tops[strip], other->tops[strip]);
}

/* Gives each of several stocks what was tallied for all. */
__kernel void share_tallies(__global Tally *tallies, int count, int stocks) {
    int index = get_global_id(0);
    if (index >= count) return;
    for (int stock = 1; stock <= stocks; stock++) {
        Tally own = tallies[stock * count + index];
        merge(&own, tallies + index);
        own.depth_high += tallies[index].depth_high + (own.depth_low > ~tallies[index].depth_low);
        own.depth_low += tallies[index].depth_low;
        tallies[stock * count + index] = own;
    }
}

/* Adds neighbours to `all`, on the side that has less so far. Gives the length that it covers. */
INLINE float merge_window(Tally *all, uint *all_flags, __global const Tally *tallies,
                          __global const uint *flags, __global const Sweep *sweeps, int index,
                          int count, float wanted) {
    int first = index, last = index;
    float own = sweeps[index].length, before = 0, after = 0;
    while (before + own + after < wanted && last - first < MOST_NEIGHBOURS) {
        bool goes_back = sweeps[first].joins_last && sweeps[first - 1].tool >= 0;
        bool goes_on = last + 1 < count && sweeps[last + 1].joins_last;
        if (goes_on && (after <= before || !goes_back)) {
            merge(all, tallies + ++last);
            after += sweeps[last].length;
        } else if (goes_back) {
            merge(all, tallies + --first);
            before += sweeps[first].length;
        } else {
            break;
        }
        *all_flags |= flags[first] | flags[last];
    }
    return before + own + after;
}

/* The top of a wall that is met in this outer strip alone, over the next `length` of the path. */
INLINE uint thin_wall_nearby(__global const Tally *tallies, __global const Sweep *sweeps, int index,
                             int count, int strip, int direction, float length) {
    uint top = 0, next_top = 0;
    for (int taken = 0; length > 0 && taken < MOST_NEIGHBOURS; taken++) {
        int later = direction > 0 ? index + 1 : index;
        if (later == count || !sweeps[later].joins_last) break;
        index += direction;
        RAISE(top, tallies[index].tops[strip]);
        RAISE(next_top, tallies[index].tops[strip ^ 1]);
        length -= sweeps[index].length;
    }
    return as_float(top) > 1.5f * as_float(next_top) ? top : 0;
}

/* A wall thinner than a cell is seen only now and then. If it was met both before and after a
 * short stretch, it is taken to stand there too. */
INLINE void bridge_thin_walls(Tally *all, __global const Tally *tallies,
                              __global const Sweep *sweeps, int index, int count, Cutter c,
                              float wanted) {
    float length = 2 * wanted - 0.5f * sweeps[index].length;
    EACH(is_left, 2) {
        int strip = is_left * (STRIPS - 1);
        uint before = thin_wall_nearby(tallies, sweeps, index, count, strip, -1, length);
        if (before <= all->tops[strip]) continue;
        uint after = thin_wall_nearby(tallies, sweeps, index, count, strip, 1, length);
        if (after <= all->tops[strip]) continue;
        float core = c.radius - SKIM_MM, across = is_left ? core : -core;
        all->tops[strip] = before < after ? before : after;
        RAISE(all->left, as_uint(c.radius + across));
        RAISE(all->right, as_uint(c.radius - across));
        RAISE(all->slice_left, as_uint(c.radius + across));
        RAISE(all->slice_right, as_uint(c.radius - across));
        RAISE(all->inward, ABOVE_ALL - as_uint(core * core));
    }
}

/* The mean, over the band, of the deepest contact in each strip. */
INLINE float mean_depth(Cutter c, const Tally *all, float right, float left, float low) {
    float strip_width = c.radius * (2.0f / STRIPS), area = 0, width = 0;
    EACH(strip, STRIPS) {
        float from = larger(strip * strip_width - c.radius, right);
        float to = smaller((strip + 1) * strip_width - c.radius, left);
        if (!all->tops[strip] || to <= from) continue;
        float bottom = larger(low, rise(c, larger(from, -to)));
        area += larger(as_float(all->tops[strip]) - bottom, 0) * (to - from);
        width += to - from;
    }
    return width > 0 ? area * reciprocal(width) : FAR;
}

/* A bull's corner cuts the fillet of the pass before, further in than its side but no wider. So
 * its band is as wide as the widest level slice, and the rest is left out at the inner end. */
typedef struct { float left, right; } Fillet;

INLINE Fillet fillet_in(Cutter c, const Tally *all, float cell) {
    if (!is_bull(c)) return (Fillet){0, 0};
    bool is_left = all->slice_right <= all->slice_left; /* the side of the tool that cuts */
    float outer = as_float(is_left ? all->left : all->right);
    float inner = as_float(is_left ? all->right : all->left);
    float gap = 2 * c.radius - outer, slice = as_float(is_left ? all->slice_right : all->slice_left);
    float rest = larger(inner - (gap < cell ? 0 : gap) - slice, 0);
    return is_left ? (Fillet){0, rest} : (Fillet){rest, 0};
}

__kernel void find_engagement(__global const Tally *tallies, __global const uint *flags,
                              __global const Sweep *sweeps, int count,
                              __global const Cutter *cutters, float cell,
                              __global const float *bottoms, __global Engagement *engagements) {
    int index = get_global_id(0), stock = get_global_id(1);
    if (index >= count) return;
    tallies += (1 + stock) * count, engagements += stock * count;
    Sweep s = sweeps[index];
    if (s.tool >= 0 && !cutters[s.tool].is_measured) return;
    Tally all = tallies[index];
    uint every_flag = flags[index], all_flags = every_flag >> 8 * stock & 0xff;
    Engagement e = {0};
    e.is_clear = s.tool >= 0 && !all_flags;
    e.is_in_stock = (all_flags & IN_STOCK) != 0;
    e.is_too_deep = (all_flags & TOO_DEEP) != 0;
    float depth_steps = all.depth_high * 4294967296.0f + all.depth_low;
    e.volume_mm3 = depth_steps * (cell * cell * (1 / STEPS_PER_MM));
    float wanted = WINDOW_CELLS * cell;
    if (!all_flags) {
        engagements[index] = e;
        return;
    }
    Cutter c = cutters[s.tool];
    float covered = merge_window(&all, &every_flag, tallies, flags, sweeps, index, count, wanted);
    bridge_thin_walls(&all, tallies, sweeps, index, count, c, wanted);
    if (all.inward) {
        float left = as_float(all.left) - c.radius, right = c.radius - as_float(all.right);
        Fillet fillet = fillet_in(c, &all, cell);
        left -= fillet.left, right += fillet.right;
        float sparse = s.is_vertical ? 2 : larger(wanted * reciprocal(covered), 1);
        bool to_left_side = left > c.radius - cell, to_right_side = right < cell - c.radius;
        float share = to_left_side || to_right_side ? 0.044f : 0.022f;
        float margin = larger(0.75f * cell * sparse, share * (left - right));
        float unseen = 0.5f * cell * sparse;
        e.band_mm[0] = to_right_side ? -c.radius : larger(right - unseen, -c.radius);
        e.band_mm[1] = to_left_side ? c.radius : smaller(left + unseen, c.radius);
        left = to_left_side ? c.radius : smaller(left + margin, c.radius);
        right = to_right_side ? -c.radius : larger(right - margin, -c.radius);
        e.ae_mm = smaller(left - right, c.diameter);
        e.ae_offset_mm = larger(0.5f * c.diameter - larger(left, -right), 0);

        uint top = 0;
        EACH(strip, STRIPS) RAISE(top, all.tops[strip]);
        /* A rounded tool meets scallops, whose crests lie between the points. */
        float crest = c.corner > 0 ? 0.25f * cell : 0;
        e.contact_high_mm = as_float(top) + crest;
        float low = rise(c, root(as_float(ABOVE_ALL - all.inward)) - 0.75f * cell * sparse);
        float under_stock = bottoms[stock] - larger(s.z, s.z + s.slope * s.length);
        e.contact_low_mm = smaller(larger(low, under_stock), as_float(top) - THINNEST);
        e.ap_mm = e.contact_high_mm - e.contact_low_mm;
        float mean = mean_depth(c, &all, right - fillet.right, left + fillet.left, e.contact_low_mm);
        float with_fillet = 1 + (fillet.left + fillet.right) * reciprocal(left - right);
        e.mean_ap_mm = smaller((mean + crest) * with_fillet, e.ap_mm);
        e.is_end_cutting = (every_flag >> 8 * stock & END_CUTS) != 0;
        bool may_miss_a_strip = 2 * cell * sparse * c.strips_per_mm > 1;
        EACH(strip, STRIPS) {
            float depth = larger(as_float(all.tops[strip]) + crest - e.contact_low_mm, 0);
            float steps = smaller(255 * depth * reciprocal(e.ap_mm) + 0.9f, 255);
            e.strip_depths[strip] = may_miss_a_strip ? 255 : all.tops[strip] ? (uchar)steps : 0;
        }
    }
    engagements[index] = e;
}
