/* One vector of doubles, as wide as the compiler's flags allow, and what C lacks operators for. */
#ifndef RIDGECORE_SIMD_H
#define RIDGECORE_SIMD_H

#include <math.h>
#include <stddef.h>
#include <string.h>

/* clang-cl has the extensions of GNU C, and does not say so. */
#if !defined(__GNUC__) && !defined(__clang__)
#define LANES 1
#elif defined(__AVX512F__)
#define LANES 8
#define X86(name) _mm512_##name##_pd
#elif defined(__AVX2__)
#define LANES 4
#define X86(name) _mm256_##name##_pd
#else
#define LANES 2
#if defined(__SSE2__)
#define X86(name) _mm_##name##_pd
#endif
#endif

#if LANES == 8 || LANES == 1 || defined(__aarch64__)
#define REGISTERS 32
#else
#define REGISTERS 16
#endif

#ifdef X86
#include <immintrin.h>
#endif

#if LANES == 1
typedef double vec;
#define LANE(v, i) (v)
#define SELECT(test, a, b) ((test) ? (a) : (b))
#define EITHER(a, b) ((a) + (b))
#define NAN_IF(test, a) ((test) ? NAN : (a))
#define prefetch(address) ((void)0)
#define outlined void
#else
typedef double vec __attribute__((vector_size(8 * LANES), aligned(8)));
typedef long long vec_bits __attribute__((vector_size(8 * LANES)));
#define LANE(v, i) (v)[i]
#define SELECT(test, a, b) \
    (vec)(((vec_bits)(test) & (vec_bits)(a)) | (~(vec_bits)(test) & (vec_bits)(b)))
#define EITHER(a, b) (vec)((vec_bits)(a) | (vec_bits)(b))
#define NAN_IF(test, a) EITHER(test, a) /* All ones is a NaN. */
#define prefetch(address) __builtin_prefetch(address, 0, 2)
/* The kernels pass constants to inline functions so that their loops unroll into registers. */
#define outlined __attribute__((noinline)) void
#undef CYTHON_INLINE
#define CYTHON_INLINE inline __attribute__((always_inline, unused))
#endif

#define EACH_LANE(value) \
    vec out = {0}; \
    for (int i = 0; i < LANES; i++) LANE(out, i) = (value); \
    return out

static inline vec load(const double *from) { return *(const vec *)from; }
/* For a value that is used several times. Compilers for x86 would load it again in each use. */
static inline vec load_once(const double *from) {
    vec v = load(from);
#ifdef X86
    __asm__("" : "+v"(v));
#endif
    return v;
}
/* Keeps a running address in one register, where compilers would spill eight of them. */
static inline const char *opaque(const char *address) {
#if LANES > 1
    __asm__("" : "+r"(address));
#endif
    return address;
}
static inline double load_one(const char *from) { double v; memcpy(&v, from, 8); return v; }
static inline vec load_strided(const char *from, ptrdiff_t step) {
    EACH_LANE(load_one(from + i * step));
}
static inline vec load_floats(const float *from) {
#if LANES == 8
    return _mm512_cvtps_pd(_mm256_loadu_ps(from));
#elif LANES == 4
    return _mm256_cvtps_pd(_mm_loadu_ps(from));
#else
    EACH_LANE(from[i]);
#endif
}
static inline void store(double *to, vec v) { *(vec *)to = v; }
static inline vec spread(double value) { vec zero = {0}; return value - zero; }
static inline vec if_positive(vec test, vec a, vec b) { return SELECT(test > 0, a, b); }
static inline vec nan_if_zero(vec test, vec a) { return NAN_IF(test == 0, a); }
static inline vec either(vec a, vec b) { return EITHER(a, b); }
static inline vec if_number(vec test, vec a, vec b) { return SELECT(test == test, a, b); }

/* `lesser` and `greater` return b when a is NaN. */
#ifdef X86
static inline vec lesser(vec a, vec b) { return X86(min)(a, b); }
static inline vec greater(vec a, vec b) { return X86(max)(a, b); }
static inline vec square_root(vec a) { return X86(sqrt)(a); }
#else
static inline vec lesser(vec a, vec b) { return SELECT(a < b, a, b); }
static inline vec greater(vec a, vec b) { return SELECT(a > b, a, b); }
static inline vec square_root(vec a) { EACH_LANE(sqrt(LANE(a, i))); }
#endif
static inline vec magnitude(vec a) { EACH_LANE(fabs(LANE(a, i))); }

/* `muladd` is a*b + c; `product_error` is exactly a*b - p, for p the rounded product. */
#if defined(X86) && defined(__FMA__)
static inline vec muladd(vec a, vec b, vec c) { return X86(fmadd)(a, b, c); }
#define product_error(a, b, p) muladd(a, b, -(p))
#elif defined(__FP_FAST_FMA) || defined(__aarch64__)
static inline vec muladd(vec a, vec b, vec c) { EACH_LANE(fma(LANE(a, i), LANE(b, i), LANE(c, i))); }
#define product_error(a, b, p) muladd(a, b, -(p))
#else
static inline vec muladd(vec a, vec b, vec c) { return a * b + c; }
static inline vec upper_half(vec a) { vec wide = a * 134217729.0; return wide - (wide - a); }
static inline vec product_error(vec a, vec b, vec p) {
    vec a1 = upper_half(a), a2 = a - a1, b1 = upper_half(b), b2 = b - b1;
    return ((a1 * b1 - p) + a1 * b2 + a2 * b1) + a2 * b2;
}
#endif

#define FOLD(name, pair) \
    static inline double name(vec v) { \
        double lanes[LANES]; \
        memcpy(lanes, &v, sizeof v); \
        for (int half = LANES / 2; half; half /= 2) \
            for (int i = 0; i < half; i++) { \
                double a = lanes[i], b = lanes[i + half]; \
                lanes[i] = (pair); \
            } \
        return lanes[0]; \
    }
FOLD(sum_of, a + b)
FOLD(least_of, a < b ? a : b)
FOLD(greatest_of, a > b ? a : b)

/* to[i] += sum_of(v[i]) for four vectors, sharing the shuffles. */
static inline void add_sums4(double *to, const vec *v) {
#if LANES >= 4
    vec pairs[2];
    __m256d half[2];
    for (int i = 0; i < 2; i++) {
        pairs[i] = X86(unpacklo)(v[2 * i], v[2 * i + 1]) + X86(unpackhi)(v[2 * i], v[2 * i + 1]);
#if LANES == 4
        half[i] = pairs[i];
#else
        half[i] = _mm512_castpd512_pd256(pairs[i]) + _mm512_extractf64x4_pd(pairs[i], 1);
#endif
    }
    __m256d crossed = _mm256_permute2f128_pd(half[0], half[1], 0x21);
    _mm256_storeu_pd(to, _mm256_loadu_pd(to) + (_mm256_blend_pd(half[0], half[1], 12) + crossed));
#else
    for (int i = 0; i < 4; i++) to[i] += sum_of(v[i]);
#endif
}

/* Four floats or doubles at `offset` in each of LANES rows become four columns. */
#define ROW(type, i) ((const type *)rows[i] + offset)
static inline void load_columns4(const char **rows, ptrdiff_t offset, int single, vec *to) {
#if LANES == 8
    if (single) {
        __m256 r[4];
        for (int i = 0; i < 4; i++) r[i] = _mm256_loadu2_m128(ROW(float, i + 4), ROW(float, i));
        __m256 a = _mm256_unpacklo_ps(r[0], r[1]), b = _mm256_unpackhi_ps(r[0], r[1]);
        __m256 c = _mm256_unpacklo_ps(r[2], r[3]), d = _mm256_unpackhi_ps(r[2], r[3]);
        to[0] = _mm512_cvtps_pd(_mm256_shuffle_ps(a, c, 0x44));
        to[1] = _mm512_cvtps_pd(_mm256_shuffle_ps(a, c, 0xEE));
        to[2] = _mm512_cvtps_pd(_mm256_shuffle_ps(b, d, 0x44));
        to[3] = _mm512_cvtps_pd(_mm256_shuffle_ps(b, d, 0xEE));
        return;
    }
    vec r[4]; /* Rows 0 and 2, 1 and 3, 4 and 6, 5 and 7. */
    for (int i = 0; i < 4; i++) {
        __m512d low = _mm512_castpd256_pd512(_mm256_loadu_pd(ROW(double, i + (i & 2))));
        r[i] = _mm512_insertf64x4(low, _mm256_loadu_pd(ROW(double, i + (i & 2) + 2)), 1);
    }
    vec a = _mm512_unpacklo_pd(r[0], r[1]), b = _mm512_unpackhi_pd(r[0], r[1]);
    vec c = _mm512_unpacklo_pd(r[2], r[3]), d = _mm512_unpackhi_pd(r[2], r[3]);
    to[0] = _mm512_shuffle_f64x2(a, c, 0x88), to[2] = _mm512_shuffle_f64x2(a, c, 0xDD);
    to[1] = _mm512_shuffle_f64x2(b, d, 0x88), to[3] = _mm512_shuffle_f64x2(b, d, 0xDD);
#elif LANES == 4
    if (single) {
        __m128 r[4];
        for (int i = 0; i < 4; i++) r[i] = _mm_loadu_ps(ROW(float, i));
        _MM_TRANSPOSE4_PS(r[0], r[1], r[2], r[3]);
        for (int j = 0; j < 4; j++) to[j] = _mm256_cvtps_pd(r[j]);
        return;
    }
    for (int j = 0; j < 4; j += 2) {
        vec even = _mm256_loadu2_m128d(ROW(double, 2) + j, ROW(double, 0) + j);
        vec odd = _mm256_loadu2_m128d(ROW(double, 3) + j, ROW(double, 1) + j);
        to[j] = _mm256_unpacklo_pd(even, odd), to[j + 1] = _mm256_unpackhi_pd(even, odd);
    }
#else
    for (int j = 0; j < 4; j++)
        for (int i = 0; i < LANES; i++)
            LANE(to[j], i) = single ? ROW(float, i)[j] : ROW(double, i)[j];
#endif
}

/* The compiler's own test reads both cpuid and xgetbv. */
#if defined(__GNUC__) && defined(__x86_64__)
#define cpu_has_avx2() (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma"))
#define cpu_has_avx512() (__builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512dq"))
#else
#define cpu_has_avx2() 0
#define cpu_has_avx512() 0
#endif

#endif
