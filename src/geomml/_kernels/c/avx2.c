/* Vectors of 32 bytes. paths.c offers this code only where the processor has AVX2 and FMA. */
#include "kernels.h"

#ifdef HAS_X86_PATHS
#include <immintrin.h>

#ifdef __clang__
#pragma clang attribute push(__attribute__((target("avx2,fma,popcnt"))), apply_to = function)
#else
#pragma GCC target("avx2,fma,popcnt")
#endif

#define PATH avx2_path
#define PATH_NAME "avx2"
#define PATH_BYTES &avx2_bytes
#define VECTOR_BYTES 32
enum { TILE_ROWS = 4 };

#include "vectors.h"

INLINE Floats add_product(Floats sum, Floats a, Floats b) { return _mm256_fmadd_ps(a, b, sum); }
INLINE Doubles add_double_product(Doubles sum, Doubles a, Doubles b) { return _mm256_fmadd_pd(a, b, sum); }
INLINE Floats lower(Floats a, Floats b) { return _mm256_min_ps(a, b); }
INLINE Floats higher(Floats a, Floats b) { return _mm256_max_ps(a, b); }
INLINE Doubles widened(HalfFloats a) { return _mm256_cvtps_pd(a); }
INLINE unsigned lanes_within(Floats values, Floats limit) {
    return (unsigned)_mm256_movemask_ps(_mm256_cmp_ps(values, limit, _CMP_LE_OQ));
}
INLINE int count_lanes(unsigned lanes) { return __builtin_popcount(lanes); }

#define SHORT_SUMS true
/* With intrinsics, GCC 12 reorders the products until the sums no longer fit in the registers. */
INLINE Ints add_dots(Ints sums, Ints references, Ints query) {
    Ints pairs;
    __asm__ volatile("vpmaddubsw %3, %2, %1; vpaddw %1, %0, %0"
                     : "+x"(sums), "=&x"(pairs)
                     : "x"(references), "x"(query));
    return sums;
}
INLINE Ints joined_halves(Ints sums) { return (Ints)_mm256_madd_epi16((__m256i)sums, _mm256_set1_epi16(1)); }

#include "byte_screen.h"
#include "path.h"

const ByteScreen avx2_bytes = {screen_bytes, SHORT_SUMS, .bias = 128, .speed_up = 3};

#ifdef __clang__
#pragma clang attribute pop
#endif
#endif
