// Finds the same measurement again in later runs: the same GPU, arms, model, test and settings.
#pragma once

#include "bench/core/arm.hpp"
#include "bench/store/results.hpp"

#include <span>
#include <string>
#include <vector>

namespace fuselab::bench {

/// One measurement's results, the oldest first. Never empty.
using Trend = std::vector<Result>;

/// Takes results with the newest first, and gives the most recently measured trend first. A base that is
/// named by its commit moves as its branch does, and so does such a patch under one title: neither starts a
/// new trend.
std::vector<Trend> trends_of(std::span<const Result> results);

/// The runs that hold the latest result of some trend, the newest first. A run that was cut short replaces
/// none that finished.
std::vector<std::int64_t> current_runs(std::span<const Trend> trends);

/// "git:my-fusion against git:1a2b3c4, tg128, llama-8b.gguf", and those settings in which `all` differ.
std::string trend_title(const Trend& trend, std::span<const Trend> all);

/// "2026-03-01 09:30", of a time in ISO 8601.
std::string minute_of(const std::string& time);

} // namespace fuselab::bench
