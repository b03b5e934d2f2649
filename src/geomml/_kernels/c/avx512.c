/* Vectors of 64 bytes. paths.c offers this code only where the processor has AVX-512. */
#include "kernels.h"

#ifdef HAS_X86_PATHS
#include <immintrin.h>

#ifdef __clang__
#pragma clang attribute push(__attribute__((target("avx512bw,avx512dq,avx512vl,fma,popcnt"))), apply_to = function)
#else
#pragma GCC target("avx512bw,avx512dq,avx512vl,fma,popcnt")
#endif

#define PATH avx512_path
#define PATH_NAME "avx512"
#define PATH_BYTES &avx512_bytes
#define VECTOR_BYTES 64
enum { TILE_ROWS = 8 };

#include "vectors.h"

INLINE Floats add_product(Floats sum, Floats a, Floats b) { return _mm512_fmadd_ps(a, b, sum); }
INLINE Doubles add_double_product(Doubles sum, Doubles a, Doubles b) { return _mm512_fmadd_pd(a, b, sum); }
INLINE Floats lower(Floats a, Floats b) { return _mm512_min_ps(a, b); }
INLINE Floats higher(Floats a, Floats b) { return _mm512_max_ps(a, b); }
INLINE Doubles widened(HalfFloats a) { return _mm512_cvtps_pd(a); }
INLINE unsigned lanes_within(Floats values, Floats limit) {
    return _mm512_cmp_ps_mask(values, limit, _CMP_LE_OQ);
}
INLINE int count_lanes(unsigned lanes) { return __builtin_popcount(lanes); }

#define SHORT_SUMS true
/* With intrinsics, GCC 12 reorders the products until the sums no longer fit in the registers. */
INLINE Ints add_dots(Ints sums, Ints references, Ints query) {
    Ints pairs;
    __asm__ volatile("vpmaddubsw %3, %2, %1; vpaddw %1, %0, %0"
                     : "+v"(sums), "=&v"(pairs)
                     : "v"(references), "v"(query));
    return sums;
}
INLINE Ints joined_halves(Ints sums) { return (Ints)_mm512_madd_epi16((__m512i)sums, _mm512_set1_epi16(1)); }

#include "byte_screen.h"
#include "path.h"

const ByteScreen avx512_bytes = {screen_bytes, SHORT_SUMS, .bias = 128, .speed_up = 3};

#ifdef __clang__
#pragma clang attribute pop
#endif
#endif
