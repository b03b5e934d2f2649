/* Vectors of 16 bytes, which compilers turn into SSE2, NEON or plain arithmetic. */
#include "kernels.h"

#define PATH portable_path
#define PATH_NAME "portable"
#define PATH_BYTES NULL
#define VECTOR_BYTES 16
enum { TILE_ROWS = 4 };

#include "vectors.h"

#if defined(__aarch64__)
#include <arm_neon.h>
INLINE Floats add_product(Floats sum, Floats a, Floats b) { return (Floats)vfmaq_f32(sum, a, b); }
INLINE Doubles add_double_product(Doubles sum, Doubles a, Doubles b) { return (Doubles)vfmaq_f64(sum, a, b); }
#else
INLINE Floats add_product(Floats sum, Floats a, Floats b) { return sum + a * b; }
INLINE Doubles add_double_product(Doubles sum, Doubles a, Doubles b) { return sum + a * b; }
#endif
INLINE Floats lower(Floats a, Floats b) { return pick_floats(a < b, a, b); }
INLINE Floats higher(Floats a, Floats b) { return pick_floats(a > b, a, b); }
INLINE Doubles widened(HalfFloats a) { return __builtin_convertvector(a, Doubles); }

INLINE unsigned lanes_within(Floats values, Floats limit) {
    Longs bits = (Longs)((values <= limit) & (Ints){1, 2, 4, 8});
    int64_t both = bits[0] | bits[1];
    return (unsigned)(both | both >> 32) & 15;
}

INLINE int count_lanes(unsigned lanes) { return (int)(0x4332322132212110ull >> 4 * lanes & 15); }

#include "path.h"
