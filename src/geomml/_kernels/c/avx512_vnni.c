/* The 8-bit screen for the avx512 path, on processors with AVX-512 VNNI. */
#include "kernels.h"

#ifdef HAS_X86_PATHS
#include <immintrin.h>

#ifdef __clang__
#pragma clang attribute push(__attribute__((target("avx512bw,avx512dq,avx512vl,avx512vnni,fma"))), apply_to = function)
#else
#pragma GCC target("avx512bw,avx512dq,avx512vl,avx512vnni,fma")
#endif

#define VECTOR_BYTES 64
#define SHORT_SUMS false
#include "vectors.h"

INLINE Floats add_product(Floats sum, Floats a, Floats b) { return _mm512_fmadd_ps(a, b, sum); }
INLINE Ints add_dots(Ints sums, Ints references, Ints query) {
    return (Ints)_mm512_dpbusd_epi32((__m512i)sums, (__m512i)references, (__m512i)query);
}

#include "byte_screen.h"

const ByteScreen avx512_vnni_bytes = {screen_bytes, SHORT_SUMS, .bias = 128, .speed_up = 4};

#ifdef __clang__
#pragma clang attribute pop
#endif
#endif
