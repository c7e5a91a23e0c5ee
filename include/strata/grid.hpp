// The public header for staggered grids: fields with ghost cells, loops over regions, walls and
// checkpoints. Only `save_fields` and `load_fields` need libstrata.
#pragma once

#include "grid/loops.hpp"
#include "grid/update_ghosts.hpp"
#include "strata.hpp"

#ifndef STRATA_NO_LIBRARY
#include "grid/checkpoint.hpp"
#endif
