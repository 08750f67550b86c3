#include "bench/analysis/step_file.hpp"

#include "bench/core/names.hpp"
#include "engine/base/error.hpp"
#include "engine/base/strings.hpp"

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include <algorithm>
#include <map>
#include <type_traits>
#include <utility>

namespace fuselab::bench::analysis {
namespace {

using Json = nlohmann::json;

constexpr std::size_t most_records = 200'000; // of a step; the largest models have a tenth of that
constexpr std::size_t most_sources = 16;
constexpr std::size_t most_words = 4096; // all that fits in a kernel's arguments
constexpr std::size_t most_replayed_nodes = 64;
constexpr std::int64_t largest_count = std::int64_t{1} << 44; // of elements, bytes or nanoseconds

Error damage(const std::string& cause) {
    return {ErrorKind::bad_input, cause};
}

template <class Value>
Value field(const Json& record, const char* key) {
    if (!record.contains(key)) {
        throw damage(fmt::format("it has no '{}'", key));
    }
    // The library would cast a real number to an integer, however large. It iterates over a scalar as itself.
    if (!std::is_floating_point_v<Value> && std::ranges::any_of(record[key], &Json::is_number_float)) {
        throw damage(fmt::format("its '{}' has a number that is no 64-bit integer", key));
    }
    try {
        return record[key].get<Value>();
    } catch (const Json::exception&) {
        throw damage(fmt::format("its '{}' has the wrong form", key));
    }
}

bool has(const Json& record, const char* key) {
    return record.contains(key) && !record[key].is_null();
}

template <class Value>
Value field_or_empty(const Json& record, const char* key) {
    return has(record, key) ? field<Value>(record, key) : Value{};
}

std::int64_t checked_count(std::int64_t count, const char* key) {
    if (count < 0 || count > largest_count) {
        throw damage(fmt::format("its '{}' is out of range", key));
    }
    return count;
}

/// Gathers one step. A file's ids need only be distinct; in the step they become indices.
class StepReader {
public:
    [[nodiscard]] bool has_begun() const { return promised_ || !step_.tensors.empty(); }

    void add(const Json& record) {
        if (++records_ > most_records) {
            throw damage(fmt::format("a step has over {} records, which is the limit", most_records));
        }
        if (record.contains("step")) {
            add_header(record);
        } else if (record.contains("leaf") || record.contains("node")) {
            add_tensor(record);
        } else if (record.contains("launch")) {
            add_launch(record);
        } else if (record.contains("replay")) {
            add_replay(record);
        } else {
            throw damage("it is no leaf, node or launch");
        }
    }

    Step finish() && {
        if (promised_ && *promised_ != records_ - 1) {
            throw damage(fmt::format("a step has {} of its {} records", records_ - 1, *promised_));
        }
        if (std::ranges::none_of(step_.tensors, &Tensor::computes)) {
            throw damage("it holds no graph");
        }
        return std::move(step_);
    }

private:
    std::vector<Id> ids_in(const Json& record, const char* key, std::size_t most) const {
        std::vector<Id> ids;
        for (const std::int64_t number : field<std::vector<std::int64_t>>(record, key)) {
            if (!ids_.contains(number)) {
                throw damage(fmt::format("it names tensor {}, which has not come before it", number));
            }
            ids.push_back(ids_.at(number));
        }
        if (ids.size() > most) {
            throw damage(fmt::format("its '{}' has over {} tensors", key, most));
        }
        return ids;
    }

    void add_header(const Json& record) {
        promised_ = field<std::size_t>(record, "records");
        step_.arm = field_or_empty<std::string>(record, "arm");
        step_.model = field_or_empty<std::string>(record, "model");
        step_.device = field_or_empty<std::string>(record, "device");
        step_.why_untraced = field_or_empty<std::string>(record, "why_untraced");
        if (field_or_empty<double>(record, "seconds") > 0) {
            step_.timing = {field<double>(record, "seconds"), field<double>(record, "noise_percent"),
                            field<double>(record, "load_seconds")};
        }
    }

    void add_tensor(const Json& record) {
        Tensor tensor{.is_leaf = record.contains("leaf"),
                      .op = field<std::string>(record, "op"),
                      .name = field<std::string>(record, "name"),
                      .type = field<std::string>(record, "type"),
                      .sizes = field<Extents>(record, "ne"),
                      .strides = field<Extents>(record, "nb"),
                      .address = field<Address>(record, "data"),
                      .bytes = checked_count(field<std::int64_t>(record, "bytes"), "bytes"),
                      .buffer = field_or_empty<std::string>(record, "buffer"),
                      .sources = ids_in(record, "src", most_sources),
                      .is_output = field_or_empty<bool>(record, "output"),
                      .is_idle = field_or_empty<bool>(record, "idle"),
                      .is_weight = field_or_empty<bool>(record, "weight"),
                      .borrows_memory = field_or_empty<bool>(record, "borrowed"),
                      .ggml_op = field_or_empty<std::string>(record, "ggml_op"),
                      .parameters = field_or_empty<std::vector<std::int32_t>>(record, "params"),
                      .slots = field_or_empty<std::vector<int>>(record, "slots")};
        double elements = 1;
        for (std::size_t dimension = 0; dimension < tensor.sizes.size(); ++dimension) {
            elements *= static_cast<double>(checked_count(tensor.sizes.at(dimension), "ne"));
            checked_count(tensor.strides.at(dimension), "nb");
        }
        if (elements > static_cast<double>(largest_count)) {
            throw damage("its 'ne' is out of range");
        }
        const auto number = field<std::int64_t>(record, tensor.is_leaf ? "leaf" : "node");
        if (!ids_.emplace(number, step_.tensors.size()).second) {
            throw damage(fmt::format("tensor {} is there twice", number));
        }
        step_.tensors.push_back(std::move(tensor));
    }

    void add_launch(const Json& record) {
        if (const auto number = field<std::size_t>(record, "launch"); number != step_.launches.size()) {
            throw damage(fmt::format("launch {} stands where {} should", number, step_.launches.size()));
        }
        Launch launch{.kernel = field<std::string>(record, "kernel"),
                      .words = field<std::vector<Address>>(record, "pointers")};
        if (launch.words.size() > most_words) {
            throw damage(fmt::format("its 'pointers' has over {} words", most_words));
        }
        if (has(record, "ns")) {
            launch.nanoseconds = checked_count(field<std::int64_t>(record, "ns"), "ns");
        }
        step_.launches.push_back(std::move(launch));
    }

    void add_replay(const Json& record) {
        Replay replay{.nodes = ids_in(record, "replay", most_replayed_nodes)};
        const auto computes = [&](Id id) { return step_.tensors[id].computes(); };
        if (replay.nodes.size() < 2 || !std::ranges::all_of(replay.nodes, computes) ||
            std::ranges::adjacent_find(replay.nodes, std::greater_equal{}) != replay.nodes.end()) {
            throw damage("its 'replay' is not a site");
        }
        for (const std::string& name : field<std::vector<std::string>>(record, "changes")) {
            replay.changes.insert(named<Change>(name, "change"));
        }
        if (has(record, "fired")) {
            replay.fired = field<bool>(record, "fired");
        }
        step_.replays.push_back(std::move(replay));
    }

    Step step_;
    std::map<std::int64_t, Id> ids_;
    std::size_t records_ = 0;
    std::optional<std::size_t> promised_;
};

Json record_of(const Tensor& tensor, Id id) {
    Json record{{tensor.is_leaf ? "leaf" : "node", id},
                {"op", tensor.op},
                {"name", tensor.name},
                {"type", tensor.type},
                {"ne", tensor.sizes},
                {"nb", tensor.strides},
                {"data", tensor.address},
                {"bytes", tensor.bytes},
                {"buffer", tensor.buffer},
                {"src", tensor.sources}};
    const auto add_if_set = [&]<class Value>(const char* key, const Value& value) {
        if (value != Value{}) {
            record[key] = value;
        }
    };
    add_if_set("output", tensor.is_output);
    add_if_set("idle", tensor.is_idle);
    add_if_set("weight", tensor.is_weight);
    add_if_set("borrowed", tensor.borrows_memory);
    add_if_set("ggml_op", tensor.ggml_op);
    add_if_set("params", tensor.parameters);
    add_if_set("slots", tensor.slots);
    return record;
}

Json header_of(const Step& step, std::size_t number) {
    Json header{{"step", number},
                {"records", step.tensors.size() + step.launches.size() + step.replays.size()},
                {"arm", step.arm},
                {"model", step.model},
                {"device", step.device},
                {"why_untraced", step.why_untraced}};
    if (step.timing) {
        header.update({{"seconds", step.timing->step_seconds},
                       {"noise_percent", step.timing->noise_percent},
                       {"load_seconds", step.timing->load_seconds}});
    }
    return header;
}

} // namespace

std::vector<Step> read_steps(std::string_view text) {
    std::vector<Step> steps;
    StepReader reader;
    for (std::size_t number = 1; !text.empty(); ++number) {
        const std::string_view line = text.substr(0, text.find('\n'));
        text.remove_prefix(std::min(line.size() + 1, text.size()));
        if (trimmed(line).empty()) {
            continue;
        }
        try {
            const Json record = Json::parse(line, nullptr, /*allow_exceptions=*/false);
            if (!record.is_object()) {
                throw damage(trimmed(line).starts_with('{') ? "it is cut off or damaged"
                                                            : "it is no JSON object");
            }
            if (record.contains("step") && reader.has_begun()) {
                steps.push_back(std::exchange(reader, {}).finish());
            }
            reader.add(record);
        } catch (const Error& error) {
            throw error.within(fmt::format("line {}", number));
        }
    }
    steps.push_back(std::move(reader).finish());
    return steps;
}

std::string to_lines(std::span<const Step> steps) {
    std::string text;
    const auto write = [&](const Json& record) {
        text += record.dump(-1, ' ', false, Json::error_handler_t::replace) + '\n';
    };
    for (const Step& step : steps) {
        write(header_of(step, &step - steps.data()));
        std::ranges::for_each(tensor_records(step.tensors), write);
        for (const Launch& launch : step.launches) {
            write({{"launch", &launch - step.launches.data()},
                   {"kernel", launch.kernel},
                   {"ns", launch.nanoseconds ? Json(*launch.nanoseconds) : Json()},
                   {"pointers", launch.words}});
        }
        for (const Replay& replay : step.replays) {
            Json changes = Json::array();
            for (const Change change : replay.changes) {
                changes.push_back(name_of(change));
            }
            write({{"replay", replay.nodes},
                   {"changes", changes},
                   {"fired", replay.fired ? Json(*replay.fired) : Json()}});
        }
    }
    return text;
}

std::vector<Tensor> read_tensors(const Json& records) {
    StepReader reader;
    for (const Json& record : records) {
        reader.add(record);
    }
    return std::move(reader).finish().tensors;
}

Json tensor_records(std::span<const Tensor> tensors) {
    Json records = Json::array();
    for (Id id = 0; id < tensors.size(); ++id) {
        records.push_back(record_of(tensors[id], id));
    }
    return records;
}

} // namespace fuselab::bench::analysis
