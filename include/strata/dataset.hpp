// Data sets: variables with named dimensions, attributes and dates, in netCDF files and Zarr
// groups. Link libstrata.
#pragma once

#include "dataset/reader.hpp"
#include "dataset/writer.hpp"
#include "tiered.hpp"
