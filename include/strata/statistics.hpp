// The public header for statistics: reductions by groups and with weights, standard deviations,
// quantiles, and `taken`, which spreads the results of groups over their members again.
#pragma once

#include "statistics/named.hpp"
#include "statistics/quantile.hpp"
#include "statistics/taken.hpp"
#include "strata.hpp"

// The statistics of tiered arrays need libstrata, so only users of both headers get them.
#define STRATA_DETAIL_HAS_STATISTICS
#ifdef STRATA_DETAIL_HAS_TIERED
#include "tiered/statistics.hpp"
#endif
