// Lists and open sets are stored as JSON text, which SQLite's own operators can query.
#pragma once

#include "bench/core/cost.hpp"
#include "bench/core/failure.hpp"
#include "bench/core/plan.hpp"
#include "bench/core/properties.hpp"

#include <map>
#include <optional>
#include <string>
#include <vector>

namespace fuselab::bench {

std::string to_column(const std::vector<std::string>& words);
std::string to_column(const std::map<std::string, std::string>& texts);
std::string to_column(const EnvironmentChanges& environment);
std::string to_column(const Properties& properties);
std::string to_column(const ArmCosts& costs);
std::optional<std::string> to_column(const std::optional<Failure>& failure);
std::optional<std::string> to_column(const std::optional<TimingPlan>& plan);

// These throw for damaged text.
void from_column(const std::string& text, std::vector<std::string>& words);
void from_column(const std::string& text, std::map<std::string, std::string>& texts);
void from_column(const std::string& text, EnvironmentChanges& environment);
void from_column(const std::string& text, Properties& properties);
void from_column(const std::string& text, ArmCosts& costs);
void from_column(const std::string& text, std::optional<Failure>& failure);
void from_column(const std::string& text, std::optional<TimingPlan>& plan);

} // namespace fuselab::bench
