// A shortcut: the plan that did a whole call, and how to know another call that it can do.
#ifndef SIMDPOOL_SHORTCUT_H
#define SIMDPOOL_SHORTCUT_H

#include "plan.h"

struct simdpool_argument {
  uintptr_t object;  // the PyObject that the argument must be, or 0 for an array
  // The array that it must be. For an output that is None, the array to make.
  uintptr_t dtype;  // a PyObject, or 0 for no array
  int ndim;
  const ptrdiff_t* shape;
  const ptrdiff_t* strides;  // bytes
};

struct simdpool_shortcut {
  const struct simdpool_plan* plan;
  ptrdiff_t argument_count;
  const struct simdpool_argument* arguments;  // the first four are the plan's buffers
};

#endif
