// What `explain` shows of a llama.cpp step: one screen, JSON, and a drawing of a layer.
#pragma once

#include "bench/analysis/account.hpp"
#include "bench/report/document.hpp"

#include <nlohmann/json_fwd.hpp>

#include <deque>

namespace fuselab::bench {

/// One arm, or a base and then its patches.
using Accounts = std::deque<analysis::Account>;

/// With `layer`, it also lists that layer's groups.
Document steps_document(const Accounts& accounts, std::optional<std::size_t> layer);

nlohmann::ordered_json steps_json(const Accounts& accounts);

/// For Graphviz: that layer, or a middle one, with a frame around each fused group.
std::string layer_drawing(const analysis::Account& account, std::optional<std::size_t> layer);

} // namespace fuselab::bench
