// The four memory spaces, and the conversions between views of them.
#pragma once

#include <type_traits>

#include "config.hpp"

namespace strata::inline STRATA_ABI {

/// Ordinary memory, for the CPU.
struct host {};
/// Page-locked host memory, which the GPU reaches over the bus.
struct pinned {};
/// Memory that migrates to the side that uses it.
struct managed {};
/// The GPU's own memory.
struct device {};

namespace detail {

template <class T, class... Choices>
inline constexpr bool is_one_of = (std::is_same_v<T, Choices> || ...);

template <class S>
concept memory_space = is_one_of<S, host, pinned, managed, device>;

/// Whether a view of memory in From may be used as a view of memory in To.
template <class From, class To>
concept space_converts =
    std::is_same_v<From, To> || (std::is_same_v<To, host> && is_one_of<From, pinned, managed>) ||
    (std::is_same_v<To, device> && std::is_same_v<From, managed>);

}  // namespace detail
}  // namespace strata::inline STRATA_ABI
