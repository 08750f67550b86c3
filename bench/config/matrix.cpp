#include "bench/config/matrix.hpp"

#include "bench/config/setting_values.hpp"
#include "bench/core/limits.hpp"
#include "engine/base/error.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

namespace fuselab::bench {
namespace {

constexpr std::size_t most_cells = 100'000;
constexpr std::size_t most_tried_per_cell = 10; // exclusions may thin a larger sweep, but not an endless one
constexpr int default_prompt = 512;
constexpr int default_generation = 128;

void require_bearable(std::size_t cells) {
    if (cells > most_cells) {
        throw Error(ErrorKind::bad_input, fmt::format("the sweep has over {} cells", most_cells),
                    "sweep fewer values");
    }
}

std::vector<Test> tests_of(const Matrix& matrix) {
    std::vector<Test> tests;
    for (const int tokens : matrix.prompts.empty() ? std::vector{default_prompt} : matrix.prompts) {
        tests.push_back({.prompt = tokens});
    }
    for (const int tokens :
         matrix.generations.empty() ? std::vector{default_generation} : matrix.generations) {
        tests.push_back({.generate = tokens});
    }
    std::ranges::copy(matrix.combined, std::back_inserter(tests));
    std::erase_if(tests, [](const Test& test) { return test.tokens() == 0; });
    if (tests.empty()) {
        throw Error(ErrorKind::bad_input, "-p 0 and -n 0 leave no test", "keep one of them");
    }
    return tests;
}

/// llama-server writes a split as 5,5. Here, as in llama-bench, that would be two runs with no split at all.
void refuse_comma_split(const Matrix& matrix) {
    const auto sweep = matrix.sweeps.find(setting::tensor_split.key);
    if (sweep == matrix.sweeps.end() || sweep->second.size() < 2) {
        return;
    }
    std::vector<std::string> splits;
    std::ranges::transform(sweep->second, std::back_inserter(splits), to_text);
    if (std::ranges::none_of(splits,
                             [](const std::string& split) { return split.find('/') != std::string::npos; })) {
        throw Error(ErrorKind::bad_input,
                    fmt::format("the tensor split {} is a sweep of {} runs with no split",
                                fmt::join(splits, ","), splits.size()),
                    fmt::format("did you mean {}?", fmt::join(splits, "/")));
    }
}

std::vector<Settings> crossed(const std::vector<Settings>& choices, const std::string& key,
                              std::span<const Value> values) {
    require_bearable(choices.size() * values.size());
    std::vector<Settings> result;
    for (const Settings& choice : choices) {
        for (const Value& value : values) {
            Settings& settings = result.emplace_back(choice);
            if (value != Value(std::string())) { // "none", in a sweep of something that may be absent
                settings[key] = value;
            }
        }
    }
    return result;
}

bool split_misfits_devices(const Settings& settings) {
    const auto devices = find(settings, setting::devices);
    const auto split = find(settings, setting::tensor_split);
    const bool is_shown_as_several =
        has(settings, setting::logical_devices) && devices && devices->find('/') == std::string::npos;
    return devices && split && !is_shown_as_several &&
           std::ranges::count(*devices, '/') != std::ranges::count(*split, '/');
}

std::vector<Settings> settings_of(const Matrix& matrix) {
    refuse_comma_split(matrix);
    std::vector<Settings> choices(1);
    auto unplaced = matrix.sweeps;
    for (const AnySetting& setting : setting::all) {
        if (const auto sweep = unplaced.extract(setting.key)) {
            choices = crossed(choices, setting.key, sweep.mapped());
        } else if (const std::optional<Value> pinned = pinned_value(setting)) {
            choices = crossed(choices, setting.key, {&*pinned, 1});
        }
    }
    for (const auto& [key, values] : unplaced) {
        choices = crossed(choices, key, values);
    }
    // So that device sets and splits of several lengths can be swept together.
    std::erase_if(choices, split_misfits_devices);
    if (choices.empty()) {
        throw Error(ErrorKind::bad_input, "no tensor split has a share for each device",
                    "write them as in --device CUDA0/CUDA1 --tensor-split 1/1");
    }
    return choices;
}

/// Each cell has a copy of its settings and meets every exclusion.
void require_bearable_cell(const Matrix& matrix) {
    const auto length = [](const Value& value) { return to_text(value).size(); };
    const auto longest = [](const std::vector<std::string>& texts) {
        return texts.empty() ? 0 : std::ranges::max(texts, {}, &std::string::size).size();
    };
    std::size_t bytes = std::max(longest(matrix.models), longest(matrix.controls));
    for (const auto& [key, values] : matrix.sweeps) {
        bytes += key.size() + (values.empty() ? 0 : length(std::ranges::max(values, {}, length)));
    }
    std::size_t clauses = 0;
    for (const Exclusion& exclusion : matrix.exclusions) {
        clauses += exclusion.size();
    }
    require_at_most(matrix.sweeps.size(), 100, "a cell", "settings");
    require_at_most(bytes, 8192, "a cell", "bytes of model name and settings");
    require_at_most(clauses, 1000, "the sweep", "conditions to exclude by");
}

bool is_excluded(const Matrix& matrix, const Cell& cell) {
    return std::ranges::any_of(matrix.exclusions,
                               [&](const Exclusion& exclusion) { return excludes(exclusion, cell); });
}

void add_cell(std::vector<Cell>& cells, Cell cell) {
    require_bearable(cells.size() + 1);
    cell.id = static_cast<int>(cells.size()) + 1;
    cells.push_back(std::move(cell));
}

} // namespace

std::vector<std::string> Matrix::all_models() const {
    std::vector<std::string> all = models;
    std::ranges::copy_if(controls, std::back_inserter(all),
                         [&](const std::string& model) { return std::ranges::count(all, model) == 0; });
    return all;
}

std::vector<Cell> cells_of(const Matrix& matrix, std::span<const Both<std::size_t>> pairs) {
    require_bearable_cell(matrix);
    const std::vector<Test> tests = tests_of(matrix);
    const std::vector<Settings> choices = settings_of(matrix);
    const std::vector<std::string> models = matrix.all_models();
    require_bearable(models.size() * choices.size() * tests.size() / most_tried_per_cell);
    std::vector<Cell> cells;
    for (const std::string& model : models) {
        const bool is_control = std::ranges::count(matrix.controls, model) > 0;
        for (const Both<std::size_t>& arms : pairs) {
            for (const Settings& settings : choices) {
                for (const Test& test : tests) {
                    Cell cell{.arms = arms,
                              .model = model,
                              .test = test,
                              .settings = settings,
                              .is_control = is_control};
                    if (!is_excluded(matrix, cell)) {
                        add_cell(cells, std::move(cell));
                    }
                }
            }
        }
    }
    if (cells.empty() && !matrix.exclusions.empty()) {
        throw Error(ErrorKind::bad_input, "the exclusions leave no cell", "drop one, or sweep more");
    }
    return cells;
}

std::vector<Cell> cells_of(std::span<const std::string> benchmarks,
                           std::span<const Both<std::size_t>> pairs) {
    std::vector<Cell> cells;
    for (const Both<std::size_t>& arms : pairs) {
        for (const std::string& benchmark : benchmarks) {
            add_cell(cells, {.arms = arms, .test = {.benchmark = benchmark}});
        }
    }
    return cells;
}

} // namespace fuselab::bench
