// The bindings of clust.kernels._cuda. It knows nothing of torch: pointers arrive as integers.
#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

#include "launch.h"

PYBIND11_MODULE(_cuda, module) { module.def("launch", clust::launch); }
