// The public header for sort, argsort, unique, cumsum, take, extract, searchsorted, bincount and
// histogram. Each means what it does in NumPy.
#pragma once

#include "algorithms/bincount.hpp"
#include "algorithms/cumsum.hpp"
#include "algorithms/histogram.hpp"
#include "algorithms/select.hpp"
#include "algorithms/sort.hpp"
#include "strata.hpp"

// The algorithms on tiered arrays need libstrata and CUB, so only users of both headers get them.
#define STRATA_DETAIL_HAS_ALGORITHMS
#ifdef STRATA_DETAIL_HAS_TIERED
#include "tiered/algorithms/algorithms.hpp"
#endif
