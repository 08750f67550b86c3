#include "bench/store/json_columns.hpp"

#include <nlohmann/json.hpp>

#include <cmath>

namespace fuselab::bench {
namespace {

using Json = nlohmann::json;

std::string dumped(const Json& json) {
    return json.dump(-1, ' ', false, Json::error_handler_t::replace); // a log need not be UTF-8
}

Value value_of(const Json& json) {
    if (json.is_boolean()) {
        return json.get<bool>();
    }
    if (json.is_number_integer()) {
        return json.get<std::int64_t>();
    }
    if (json.is_string()) {
        return json.get<std::string>();
    }
    return json.is_null() ? NAN : json.get<double>(); // JSON has no other word for what is not finite
}

} // namespace

std::string to_column(const std::vector<std::string>& words) {
    return dumped(words);
}

std::string to_column(const std::map<std::string, std::string>& texts) {
    return dumped(texts);
}

std::string to_column(const EnvironmentChanges& environment) {
    Json json = Json::object();
    for (const auto& [name, value] : environment) {
        json[name] = value ? Json(*value) : Json();
    }
    return dumped(json);
}

std::string to_column(const Properties& properties) {
    Json json = Json::object();
    for (const auto& [key, value] : properties) {
        json[key] = std::visit([](const auto& each) { return Json(each); }, value);
    }
    return dumped(json);
}

std::string to_column(const ArmCosts& costs) {
    Json json = Json::object();
    for (const auto& [kind, value] : costs) {
        json[std::string(name_of(kind))] = value;
    }
    return dumped(json);
}

std::optional<std::string> to_column(const std::optional<Failure>& failure) {
    if (!failure) {
        return std::nullopt;
    }
    return dumped({{"status", name_of(failure->status)},
                   {"message", failure->message},
                   {"log_tail", failure->log_tail},
                   {"bad_input", failure->bad_input},
                   {"lost", failure->lost}});
}

std::optional<std::string> to_column(const std::optional<TimingPlan>& plan) {
    if (!plan) {
        return std::nullopt;
    }
    return dumped({{"schedule", name_of(plan->schedule)},
                   {"series", name_of(plan->series)},
                   {"warm_ups", plan->warm_ups},
                   {"passes", plan->passes},
                   {"slices_per_pass", plan->slices_per_pass},
                   {"long_passes", plan->long_passes},
                   {"least_passes", plan->least_passes}});
}

void from_column(const std::string& text, std::vector<std::string>& words) {
    Json::parse(text).get_to(words);
}

void from_column(const std::string& text, std::map<std::string, std::string>& texts) {
    Json::parse(text).get_to(texts);
}

void from_column(const std::string& text, EnvironmentChanges& environment) {
    const Json json = Json::parse(text);
    for (const auto& [name, value] : json.items()) {
        environment[name] = value.is_null() ? std::nullopt : std::optional(value.get<std::string>());
    }
}

void from_column(const std::string& text, Properties& properties) {
    const Json json = Json::parse(text);
    for (const auto& [key, value] : json.items()) {
        properties[key] = value_of(value);
    }
}

void from_column(const std::string& text, ArmCosts& costs) {
    const Json json = Json::parse(text);
    for (const auto& [name, value] : json.items()) {
        costs[named<CostKind>(name, "cost")] = value.get<double>();
    }
}

void from_column(const std::string& text, std::optional<Failure>& failure) {
    if (!text.empty()) {
        const Json json = Json::parse(text);
        failure = {named<Status>(json.at("status").get<std::string>(), "status"), json.at("message"),
                   json.at("log_tail"), json.at("bad_input"), json.value("lost", false)};
    }
}

void from_column(const std::string& text, std::optional<TimingPlan>& plan) {
    if (!text.empty()) {
        const Json json = Json::parse(text);
        plan = {named<Schedule>(json.at("schedule").get<std::string>(), "schedule"),
                named<Series>(json.at("series").get<std::string>(), "series"),
                json.at("warm_ups"),
                json.at("passes"),
                json.at("slices_per_pass"),
                json.value("long_passes", 0),
                json.value("least_passes", 0)};
    }
}

} // namespace fuselab::bench
