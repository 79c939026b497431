// Max-pools a 4x4 image of 3 channels with a 3x3 window, by calling maxpool_9p without Python.
//
//   cc -O2 -Icsrc examples/maxpool.c csrc/generated/scalar/max.c -o maxpool && ./maxpool
//
// Every ISA's kernel takes the same arguments; generated/kernels.h has their names and compiler flags.
#include <math.h>
#include <stdio.h>

#include "generated/kernels.h"

enum { SIDE = 4, CHANNELS = 3, WINDOW = 3, TAPS = WINDOW * WINDOW, OUTPUT_SIDE = SIDE - WINDOW + 1 };

int main(void) {
  float image[SIDE][SIDE][CHANNELS], pooled[OUTPUT_SIDE][OUTPUT_SIDE][CHANNELS];
  for (int y = 0; y < SIDE; y++) {
    for (int x = 0; x < SIDE; x++) {
      for (int c = 0; c < CHANNELS; c++) image[y][x][c] = 100 * c + 10 * y + x;
    }
  }

  // The indirection buffer: for each output pixel, a pointer to each input pixel of its window.
  const void* taps[OUTPUT_SIDE * OUTPUT_SIDE * TAPS];
  const void** tap = taps;
  for (int y = 0; y < OUTPUT_SIDE; y++) {
    for (int x = 0; x < OUTPUT_SIDE; x++) {
      for (int k = 0; k < TAPS; k++) *tap++ = image[y + k / WINDOW][x + k % WINDOW];
    }
  }

  const struct simdpool_params clamp = {.min.f32 = -INFINITY, .max.f32 = 230};
  simdpool_f32_maxpool_minmax_ukernel_9p__scalar_u1(
      OUTPUT_SIDE * OUTPUT_SIDE, TAPS, CHANNELS, taps, /*input_offset=*/0, /*input_pixel_stride=*/0, pooled,
      /*input_increment=*/TAPS * sizeof taps[0], /*output_increment=*/sizeof pooled[0][0], &clamp);

  for (int y = 0; y < OUTPUT_SIDE; y++) {
    for (int x = 0; x < OUTPUT_SIDE; x++) printf("%g %g %g\n", pooled[y][x][0], pooled[y][x][1], pooled[y][x][2]);
  }
  return 0;
}
