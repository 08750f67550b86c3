// Turns text into a model's tokens by longest match, for perplexity. The tokens spell the text exactly, but
// are not always those of the model's own tokenizer, so the perplexity is a little higher than other tools
// report.
#pragma once

#include "bench/arms/workers/engine/tasks.hpp"
#include "engine/formats/gguf/metadata.hpp"

#include <string_view>

namespace fuselab::bench {

/// For byte-level BPE and SentencePiece vocabularies. Throws `unsupported` for any other.
Tokens tokenize_greedily(const engine::Metadata& model, std::string_view text);

} // namespace fuselab::bench
