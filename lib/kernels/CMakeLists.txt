# For directories with SIMD code. On x86 it is compiled for AVX-512, AVX2 and a scalar fallback, which compiles faster
# than Highway's emulated 128-bit vectors. SVE is disabled because its vectors cannot be members or array elements.
add_library(factorloom_simd INTERFACE)
factorloom_export(simd)
target_link_libraries(factorloom_simd INTERFACE hwy::hwy)
target_compile_definitions(factorloom_simd INTERFACE HWY_BROKEN_EMU128=1
  "HWY_DISABLED_TARGETS=(HWY_SSSE3|HWY_SSE4|HWY_SVE|HWY_SVE2|HWY_SVE_256|HWY_SVE2_128)")

factorloom_library(kernels PUBLIC factorloom::runtime PRIVATE factorloom::simd hwy::hwy_contrib)
