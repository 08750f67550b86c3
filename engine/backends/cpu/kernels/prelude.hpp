// Everything that kernels use from outside. An instruction set's file includes this before it turns its
// instructions on, so that no function shared with the rest of the program is compiled with them.
#pragma once

#include "engine/backends/cpu/kernels/kernels.hpp"
#include "engine/backends/cpu/kernels/panels.hpp"
#include "engine/base/error.hpp"
#include "engine/formats/blocks.hpp"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <limits>
#include <type_traits>

// NOLINTBEGIN(bugprone-macro-parentheses): pragmas take no parentheses
#define FUSELAB_PRAGMA(text) _Pragma(#text)
#ifdef __clang__
#define FUSELAB_BEGIN_TARGET(features)                                                                       \
    FUSELAB_PRAGMA(clang attribute push(__attribute__((target(features))), apply_to = function))
#define FUSELAB_END_TARGET FUSELAB_PRAGMA(clang attribute pop)
#else
#define FUSELAB_BEGIN_TARGET(features) FUSELAB_PRAGMA(GCC push_options) FUSELAB_PRAGMA(GCC target(features))
#define FUSELAB_END_TARGET FUSELAB_PRAGMA(GCC pop_options)
#endif
// NOLINTEND(bugprone-macro-parentheses)

/// For loops over registers.
#define FUSELAB_UNROLL FUSELAB_PRAGMA(GCC unroll 16)
