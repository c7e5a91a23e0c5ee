// Sorting, scans, selection and counting, with NumPy's meanings.
#pragma once

#include "ops/bincount.hpp"
#include "ops/cumsum.hpp"
#include "ops/histogram.hpp"
#include "ops/select.hpp"
#include "ops/sort.hpp"
#include "strata.hpp"

#undef STRATA_WITHOUT_EXECUTOR

// The algorithms on tiered arrays need libstrata and CUB, so only users of both headers get them.
#define STRATA_DETAIL_HAS_ALGORITHMS
#ifdef STRATA_DETAIL_HAS_TIERED
#include "tiered/algorithms.hpp"
#endif
