// The metadata of a synthetic model: its sizes, and a tokenizer that llama.cpp's programs accept.
#pragma once

#include "engine/formats/gguf/metadata.hpp"
#include "engine/synthetic/synthetic.hpp"

namespace fuselab::engine {

/// The vocabulary opens with three control tokens and one for each byte. All the others are printable.
inline constexpr std::uint32_t unprintable_tokens = 3 + 256;

Metadata describe_synthetic(const SyntheticModel& model);

} // namespace fuselab::engine
