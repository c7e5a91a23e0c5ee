// Strata: N-dimensional views and arrays, and one foreach over them for the GPU and the CPU.
#pragma once

#include "array/array.hpp"
#include "array/copy.hpp"
#include "array/print.hpp"
#include "core/numeric/atomic.hpp"
#include "core/numeric/complex.hpp"
#include "core/seq.hpp"
#include "core/version.hpp"
#include "core/view.hpp"
#include "expr/assign.hpp"
#include "expr/math.hpp"
#include "expr/operators.hpp"
#include "interop/thrust.hpp"
#include "loop/foreach.hpp"
#include "operands/subarrays.hpp"
#include "operands/windows.hpp"
#include "reduce/named.hpp"
#include "runtime/devices.hpp"
#include "runtime/graph.hpp"

#undef STRATA_NEEDS_MEMORY
