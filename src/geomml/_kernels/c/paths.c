/* Which paths this processor can run. */
#include "kernels.h"

#ifdef HAS_X86_PATHS
#include <cpuid.h>
#elif defined(HAS_ARM_DOT) && !defined(__ARM_FEATURE_DOTPROD)
#include <sys/auxv.h>
#endif

static inline Path with_bytes(Path path, const char *name, const ByteScreen *bytes) {
    path.name = name, path.bytes = bytes;
    return path;
}

int find_paths(Path *paths) {
    int count = 0;
#ifdef HAS_X86_PATHS
    if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma")) {
        if (__builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512bw") &&
            __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512vl")) {
            if (__builtin_cpu_supports("avx512vnni"))
                paths[count++] = with_bytes(avx512_path, "avx512-vnni", &avx512_vnni_bytes);
            paths[count++] = avx512_path;
        }
#ifdef HAS_AVX_VNNI
        /* Clang has long compiled AVX-VNNI without knowing its name in __builtin_cpu_supports. */
        unsigned features, unused;
        if (__get_cpuid_count(7, 1, &features, &unused, &unused, &unused) && features & bit_AVXVNNI)
            paths[count++] = with_bytes(avx2_path, "avx-vnni", &avx_vnni_bytes);
#endif
        paths[count++] = avx2_path;
    }
#elif defined(HAS_ARM_DOT)
#ifndef __ARM_FEATURE_DOTPROD
    if (getauxval(AT_HWCAP) & HWCAP_ASIMDDP)
#endif
        paths[count++] = with_bytes(portable_path, "arm-dot", &arm_dot_bytes);
#endif
    paths[count++] = portable_path;
    return count;
}
