// The contracts of simdpool's microkernels. generated/kernels.h declares the kernels themselves.
//
// A kernel keeps no state, allocates nothing and needs no vector alignment. It knows nothing of
// images: geometry arrives as tables and strides. No kernel touches a byte outside the buffers
// it is given, and input and output do not overlap.
#ifndef SIMDPOOL_H
#define SIMDPOOL_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

// One element. float16 and bfloat16 go in u16, as bits.
union simdpool_value {
  uint64_t u64;
  int64_t s64;
  uint32_t u32;
  int32_t s32;
  uint16_t u16;
  int16_t s16;
  uint8_t u8;
  int8_t s8;
  float f32;
  double f64;
};

struct simdpool_params {
  // The clamp. Max and min kernels take it in the element's type and read nothing else, unless
  // they are keyed (x8, h16, k16 and so on). Sum kernels take it in the accumulator's type. For no clamp,
  // pass the type's whole range, with infinities for floats.
  union simdpool_value min, max;

  // What a load does to each element, for the encodings in templates/encodings that say so.
  uint64_t mask, flip, bias;

  // A promise that bytes are 0 or 1, so that a long window can stop at the first that wins.
  bool is_boolean;

  // Sums only.
  bool keep;                   // store the accumulators as they are, if their type is wider
  bool divide;                 // divide by scale; otherwise multiply by it
  union simdpool_value scale;  // in the accumulator's type; 16-bit accumulators: the divisor
  // Float accumulators: what sums are multiplied by in the end, split in two parts above 0, for
  // the ISAs with a fused multiply-add. That rounds as a division does, in a fraction of its time.
  union simdpool_value factor, factor_rest;
  uint16_t reciprocal;         // 16-bit accumulators: ceil(2^(16 + shift) / divisor)
  int shift;                   // bits
};

// ---- taps: maxpool_9p and its kin ----------------------------------------------------------
//
// Each output pixel is the clamped fold of its taps, channel by channel. A 9p kernel takes any
// number of taps, max and min nine to a pass; a sum also takes none. A 1p to 5p kernel is the same, but
// fastest with that many.
typedef void simdpool_taps_kernel(
    size_t output_pixels,       // pixels to make, above 0
    size_t kernel_elements,     // taps per pixel, above 0
    size_t channels,            // contiguous elements per tap, above 0
    const void* const* input,   // the indirection buffer: one pointer per tap
    size_t input_offset,        // bytes added to every pointer
    size_t input_pixel_stride,  // bytes added to that offset after each pixel
    void* output,               // the first output pixel
    size_t input_increment,     // bytes to move on in the table after each pixel
    size_t output_increment,    // bytes from one output pixel's start to the next
    const struct simdpool_params* params);

// The same arguments, as a plan stores them.
struct simdpool_taps {
  size_t output_pixels, kernel_elements, channels;
  const size_t* offsets;  // bytes: the indirection buffer of an input at address 0
  size_t input_pixel_stride, output_increment;
};

// ---- The other families --------------------------------------------------------------------
//
// From here on every offset, stride and size counts ELEMENTS of the array that it applies to.

// Repeats work `count` times, and says how far each position moves in between.
struct simdpool_loop {
  ptrdiff_t count;
  ptrdiff_t input;   // for input and extra_input
  ptrdiff_t output;  // for output and extra_output
  ptrdiff_t extra;   // for io.extra
};

struct simdpool_io {
  const void* input;
  const void* input_begin;  // the buffer that holds the input: a kernel may load whole vectors
  const void* input_end;    // anywhere in it, and drops the lanes that are not its own
  const void* extra_input;
  void* output;
  void* extra_output;
  ptrdiff_t extra;  // arg kernels: added to every index; finish: a position in the divisors
  bool failed;      // set by scatter and route kernels, for an index out of range
  ptrdiff_t placed;  // route kernels add the inputs that they found a cell for
};

struct simdpool_window {
  ptrdiff_t first;  // offset of the first tap
  ptrdiff_t count;  // taps; 0 gives the reducer's identity (arg kernels need at least 1)
  ptrdiff_t index;  // arg kernels: the index of the first tap
};

// Runs of the input that are folded lane by lane, such as the image rows under a window.
struct simdpool_cross {
  ptrdiff_t count;           // above 0
  const ptrdiff_t* offsets;  // the first is 0, and none is below it
  const ptrdiff_t* indices;  // arg kernels: what each run adds to the index
};

// spans: a table of windows along one axis; each tap is a run of `channels`.
// collapse: the same where channels, tap_stride and output_stride are all 1.
// Their `long` variants write sums of any length as float64.
struct simdpool_spans {
  struct simdpool_loop rows;
  ptrdiff_t window_count;
  const struct simdpool_window* windows;
  ptrdiff_t channels;
  ptrdiff_t tap_stride;
  ptrdiff_t output_stride;  // from one window's output to the next
};

// patches: each of the `down` windows with each of those `across`, over one channel. None is empty, and a plane
// has no more than SIMDPOOL_MOST_PATCHES. The outputs have no gaps, even between planes.
enum { SIMDPOOL_MOST_PATCHES = 64 };
struct simdpool_patches {
  struct simdpool_loop planes;
  ptrdiff_t down_count, across_count;
  const struct simdpool_window *down, *across;
  ptrdiff_t row_stride;
  ptrdiff_t inputs;  // per row: at least one vector
};

// Evenly spaced windows along an axis. Output i folds the positions from i * stride - before on;
// those outside [0, inputs) are padding.
struct simdpool_walk {
  ptrdiff_t inputs, outputs, before;
  ptrdiff_t input_stride, output_stride;  // from one position to the next
};

// scan: windows of any length at stride 1, for three folds each. extra_output is workspace for
// 4 * min(kernel, walk.outputs) vectors, aligned to a vector.
struct simdpool_scan {
  struct simdpool_loop rows;
  struct simdpool_walk walk;
  ptrdiff_t kernel;
  ptrdiff_t channels;  // at least one vector
};

// slide: K x K windows, of which each holds at least one cell. Each tap is a run of `channels`.
// descend: the same at stride 1, where the pixels of a row are dense (both strides of `across` are
// `channels`) and two of them fit one vector; on a `masked` ISA, K - 1 of them.
// bands: the same for 3 x 3 over one channel, with at most one cell of padding on each side. Outputs are at
// least 4 rows of one vector. For sums, a row has at most SIMDPOOL_WIDEST_BAND - 2.
enum { SIMDPOOL_WIDEST_BAND = 4096 };
struct simdpool_slide {
  struct simdpool_loop planes;
  struct simdpool_walk down, across;
  ptrdiff_t channels;
};

// ladder: the same at stride 1, for max and min over dense rows. Windows are 1 + sum(shifts) / channels
// pixels wide. Each shift is a multiple of `channels`, at most a vector, and at most `channels` more than
// those before it together; zeros come last. Outputs are at least 4 rows of one vector.
struct simdpool_ladder {
  struct simdpool_slide slide;
  ptrdiff_t height;  // of the windows: 1, or at least 4
  ptrdiff_t shifts[5];
};

// unzip: one channel, stride 2 or 4, along rows. A window of 3 at stride 2 is centred on the even
// elements, so the first one starts at element -1, which is padding unless `lead` is set.
struct simdpool_unzip {
  struct simdpool_loop planes, rows;
  struct simdpool_cross cross;
  ptrdiff_t inputs;  // per row, from element 0; at least stride * (outputs - 1)
  ptrdiff_t outputs;
  bool lead;
};

// halve: the means of 2 x 2 pixels of 2 to 4 integers, with no clamp. It reads no params.
struct simdpool_halve {
  struct simdpool_loop rows;
  ptrdiff_t below;    // from a window's upper pixels to its lower ones
  ptrdiff_t channels;
  ptrdiff_t outputs;  // per row: whole pixels, and at least 32
};

// fan: the gradient of K x K windows at stride 2. The inputs of each walk are windows, and its outputs
// cells: window i holds K cells from 2 * i - before on. `before` is not negative, and `channels`
// is at least one vector.
// zip: the same for one channel. Both strides of `across` are 1, and if K is 2 its `before` is even.
// A sum gives each cell the windows that hold it. A route kernel gives it those whose index, in
// extra_input, is io.extra + row * row_cells + column, which is below 2^29. It fails for an index
// outside 31 bits, except perhaps in the windows before number before / 2.
struct simdpool_blocks {
  struct simdpool_slide slide;
  ptrdiff_t row_cells;
  ptrdiff_t index_bytes;  // 4 or 8
};

// fill: streaks of outputs that share a window of contiguous taps. Each window's `index` is the length of
// its streak, above 0. Those add up to `outputs`.
struct simdpool_fill {
  struct simdpool_loop rows;
  ptrdiff_t window_count;
  const struct simdpool_window* windows;
  ptrdiff_t outputs;  // per row
};

// Up to one vector of outputs, made from two vectors of input.
struct simdpool_block {
  int32_t input, output;  // offsets in the row; output ascends from 0 without gaps
  int32_t table;          // vectors from `tables` to the block's first
  int32_t index;          // arggather: added to the block's indices
};

// gather: any windows along rows with few channels. A block has `lookups` tables, one vector each,
// that say which input lane each output lane takes next. An entry counts, and is as wide as, the
// kernel's `lookup_bytes`; for a sum, all bits set means none.
// arggather: each table is followed by a vector of its lanes' indices. Indices must ascend from lookup to
// lookup and from run to run, but for a tap that is taken again.
struct simdpool_gather {
  struct simdpool_loop planes, rows;
  struct simdpool_cross cross;
  ptrdiff_t outputs;  // per row
  ptrdiff_t block_count;
  const struct simdpool_block* blocks;
  ptrdiff_t lookups;
  const void* tables;
  ptrdiff_t apart;        // from the first of a block's input vectors to the second
  bool folds_halves;      // gather `any`: whether each output also takes the lane half a vector above it
  ptrdiff_t index_bytes;  // arggather: 1, 2, 4 or 8
};

// argspans: spans over each cross run in turn; also writes each winner's index to extra_output.
// If extra_input is set, it holds an index to add for each input element, `lane_index_bytes` wide.
// argcollapse: the same where channels and tap_stride are 1 and windows are at least a vector long,
// with no extra_input and no channel_indices. Indices must ascend from tap to tap and from run to run.
// Ties go to the first tap, and among NaNs to the last; with extra_input, to the lowest and the highest index.
struct simdpool_argspans {
  struct simdpool_spans spans;
  struct simdpool_cross cross;
  ptrdiff_t tap_index;    // what the index grows by from tap to tap
  bool scale_cross;       // multiply cross.indices by each window's count
  ptrdiff_t index_bytes;  // 1, 2, 4 or 8
  const void* channel_indices;  // if set, an index to add for each channel, `lane_index_bytes` wide
  bool ascends;  // a promise that indices, with extra_input added, ascend from tap to tap and from run to run
};

// argrows: unzip for windows of 2 at stride 2, and of 3 at stride 1 or 2. It also writes each winner's index to
// extra_output. Only the outer taps of a window of 3 may be padding, which counts in the numbering. `inputs` is below 2^30.
struct simdpool_argrows {
  struct simdpool_unzip unzip;
  ptrdiff_t tap_index, output_index;  // what the index grows by from tap to tap, and from window to window
  ptrdiff_t index_bytes;              // 1, 2, 4 or 8
};

// finish: divides sums, clamps them and rounds them to the output's type. The divisor is
// divisors[io.extra], with `per_channel` divisors[io.extra + channel], or params.scale without a table.
// From floats, extra_input may count each window's numbers: none gives NaN, and with `add_counts`
// they add to the divisor. From int64, the sums may have wrapped round if extra_input says how many times
// 2^32 each is, to within 2^31 times.
struct simdpool_finish {
  struct simdpool_loop rows;
  ptrdiff_t channels;
  const void* divisors;  // in the type that the kernel divides in
  bool per_channel, add_counts;
};

// scatter: zeroes cells x channels outputs, then puts or adds each of pixels x channels inputs at
// the cell that extra_input names. -1 is skipped; any other index outside the cells sets io.failed.
// A claim is a put that also fails if it overwrites anything but zero. A tally adds half floats in
// float32; extra_output is workspace of 16 bytes for each input of a plane, aligned to 8.
struct simdpool_scatter {
  struct simdpool_loop planes;
  ptrdiff_t pixels, cells, channels;
};

union simdpool_args {
  struct simdpool_taps taps;
  struct simdpool_spans spans;
  struct simdpool_patches patches;
  struct simdpool_scan scan;
  struct simdpool_slide slide;
  struct simdpool_ladder ladder;
  struct simdpool_blocks blocks;
  struct simdpool_unzip unzip;
  struct simdpool_halve halve;
  struct simdpool_fill fill;
  struct simdpool_gather gather;
  struct simdpool_argspans argspans;
  struct simdpool_argrows argrows;
  struct simdpool_finish finish;
  struct simdpool_scatter scatter;
};

typedef void simdpool_kernel(
    const union simdpool_args* args, struct simdpool_io* io, const struct simdpool_params* params);

#endif
