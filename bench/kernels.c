// Calls a microkernel many times over, so that no interpreter is timed with it.

#include "simdpool.h"

void repeat_kernel(size_t times, void* kernel, void* args, void* io, void* params) {
  for (; times != 0; times--) {
    ((struct simdpool_io*)io)->placed = 0;
    ((simdpool_kernel*)kernel)(args, io, params);
  }
}

void repeat_taps_kernel(size_t times, void* kernel, size_t output_pixels, size_t kernel_elements,
                        size_t channels, void* input, size_t input_offset, size_t input_pixel_stride,
                        void* output, size_t input_increment, size_t output_increment, void* params) {
  for (; times != 0; times--) {
    ((simdpool_taps_kernel*)kernel)(output_pixels, kernel_elements, channels, input, input_offset,
                                    input_pixel_stride, output, input_increment, output_increment, params);
  }
}
