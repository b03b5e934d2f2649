/* What the module and the kernels share.
 *
 * The kernels are written once, in GCC's and Clang's vector extensions. portable.c, avx2.c and avx512.c each set a
 * vector width, supply the few operations that have no generic spelling, and include path.h. The files that are named
 * for a dot product replace only the inner loop of the 8-bit screen.
 */
#pragma once

#include <float.h>
#include <math.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#ifdef _WIN32
#include <malloc.h>
#endif

#if defined(__x86_64__)
#define HAS_X86_PATHS 1
#if __has_include(<avxvnniintrin.h>)
#define HAS_AVX_VNNI 1
#endif
#elif defined(__aarch64__) && (defined(__ARM_FEATURE_DOTPROD) || (defined(__linux__) && !defined(__clang__)))
#define HAS_ARM_DOT 1
#endif

#define INLINE static inline __attribute__((always_inline))
#define UNROLLED _Pragma("GCC unroll 16")

typedef ptrdiff_t Size;

enum { BLOCK = 64 };  /* references are padded to a multiple of this, and a block's hits fill one word */
enum { TILE_SIDE = 16 };  /* scatter matrices are padded to a multiple of this */
enum { FAN = 16 };  /* a node of the tree of boxes has this many children */
enum { HEAD = 16 };  /* boxes have sides along this many leading axes */
enum { RUN = 16 };  /* words of four bytes */
enum { MOST_BOXED_WIDTH = 256, MOST_BYTE_WIDTH = 1 << 15 };  /* the error bounds hold up to these */

typedef enum { EUCLIDEAN, MANHATTAN, CHEBYSHEV, COSINE } Distance;
typedef enum { FLOAT_SCAN, BYTE_SCAN, BOXES } Route;

/* A C-ordered matrix of floats or doubles. */
typedef struct {
    const void *values;
    bool doubles;
    Size count, width;
} Rows;

/* Rows as a search sees them. For the cosine, each is multiplied by its factor: 1 / length, or 0 if it has none. */
typedef struct {
    Rows rows;
    const double *factors;
} Points;

/* References in 8 bits. `bytes.h` says what each part is. */
typedef struct {
    float *squares, *steps, *errors;
    int32_t *panels;
} ByteRows;

/* The inner loop of the 8-bit screen, for one kind of dot product. */
typedef struct {
    void (*screen)(const ByteRows *, Size start, Size count, Size n_words, const int32_t *group, Size n_queries,
                   float *values, Size stride);
    bool short_sums; /* whether it adds products up in 16 bits, a RUN of words at a time */
    int bias;        /* added to a reference's bytes, where the instruction takes them unsigned */
    int speed_up;    /* over the multiply-add of floats */
} ByteScreen;

typedef struct {
    Points points;
    Distance distance;
    const double *centre;
    double scale;
    Route route;
    const float *axes; /* for BOXES: an orthogonal matrix, each of its rows padded to a multiple of HEAD */
    float *packed;     /* (point - centre) * scale, laid out for the route */
    const ByteScreen *bytes;
} References;

typedef struct {
    Points points;
    Size k;
    const int64_t *own_rows; /* a reference that each query must pass over, or NULL */
    const int64_t *spans;    /* a start and a stop for each query, or NULL. With them, there are two answers. */
    const double *radii;     /* answers by queries: the distance past which no row is wanted, or NULL */
    const uint8_t *among;    /* whether each reference may be found, or NULL */
    int64_t *found;          /* answers by queries by k */
    double *distances;
} Queries;

/* What a search did, by which the routes are compared. */
typedef struct {
    Size screened, measured; /* cells, and rows */
} Effort;

typedef struct {
    Size n_classes;
    const double *factors; /* 2 by n_classes, to pool the scatters in two; or NULL for one scatter a class */
    double *totals, *origins, *sums, *scatters;
} ClassSums;

typedef struct {
    Size count, k;
    const int64_t *anchors, *index;
    const void *weights; /* of the rows' type */
} Graph;

typedef struct {
    Size n_targets, n_impostors;
    const int64_t *targets, *anchors, *others;
    double push, rounding;
} Margins;

/* Each array is trees by splits, and `credits` has two numbers for each. */
typedef struct {
    Size n_trees, per_tree;
    const int32_t *leaves, *columns, *outputs, *credits;
    const float *thresholds;
} Splits;

/* Rows in float32, and the points that they are compared with: `padded` values for each column. */
typedef struct {
    Rows rows;
    const float *columns;
    Size padded;
    float smooth, rough;
} Covariances;

#define CUSP 0.02f

/* A kernel that returns false has run out of memory. */
typedef struct {
    const char *name;
    int lanes;
    const ByteScreen *bytes; /* or NULL */
    void (*project)(const References *, const Points *, float *heads);
    void (*arrange)(const float *heads, int64_t *order, Size count, Size part);
    bool (*pack)(const References *, const int64_t *order, Size start, Size stop);
    void (*nest)(const References *);
    bool (*search)(const References *, const Queries *, Effort *);
    bool (*lengths)(Rows, double *lengths);
    bool (*class_sums)(Rows, const int64_t *codes, const double *weights, const ClassSums *);
    void (*graph_sums)(Rows, const Graph *, bool spreads, void *sums);
    void (*soft_votes)(const double *distances, Size count, Size k, double softness, double near_copy, float *shares,
                       double *log_odds);
    bool (*margin_loss)(Rows, const Margins *, double *loss, double *forces);
    bool (*tree_credits)(Rows, const Splits *, Size n_outputs, int32_t *credits);
    void (*add_covariances)(const Covariances *, Size count, float *total, float *parts);
    bool (*covariance_sums)(const Covariances *, const double *coefficients, Size n_outcomes, double *sums);
} Path;

extern const Path portable_path, avx2_path, avx512_path;
extern const ByteScreen avx2_bytes, avx_vnni_bytes, avx512_bytes, avx512_vnni_bytes, arm_dot_bytes;

enum { MOST_PATHS = 5 };

/* Write the paths that this processor can run, the fastest first, and return how many there are. */
int find_paths(Path *paths);

INLINE Size least(Size a, Size b) { return a < b ? a : b; }
INLINE Size most(Size a, Size b) { return a > b ? a : b; }
INLINE Size rounded_up(Size count, Size step) { return (count + step - 1) / step * step; }

INLINE bool is_squared(Distance distance) { return distance == EUCLIDEAN || distance == COSINE; }
INLINE Size words_in(Size width) { return (width + 3) / 4; }
INLINE Size parents_of(Size children) { return (children + FAN - 1) / FAN; }

enum { NODE_SIZE = 2 * HEAD * FAN };

/* The length of `packed`. */
INLINE Size packed_size(Route route, Size count, Size width) {
    const Size padded = rounded_up(count, BLOCK);
    if (route == FLOAT_SCAN) return padded * (width + 1);
    if (route == BYTE_SCAN) return padded * (words_in(width) + 3) + BLOCK;
    Size nodes = 0, level = padded / BLOCK;
    do nodes += level = parents_of(level);
    while (level > 1);
    return padded * (width + 2) + nodes * NODE_SIZE;
}
