/* The 8-bit screen for the avx2 path, on processors with AVX-VNNI. */
#include "kernels.h"

#ifdef HAS_AVX_VNNI
#include <immintrin.h>

#ifdef __clang__
#pragma clang attribute push(__attribute__((target("avx2,fma,avxvnni"))), apply_to = function)
#else
#pragma GCC target("avx2,fma,avxvnni")
#endif

#define VECTOR_BYTES 32
#define SHORT_SUMS false
#include "vectors.h"

INLINE Floats add_product(Floats sum, Floats a, Floats b) { return _mm256_fmadd_ps(a, b, sum); }
INLINE Ints add_dots(Ints sums, Ints references, Ints query) {
    return (Ints)_mm256_dpbusd_avx_epi32((__m256i)sums, (__m256i)references, (__m256i)query);
}

#include "byte_screen.h"

const ByteScreen avx_vnni_bytes = {screen_bytes, SHORT_SUMS, .bias = 128, .speed_up = 4};

#ifdef __clang__
#pragma clang attribute pop
#endif
#endif
