// Turns a name that nobody knows into an error that offers the nearest right spelling.
#pragma once

#include "engine/base/error.hpp"

#include <optional>
#include <span>
#include <string>
#include <string_view>

namespace fuselab {

/// The known name that `typed` most resembles, whatever its letter case and its choice of '-' or '_'.
/// Empty when none is close enough to be a slip of the hand.
std::optional<std::string> nearest_spelling(std::string_view typed, std::span<const std::string> known);

/// "unknown <what> '<typed>'", with the nearest spelling or, when none is near, the choices.
Error unknown_name(std::string_view what, std::string_view typed, std::span<const std::string> known);

} // namespace fuselab
