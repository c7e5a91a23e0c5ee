// Sorting, scans, selection and counting, with NumPy's meanings.
#pragma once

#include "ops/bincount.hpp"
#include "ops/cumsum.hpp"
#include "ops/select.hpp"
#include "ops/sort.hpp"
#include "strata.hpp"

#undef STRATA_WITHOUT_EXECUTOR
