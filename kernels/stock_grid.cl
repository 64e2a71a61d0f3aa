/* The stock's height maps, and how a work-item finds the things that reach its cells.
 *
 * A map is a list of square tiles, each with its place in the plane. -D TILE: their side in cells.
 * A work-item owns a patch of -D BLOCKS vectors: on a CPU a tile, in blocks of 4 by 2 cells, and
 * elsewhere one cell. -D FAN: how many boxes the next larger box holds. -D BOXES: of all sizes.
 * Lengths are in mm from the first stock's lowest corner, and a height of 0 is no material.
 *
 * Every device gives the same bits: nothing is fused, divided or taken from a driver's library,
 * and work-items combine their findings only with integer operations. */
#pragma OPENCL FP_CONTRACT OFF

#define FAR 1e9f
#define STEPS_PER_MM 4096.0f /* heights are whole steps, so that depths add up exactly */

typedef struct { float x0, y0, x1, y1, z0; } Box;
typedef struct { float x0[BOXES], y0[BOXES], x1[BOXES], y1[BOXES], z0[BOXES]; } Boxes;

/* In memory, the tiles stand in rows of `across`, and one stock's follow another's. */
#define MAP __global float *heights, __global const int2 *places, int tiles, int across, float cell
typedef struct { __global float *heights; int tile, stride, column, row; float cell; Box box; } Patch;

INLINE Patch after_tiles(Patch patch, int tiles) {
    patch.heights += tiles * (TILE * TILE);
    return patch;
}

/* 1 / sqrt(x) by Newton's method. */
#define INVERSE_ROOT(x, guess) \
    EACH(i, 3) guess = 1.5f * guess - (0.5f * x * guess) * (guess * guess); \
    return guess
INLINE floats inverse_roots(floats x) {
    floats guess = BITS(0x5f3759dfu - (BITS(x, uint) >> 1), float);
    INVERSE_ROOT(x, guess);
}
INLINE float inverse_root(float x) {
    float guess = as_float(0x5f3759dfu - (as_uint(x) >> 1));
    INVERSE_ROOT(x, guess);
}
INLINE float larger(float a, float b) { return a > b ? a : b; }
INLINE float smaller(float a, float b) { return a < b ? a : b; }
INLINE float reciprocal(float x) { return inverse_root(x) * inverse_root(x); }
INLINE float root(float x) { return x > 1e-20f ? x * inverse_root(x) : 0.0f; }
INLINE floats positive(floats x) { return at_least(x, (floats)0.0f); }
INLINE floats roots(floats x) { return positive(x) * inverse_roots(at_least(x, (floats)1e-20f)); }
INLINE floats whole_steps(floats height) {
    return round_down(within(height, 0.0f, 4000.0f) * STEPS_PER_MM + 0.5f) * (1 / STEPS_PER_MM);
}

#if LANES == 1
INLINE uint lane_bits(ints truths) { return truths != 0; }
#elif defined(CLANG_VECTORS) && defined(__AVX__)
INLINE uint lane_bits(ints truths) { return __builtin_ia32_movmskps256(BITS(truths, float)); }
#else
INLINE uint lane_bits(ints truths) {
    UintLanes lanes = {BITS(truths & ((ints)1 << chunk_slots(0)), uint)};
    uint bits = 0;
    EACH_LANE(i) bits |= lanes.lane[i];
    return bits;
}
#endif
#ifdef CLANG_VECTORS
#define FIRST_BIT(bits) __builtin_ctz(bits)
#else
#define FIRST_BIT(bits) (31 - clz((bits) & -(bits)))
#endif
#define EACH_BIT(index, first, of) \
    for (uint index##_bits = of, index; \
         index##_bits && (index = first + FIRST_BIT(index##_bits), true); \
         index##_bits &= index##_bits - 1)

/* A tile's cells are numbered so that a vector's, and a GPU's warp's, lie close together. */
#define COLUMN_OF(number) ((number) & 3 | (number) >> 1 & 12)
#define ROW_OF(number) ((number) >> 2 & 1 | (number) >> 4 & 14)

/* False for a work-item that has none. */
INLINE bool find_patch(Patch *patch, MAP) {
    int own = get_global_id(0);
    /* A CPU's threads take long runs of tiles. A prime stride shares a pocket out among them. */
    int tile = BLOCKS > 1 ? own / 64 * 104729ul % (get_global_size(0) / 64) * 64 + own % 64
                          : own / (TILE * TILE);
    if (tile >= tiles) return false;
    int column = BLOCKS > 1 ? 0 : COLUMN_OF(own), row = BLOCKS > 1 ? 0 : ROW_OF(own);
    int stride = across * TILE, side = BLOCKS > 1 ? TILE : 1;
    heights += (tile / across * TILE + row) * stride + tile % across * TILE + column;
    column += places[tile].x * TILE, row += places[tile].y * TILE;
    Box box = {column * cell, row * cell, (column + side) * cell, (row + side) * cell, 0};
    *patch = (Patch){heights, tile, stride, column, row, cell, box};
    return true;
}
#define OWN_PATCH(patch) \
    Patch patch; \
    if (!find_patch(&patch, heights, places, tiles, across, cell)) return

#define HEIGHT(patch, block, lane) \
    patch.heights[ROW_OF(block * LANES + lane) * patch.stride + COLUMN_OF(block * LANES + lane)]
INLINE floats read_block(Patch patch, int block) {
    FloatLanes values;
    EACH_LANE(i) values.lane[i] = HEIGHT(patch, block, i);
    return values.all;
}
INLINE void write_block(Patch patch, int block, floats heights) {
    FloatLanes values = {heights};
    EACH_LANE(i) HEIGHT(patch, block, i) = values.lane[i];
}

/* A cell's height holds at one point in it. The points are staggered, as on a square grid a
 * thin cut along an axis could pass between two rows and never be seen. */
typedef struct { floats x, y; } Points;

INLINE floats staggered(ints along, ints other, uint step, float cell) {
    ints stagger = BITS((BITS(other, uint) * step + 32768u) & 0xffffu, int);
    return (CONVERT(along, float) + CONVERT(stagger, float) * (1.0f / 65536)) * cell;
}
INLINE Points points_of(Patch patch, int block) {
    ints cells = chunk_slots(block);
    ints column = patch.column + COLUMN_OF(cells), row = patch.row + ROW_OF(cells);
    return (Points){staggered(column, row, 40503u, patch.cell),
                    staggered(row, column, 27146u, patch.cell)};
}

/* Things that follow each other lie close together, so a box round every FAN of them, round
 * every FAN of those and so on, lets a patch skip nearly all. No list is made for each tile. */
INLINE int level_start(int level) {
    int start = 0, size = FAN * FAN * FAN * FAN;
    for (int below = 0; below < level; below++, size /= FAN) start += size;
    return start;
}

INLINE void set_box(__global Boxes *all, int at, Box box) {
    all->x0[at] = box.x0, all->y0[at] = box.y0, all->x1[at] = box.x1, all->y1[at] = box.y1;
    all->z0[at] = box.z0;
}

__kernel void gather_boxes(__global Boxes *boxes, int level, int count_below) {
    int own = get_global_id(0);
    Box all = {FAR, FAR, -FAR, -FAR, FAR};
    for (int i = own * FAN; i < own * FAN + FAN && i < count_below; i++) {
        int at = level_start(level - 1) + i;
        all = (Box){smaller(all.x0, boxes->x0[at]), smaller(all.y0, boxes->y0[at]),
                    larger(all.x1, boxes->x1[at]), larger(all.y1, boxes->y1[at]),
                    smaller(all.z0, boxes->z0[at])};
    }
    if (own * FAN < count_below) set_box(boxes, level_start(level) + own, all);
}

/* A bit for each box under `parent` that reaches the patch at or under `top`. */
INLINE uint reaching(__global const Boxes *boxes, int level, int parent, Box patch, float top,
                     int count) {
    int span = 1;
    for (int below = 0; below < level; below++) span *= FAN;
    int at = level_start(level) + parent * FAN, there = (count + span - 1) / span - parent * FAN;
    uint bits = 0;
    EACH(i, FAN / LANES) {
        #define SIDE(name) ((__global const floats *)(boxes->name + at))[i]
        bits |= lane_bits((SIDE(x0) <= patch.x1) & (SIDE(x1) >= patch.x0) & (SIDE(y0) <= patch.y1)
                          & (SIDE(y1) >= patch.y0) & (SIDE(z0) <= top)) << i * LANES;
    }
    return there < FAN ? bits & ((1u << there) - 1) : bits;
}

/* Runs its body, in order, for each `group` of FAN things whose box reaches the patch. */
#define IN_BOX(level, index, parent, top) \
    EACH_BIT(index, parent * FAN, reaching(boxes, level, parent, patch.box, top, count))
#define EACH_GROUP(group, top) \
    IN_BOX(3, large, 0, top) IN_BOX(2, medium, large, top) IN_BOX(1, group, medium, top)

/* A point is inside where a x + b y + c >= 0 for all three edges. */
typedef struct { float edges[3][3], x, y, z, slope_x, slope_y, top; } Facet;

__kernel void raise_to_facets(MAP, int skipped, __global const Facet *facets,
                              __global const Boxes *boxes, int count) {
    OWN_PATCH(patch);
    patch = after_tiles(patch, skipped);
    EACH_GROUP(group, FAR) IN_BOX(0, index, group, FAR) {
        Facet facet = facets[index];
        bool is_outside = false;
        EACH(i, 3) {
            float a = facet.edges[i][0], b = facet.edges[i][1];
            is_outside |= a * (a > 0 ? patch.box.x1 : patch.box.x0)
                        + b * (b > 0 ? patch.box.y1 : patch.box.y0) + facet.edges[i][2] < 0;
        }
        for (int block = 0; block < BLOCKS && !is_outside; block++) {
            Points p = points_of(patch, block);
            floats z = facet.z + (p.x - facet.x) * facet.slope_x + (p.y - facet.y) * facet.slope_y;
            z = whole_steps(at_most(z, (floats)facet.top));
            EACH(i, 3) {
                floats side = facet.edges[i][0] * p.x + facet.edges[i][1] * p.y + facet.edges[i][2];
                z = side < 0.0f ? (floats)0.0f : z;
            }
            write_block(patch, block, at_least(read_block(patch, block), z));
        }
    }
}

/* Fills a map from one whose corner lies `west` and `south` cells from ours. If that is coarser,
 * its walls may stand anywhere between two of its points. So each point takes the highest of the
 * nine around it or, with a `sign` of -1, the lowest. With a sign of 0 the cells are the same. */
__kernel void fill_from_map(MAP, int skipped, __global const float *source, int columns, int rows,
                            int west, int south, float cells_per_mm, float sign) {
    OWN_PATCH(patch);
    patch = after_tiles(patch, skipped);
    #define SOURCE(column, row) \
        ((uint)(column) < columns && (uint)(row) < rows ? source[(row) * columns + (column)] : 0)
    for (int block = 0; block < BLOCKS; block++) {
        Points p = points_of(patch, block);
        FloatLanes x = {p.x * cells_per_mm + (float)west}, y = {p.y * cells_per_mm + (float)south};
        FloatLanes picked;
        for (int lane = 0; lane < LANES; lane++) {
            int own = block * LANES + lane;
            float most = -FAR;
            if (sign != 0) EACH(i, 9) most = larger(
                most, sign * SOURCE((int)x.lane[lane] + i % 3 - 1, (int)y.lane[lane] + i / 3 - 1));
            picked.lane[lane] = sign != 0 ? sign * most
                : SOURCE(patch.column + COLUMN_OF(own) + west, patch.row + ROW_OF(own) + south);
        }
        write_block(patch, block, picked.all);
    }
}
