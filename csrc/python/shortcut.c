// Runs a plan straight from NumPy arrays. Through cffi, checking two arrays and taking their
// addresses costs more than pooling a small image does.
#define Py_LIMITED_API 0x030e0000
#include <Python.h>
#include <numpy/arrayobject.h>

#include "shortcut.h"

static bool fits(const struct simdpool_argument* wanted, PyObject* argument, bool is_written) {
  if (wanted->object) return argument == (PyObject*) wanted->object;
  if (!PyArray_CheckExact(argument)) return false;
  PyArrayObject* array = (PyArrayObject*) argument;
  if (PyArray_NDIM(array) != wanted->ndim || (is_written && !PyArray_ISWRITEABLE(array))) return false;
  for (int axis = 0; axis < wanted->ndim; axis++) {
    if (PyArray_DIM(array, axis) != wanted->shape[axis]) return false;
    if (PyArray_STRIDE(array, axis) != wanted->strides[axis]) return false;
  }
  PyArray_Descr* dtype = (PyArray_Descr*) wanted->dtype;
  return PyArray_DESCR(array) == dtype || PyArray_EquivTypes(PyArray_DESCR(array), dtype);
}

static bool all_fit(const struct simdpool_shortcut* shortcut, PyObject* const* arguments, Py_ssize_t count) {
  if (count != shortcut->argument_count) return false;
  for (Py_ssize_t i = 0; i < count; i++) {
    const bool is_written = i == SIMDPOOL_OUTPUT || i == SIMDPOOL_EXTRA_OUTPUT;
    if (!fits(&shortcut->arguments[i], arguments[i], is_written)) return false;
  }
  return true;
}

// A new reference to the argument, or to the array that is made in its place.
static PyObject* given_or_made(const struct simdpool_argument* wanted, PyObject* argument) {
  if (!wanted->object || !wanted->dtype) return Py_NewRef(argument);
  PyArray_Descr* dtype = (PyArray_Descr*) Py_NewRef((PyObject*) wanted->dtype);
  return PyArray_NewFromDescr(&PyArray_Type, dtype, wanted->ndim, (const npy_intp*) wanted->shape,
                              (const npy_intp*) wanted->strides, NULL, 0, NULL);
}

static void* data(PyObject* array) { return array == Py_None ? NULL : PyArray_DATA((PyArrayObject*) array); }

static PyObject* run(const struct simdpool_shortcut* shortcut, PyObject* const* arguments, int threads) {
  PyObject* result = NULL;
  PyObject* output = given_or_made(&shortcut->arguments[SIMDPOOL_OUTPUT], arguments[SIMDPOOL_OUTPUT]);
  PyObject* extra =
      output ? given_or_made(&shortcut->arguments[SIMDPOOL_EXTRA_OUTPUT], arguments[SIMDPOOL_EXTRA_OUTPUT]) : NULL;
  if (extra) {
    void* buffers[] = {data(arguments[SIMDPOOL_INPUT]), data(arguments[SIMDPOOL_EXTRA_INPUT]), data(output), data(extra)};
    int status;
    Py_BEGIN_ALLOW_THREADS
    status = simdpool_run(shortcut->plan, buffers[0], buffers[1], buffers[2], buffers[3], threads);
    Py_END_ALLOW_THREADS
    if (status != SIMDPOOL_DONE) result = Py_NewRef(Py_None);
    else result = extra == Py_None ? Py_NewRef(output) : PyTuple_Pack(2, output, extra);
  }
  Py_XDECREF(output);
  Py_XDECREF(extra);
  return result;
}

// repeat(shortcuts, threads, *arguments). src/simdpool/_shortcuts.py has the contract.
static PyObject* repeat(PyObject* module, PyObject* const* given, Py_ssize_t count) {
  (void) module;
  for (Py_ssize_t i = 0; i < PyList_Size(given[0]); i++) {
    // Another thread may drop the entry while its plan runs.
    PyObject* entry = PyList_GetItemRef(given[0], i);
    const struct simdpool_shortcut* shortcut = PyLong_AsVoidPtr(PyTuple_GetItem(entry, 0));
    const bool found = all_fit(shortcut, given + 2, count - 2);
    PyObject* result = found ? run(shortcut, given + 2, (int) PyLong_AsLong(given[1])) : NULL;
    Py_DECREF(entry);
    if (found) return result;
  }
  return Py_NewRef(Py_None);
}

PyMODINIT_FUNC PyInit__shortcut(void) {
  static PyMethodDef methods[] = {{"repeat", (PyCFunction) (void (*)(void)) repeat, METH_FASTCALL, NULL}, {0}};
  static struct PyModuleDef module = {PyModuleDef_HEAD_INIT, .m_name = "simdpool._shortcut", .m_methods = methods};
  import_array();
  return PyModuleDef_Init(&module);
}
