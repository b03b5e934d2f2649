/* The 8-bit screen for the portable path, on ARM processors with the dot product. */
#include "kernels.h"

#ifdef HAS_ARM_DOT
#ifndef __ARM_FEATURE_DOTPROD
#pragma GCC target("arch=armv8.2-a+dotprod")
#endif
#include <arm_neon.h>

#define VECTOR_BYTES 16
#define SHORT_SUMS false
#include "vectors.h"

INLINE Floats add_product(Floats sum, Floats a, Floats b) { return (Floats)vfmaq_f32(sum, a, b); }
INLINE Ints add_dots(Ints sums, Ints references, Ints query) {
    return (Ints)vdotq_s32((int32x4_t)sums, (int8x16_t)references, (int8x16_t)query);
}

#include "byte_screen.h"

const ByteScreen arm_dot_bytes = {screen_bytes, SHORT_SUMS, .bias = 0, .speed_up = 4};
#endif
