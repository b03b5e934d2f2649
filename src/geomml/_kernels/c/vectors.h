/* Vectors of VECTOR_BYTES bytes. They may lie at any address that their elements may. */

enum { LANES = VECTOR_BYTES / 4, DOUBLE_LANES = VECTOR_BYTES / 8 };
/* A screen takes a PANEL of references and a GROUP of queries at once, which fills the registers. */
enum { PANEL = 2 * LANES, GROUP = VECTOR_BYTES == 64 ? 12 : 6 };
enum { AHEAD = 256 }; /* words between a screen and its prefetch */

typedef float Floats __attribute__((vector_size(VECTOR_BYTES), aligned(4), may_alias));
typedef float HalfFloats __attribute__((vector_size(VECTOR_BYTES / 2), aligned(4), may_alias));
typedef double Doubles __attribute__((vector_size(VECTOR_BYTES), aligned(8), may_alias));
typedef int32_t Ints __attribute__((vector_size(VECTOR_BYTES), aligned(4), may_alias));
typedef int32_t HalfInts __attribute__((vector_size(VECTOR_BYTES / 2), aligned(4), may_alias));
typedef int64_t Longs __attribute__((vector_size(VECTOR_BYTES), aligned(8), may_alias));

/* Clang unrolls a loop before inlining has fixed `count`, and would then leave the sums in memory. */
#define EACH_QUERY(q, count) UNROLLED for (int q = 0; q < GROUP; q++) if (q < (count))

#define FLOATS(address) (*(Floats *)(address))
#define INTS(address) (*(Ints *)(address))
#define DOUBLES(address) (*(Doubles *)(address))

#ifdef __clang__
#define SHUFFLED(doubles, ...) __builtin_shufflevector(doubles, doubles, __VA_ARGS__)
#else
#define SHUFFLED(doubles, ...) __builtin_shuffle(doubles, (Longs){__VA_ARGS__})
#endif

INLINE Floats all_floats(float value) { return value - (Floats){0}; }
INLINE Ints all_ints(int32_t value) { return value + (Ints){0}; }
INLINE Doubles all_doubles(double value) { return value - (Doubles){0}; }
INLINE Floats pick_floats(Ints where, Floats a, Floats b) { return (Floats)((where & (Ints)a) | (~where & (Ints)b)); }
INLINE Doubles pick_doubles(Longs where, Doubles a, Doubles b) {
    return (Doubles)((where & (Longs)a) | (~where & (Longs)b));
}

INLINE const void *row_at(Rows rows, Size row) {
    return (const char *)rows.values + row * rows.width * (rows.doubles ? 8 : 4);
}

INLINE void prefetch_row(Rows rows, Size row) {
    const char *stop = row_at(rows, row + 1);
    for (const char *line = row_at(rows, row); line < stop; line += 64) __builtin_prefetch(line);
    __builtin_prefetch(stop - 1);
}

INLINE double cell(const void *row, bool doubles, Size column) {
    return doubles ? ((const double *)row)[column] : ((const float *)row)[column];
}

/* On a cache line's edge, which keeps vector loads within one line. `release` frees it. */
#ifdef _WIN32
static inline void *allocate(Size count, Size size) { return _aligned_malloc(count * size + 1, 64); }
static inline void release(void *memory) { _aligned_free(memory); }
#else
static inline void *allocate(Size count, Size size) { return aligned_alloc(64, rounded_up(count * size + 1, 64)); }
static inline void release(void *memory) { free(memory); }
#endif
