#include "bench/import/speed_row.hpp"

#include "engine/base/error.hpp"
#include "engine/base/numbers.hpp"
#include "engine/base/strings.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <numeric>
#include <set>

namespace fuselab::bench::imported {
namespace {

/// Before `backends` existed, each had a boolean column.
constexpr std::array<std::pair<std::string_view, std::string_view>, 6> backend_columns = {{
    {"cuda", "CUDA"},
    {"opencl", "OpenCL"},
    {"vulkan", "Vulkan"},
    {"kompute", "Kompute"},
    {"metal", "Metal"},
    {"sycl", "SYCL"},
}};

/// A further result: it has a spread, its name has a unit or tells of a comparison, or it is a fraction to
/// the right of the speed, where llama-bench puts no setting.
bool is_measured(const Field& field, bool follows_rate) {
    static const std::set<std::string_view> words = {
        "avg",   "stddev",     "samples", "mean", "median", "peak",    "speedup", "ratio",
        "delta", "diff",       "change",  "gain", "time",   "latency", "ttft",    "ttfr",
        "ppl",   "perplexity", "kld",     "ms",   "us",     "ns",      "sec",     "seconds",
        "watts", "joules",     "vram",    "rss",  "tps"};
    std::string name = lower_case(field.name);
    std::ranges::replace_if(name, [](char letter) { return !is_letter(letter); }, ' ');
    const auto is_word = [&](std::string_view word) { return words.contains(word); };
    const bool is_fraction =
        is_digit(field.value.front()) && field.value.find_first_of(".,") != std::string::npos;
    return contains(field.value, "±") || field.value.ends_with('%') || contains(field.name, "/s") ||
           field.name.find_first_of("(%") != std::string::npos ||
           std::ranges::any_of(split(name, " "), is_word) ||
           (follows_rate && is_fraction && setting_name(field.name) != "tensor_split");
}

/// Any column but those that describe the build, the model, the test and its speed. A fork's settings are
/// among them, and keep rows apart.
bool is_own_column(const Field& field) {
    static const std::set<std::string_view> others = {
        "buildcommit", "buildnumber", "cpuinfo", "gpuinfo",   "backend",   "backends",      "gpublas",
        "blas",        "rpc",         "model",   "modeltype", "modelsize", "modelfilename", "modelnparams",
        "size",        "params",      "test",    "nprompt",   "ngen",      "ndepth",        "testtime",
        "avgns",       "stddevns",    "avgts",   "stddevts",  "samplesns", "samplests"};
    const auto is_column = [&](const auto& backend) { return backend.first == field.key; };
    return !others.contains(field.key) && !is_rate(field) && !std::ranges::any_of(backend_columns, is_column);
}

std::string setting_value(std::string_view written, DecimalMark mark) {
    std::string lower = lower_case(written);
    if (lower == "true" || lower == "on" || lower == "yes") {
        return "1";
    }
    if (lower == "false" || lower == "off" || lower == "no") {
        return "0";
    }
    if (std::ranges::count(std::array{"none", "layer", "row", "tensor", "auto"}, lower) > 0) {
        return lower;
    }
    const std::optional<double> number =
        parse_number(written, mark == DecimalMark::comma ? mark : DecimalMark::point);
    return number ? fmt::to_string(*number) : std::string(written);
}

std::string backend_of(const Record& record) {
    if (record.find({"backends", "backend"}) != nullptr) {
        return record.text({"backends", "backend"});
    }
    for (const auto& [key, name] : backend_columns) {
        if (setting_value(record.text({key}), record.mark) == "1") {
            return std::string(name);
        }
    }
    return record.find({"cuda"}) != nullptr ? "CPU" : "";
}

/// "4,33 GiB" as llama-bench wrote it.
std::string rounded_quantity(std::string_view written) {
    const std::size_t unit = std::ranges::find_if(written, is_letter) - written.begin();
    const std::optional<double> number = parse_number(written.substr(0, unit), DecimalMark::point);
    return number ? fmt::format("{:.2f} {}", *number, written.substr(unit)) : std::string(written);
}

ModelFacts model_of(const Record& record) {
    ModelFacts model{record.text({"modeltype", "model"}), record.text({"modelfilename"}),
                     rounded_quantity(record.text({"size"})), rounded_quantity(record.text({"params"})),
                     record.count({"modelsize"})};
    if (model.bytes) {
        const auto bytes = static_cast<double>(*model.bytes);
        model.size = bytes < 0x1p30 ? fmt::format("{:.2f} MiB", bytes / 0x1p20)
                                    : fmt::format("{:.2f} GiB", bytes / 0x1p30);
    }
    if (const std::optional<double> count = record.number({"modelnparams"})) {
        model.parameters =
            *count < 1e9 ? fmt::format("{:.2f} M", *count / 1e6) : fmt::format("{:.2f} B", *count / 1e9);
    }
    return model;
}

/// Takes "pp512" off `rest` when `label` is "pp".
bool take_count(std::string_view& rest, std::string_view label, std::int64_t& count) {
    if (!rest.starts_with(label) || rest.size() == label.size() || !is_digit(rest[label.size()])) {
        return false;
    }
    std::string_view after = rest.substr(label.size());
    const auto number = take_number<std::int64_t>(after);
    if (number) {
        count = *number;
        rest = after;
    }
    return number.has_value();
}

/// In ik_llama.cpp's "tg64@pp128" the prompt is not timed, so it is a depth.
std::optional<Workload> parse_test(std::string_view written) {
    std::string compact = lower_case(written);
    std::erase(compact, ' ');
    std::string_view rest = compact;
    Workload work;
    take_count(rest, "pp", work.prompt);
    take_count(rest, work.prompt > 0 ? "+tg" : "tg", work.generate);
    if (!take_count(rest, "@d", work.depth)) {
        take_count(rest, "@pp", work.depth);
    }
    return rest.empty() && (work.prompt > 0 || work.generate > 0) ? std::optional(work) : std::nullopt;
}

void read_test(const Record& record, SpeedRow& row) {
    row.test = record.text({"test"});
    if (const std::optional<Workload> named = parse_test(row.test)) {
        row.work = *named;
        return;
    }
    const std::optional<std::int64_t> prompt = record.count({"nprompt"});
    const std::optional<std::int64_t> generate = record.count({"ngen"});
    if (!prompt || !generate || *prompt + *generate == 0) {
        throw Error(ErrorKind::bad_input,
                    row.test.empty()
                        ? "the row has no test, nor n_prompt and n_gen"
                        : fmt::format("'{}' is no test such as pp512 or tg128", excerpt(row.test)));
    }
    row.work = {*prompt, *generate, record.count({"ndepth"}).value_or(0)};
    row.test = test_name(row.work);
}

/// Splits "123.45 ± 0.67". Code pages garble the sign in many ways, so it is whatever lies between the
/// numbers.
std::pair<std::string_view, std::string_view> split_at_sign(std::string_view cell) {
    const std::size_t sign = std::min(cell.find_first_not_of("0123456789.,' "), cell.size());
    const std::size_t after = cell.find_first_of("0123456789", sign);
    if (after == std::string_view::npos) {
        const std::size_t gap =
            sign == cell.size() ? cell.find("  ") : std::string_view::npos; // the sign was dropped
        return {cell.substr(0, gap), gap == std::string_view::npos ? "" : cell.substr(gap)};
    }
    const bool is_exponent = after - sign <= 2 && lower_case(cell.substr(sign, 1)) == "e";
    return is_exponent ? std::pair{cell, std::string_view()}
                       : std::pair{cell.substr(0, sign), cell.substr(after)};
}

/// The rate and its deviation as two fields, whichever way the record has them.
Record rate_of(const Record& record) {
    const auto cell = std::ranges::find_if(record.fields, is_rate);
    if (cell == record.fields.end() || record.find({"avgts"}) != nullptr) {
        return record;
    }
    const auto [mean, deviation] = split_at_sign(cell->value);
    Record rate{record.line, {{cell->name, mean}, {cell->name, deviation}}, record.mark};
    rate.fields[0].key = "avgts";
    rate.fields[1].key = "stddevts";
    return rate;
}

std::vector<double> numbers_of(std::string_view list, double scale) {
    std::vector<double> numbers;
    for (const std::string_view word : split(list, " ")) {
        const double number = parse_number(word, DecimalMark::point).value_or(0);
        if (!std::isfinite(number) || number <= 0) {
            return {};
        }
        numbers.push_back(number * scale);
    }
    return numbers;
}

double timed_tokens(const SpeedRow& row) {
    return static_cast<double>(row.work.prompt) + static_cast<double>(row.work.generate);
}

void read_samples(const Record& record, SpeedRow& row, std::vector<std::string>& warnings) {
    row.sample_seconds = numbers_of(record.text({"samplesns"}), 1e-9);
    row.samples = numbers_of(record.text({"samplests"}), 1);
    if (row.samples.empty()) {
        for (const double seconds : row.sample_seconds) {
            row.samples.push_back(timed_tokens(row) / seconds);
        }
    }
    const double sum = std::accumulate(row.samples.begin(), row.samples.end(), 0.0);
    const double expected = row.tokens_per_second * static_cast<double>(row.samples.size());
    if (std::abs(sum - expected) > 0.001 * expected) {
        warnings.push_back(at_line(row.line, "the samples do not average to avg_ts, so they are not used"));
        row.samples.clear();
    }
}

/// A mean of rates exceeds the rate of the mean time, but by little. A spreadsheet that took the decimal
/// point for a thousands separator, or a column out of place, is off by orders of magnitude.
void check_against_time(const Record& record, const SpeedRow& row) {
    constexpr double widest_ratio = 25;
    const double nanoseconds = record.number({"avgns"}).value_or(0);
    const double implied = timed_tokens(row) / nanoseconds * 1e9;
    if (nanoseconds > 0 &&
        std::max(implied / row.tokens_per_second, row.tokens_per_second / implied) > widest_ratio) {
        throw Error(
            ErrorKind::bad_input,
            fmt::format("avg_ts is '{}', but avg_ns makes it about {:.2f}", record.text({"avgts"}), implied),
            "a spreadsheet or an edit changed the numbers, so use llama-bench's own file");
    }
}

} // namespace

std::optional<SpeedRow> read_speed_row(const Record& record, std::vector<std::string>& warnings) {
    const Record rate = rate_of(record);
    SpeedRow row{record.line};
    if (std::ranges::any_of(rate.text({"avgts"}), is_digit)) {
        row.tokens_per_second = *rate.number({"avgts"});
    }
    if (!std::isfinite(row.tokens_per_second) || row.tokens_per_second <= 0) {
        warnings.push_back(at_line(record.line, fmt::format("the row's speed is '{}', so it is left out",
                                                            excerpt(rate.text({"avgts"})))));
        return std::nullopt;
    }
    if (std::ranges::any_of(rate.text({"stddevts"}), is_digit) && rate.number({"stddevts"}) > 0) {
        row.deviation = rate.number({"stddevts"});
    }
    read_test(record, row);
    check_against_time(record, row);
    read_samples(record, row, warnings);
    row.model = model_of(record);
    if (const std::string commit = record.text({"buildcommit"}); commit != "unknown") {
        row.commit = commit;
        row.build_number = setting_value(record.text({"buildnumber"}), record.mark);
    }
    row.backend = backend_of(record);
    row.gpu = record.text({"gpuinfo"});
    row.cpu = record.text({"cpuinfo"});
    row.time = record.text({"testtime"});
    bool follows_rate = false;
    for (const Field& field : record.fields) {
        follows_rate = follows_rate || is_rate(field);
        const bool is_own = is_own_column(field) && !field.value.empty();
        if (field.name == unnamed_columns) {
            row.unnamed = field.value;
        } else if (is_own && is_measured(field, follows_rate)) {
            row.further_results[field.name] = field.value;
        } else if (is_own) {
            row.settings[setting_name(field.name)] = setting_value(field.value, record.mark);
        }
    }
    return row;
}

bool is_test_name(std::string_view text) {
    return parse_test(text).has_value();
}

std::string setting_name(std::string_view written) {
    static const std::map<std::string, std::string> long_names = {
        {"ngl", "n_gpu_layers"},   {"sm", "split_mode"},      {"threads", "n_threads"},
        {"nkvo", "no_kv_offload"}, {"fa", "flash_attn"},      {"lm", "load_mode"},
        {"embd", "embeddings"},    {"nopo", "no_op_offload"}, {"noh", "no_host"},
        {"dev", "devices"},        {"ts", "tensor_split"},    {"ot", "tensor_buft_overrides"},
        {"fitt", "fit_target"},    {"fitc", "fit_min_ctx"},   {"mmap", "use_mmap"},
        {"dio", "use_direct_io"},  {"mmq", "mul_mat_q"},      {"ncmoe", "n_cpu_moe"},
        {"ub", "n_ubatch"},        {"ctk", "type_k"},         {"ctv", "type_v"},
        {"mla", "mla_attn"},       {"amb", "attn_max_batch"}, {"fmoe", "fused_moe"}};
    std::string name = lower_case(written);
    std::ranges::replace_if(name, [](char letter) { return letter == ' ' || letter == '-'; }, '_');
    const auto found = long_names.find(name);
    return found == long_names.end() ? name : found->second;
}

std::string test_name(const Workload& work) {
    std::vector<std::string> phases;
    if (work.prompt > 0) {
        phases.push_back(fmt::format("pp{}", work.prompt));
    }
    if (work.generate > 0) {
        phases.push_back(fmt::format("tg{}", work.generate));
    }
    return fmt::format("{}{}", fmt::join(phases, "+"),
                       work.depth > 0 ? fmt::format(" @ d{}", work.depth) : "");
}

} // namespace fuselab::bench::imported
