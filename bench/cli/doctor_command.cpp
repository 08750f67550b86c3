// fuselab doctor: this machine's GPUs, what can be read and counted on them, and how to mend what cannot.
#include "bench/cli/program.hpp"
#include "bench/cli/subcommands.hpp"
#include "bench/measure/devices/checkup.hpp"
#include "bench/report/conditions.hpp"
#include "bench/report/json_values.hpp"
#include "bench/system/command.hpp"
#include "bench/system/folders.hpp"
#include "bench/system/machine.hpp"
#include "bench/trace/counters.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

namespace fuselab::bench {
namespace {

struct Diagnosis {
    Document document;
    Json json;
};

Json gpu_json(const GpuCheckup& gpu) {
    return {{"name", gpu.identity.name},
            {"uuid", gpu.identity.uuid},
            {"device", or_null(gpu.device_name)},
            {"driver", gpu.identity.driver},
            {"pci_address", or_null(gpu.identity.pci_address)},
            {"memory_bytes", or_null(gpu.identity.memory_bytes)},
            {"used_memory_bytes", or_null(gpu.reading.used_memory_bytes)},
            {"clock_mhz", or_null(gpu.reading.clock_mhz)},
            {"temperature_celsius", or_null(gpu.reading.temperature_celsius)},
            {"power_watts", or_null(gpu.reading.power_watts)},
            {"busy_percent", or_null(gpu.reading.busy_percent)},
            {"processes", or_null(gpu.processes)},
            {"cannot_read", gpu.unreadable},
            {"reading_seconds", gpu.reading_seconds},
            {"locked", gpu.is_locked},
            {"objection", or_null(gpu.objection)}};
}

Table table_of(const GpuCheckup& gpu) {
    const auto gibibytes = [](std::int64_t bytes) { return static_cast<double>(bytes) / (1 << 30); };
    const std::string driver = gpu.identity.driver.empty() ? "unknown" : gpu.identity.driver;
    Table table{{{}, {}}, {{"identity", fmt::format("{}, driver {}", gpu.identity.uuid, driver)}}};
    std::vector<std::string> now{quantity_text(gpu.reading.clock_mhz, "MHz"),
                                 quantity_text(gpu.reading.temperature_celsius, "°C"),
                                 quantity_text(gpu.reading.power_watts, "W")};
    if (gpu.reading.used_memory_bytes && gpu.identity.memory_bytes) {
        now.push_back(fmt::format("{:.1f} of {:.1f} GiB in use", gibibytes(*gpu.reading.used_memory_bytes),
                                  gibibytes(*gpu.identity.memory_bytes)));
    }
    std::erase(now, "");
    const auto add = [&](const char* label, const std::vector<std::string>& items) {
        if (!items.empty()) {
            table.rows.push_back({label, fmt::to_string(fmt::join(items, ", "))});
        }
    };
    add("now", now);
    add("used by", gpu.processes.value_or(std::vector<std::string>()));
    add("does not tell", gpu.unreadable);
    if (gpu.is_locked || gpu.objection) {
        table.rows.push_back(
            {"a run would wait",
             {gpu.is_locked ? "another fuselab run has it" : "it " + *gpu.objection, Tone::caution}});
    }
    return table;
}

/// A maker with no card here is no problem, and is left out.
void add_gpus(Diagnosis& diagnosis, const std::vector<VendorCheckup>& vendors) {
    diagnosis.json["gpus"] = diagnosis.json["vendors"] = Json::array();
    for (const VendorCheckup& vendor : vendors) {
        diagnosis.json["vendors"].push_back({{"name", vendor.name},
                                             {"source", vendor.source},
                                             {"has_card", vendor.has_card},
                                             {"problem", or_null(vendor.problem)}});
        for (const GpuCheckup& gpu : vendor.gpus) {
            diagnosis.json["gpus"].push_back(gpu_json(gpu));
            diagnosis.document.emplace_back(
                Heading{{gpu.identity.name, Tone::strong},
                        fmt::format("{}, read through {}",
                                    gpu.device_name.empty() ? "not visible to arms" : gpu.device_name,
                                    vendor.source)});
            diagnosis.document.emplace_back(table_of(gpu));
        }
        if (vendor.has_card && !vendor.problem.empty()) {
            diagnosis.document.emplace_back(Heading{{vendor.name, Tone::caution}, vendor.problem});
        }
    }
    if (diagnosis.json["gpus"].empty()) {
        Table table{{{}, {}}};
        for (const VendorCheckup& vendor : vendors) {
            table.rows.push_back(
                {vendor.name, {vendor.has_card ? "see above" : vendor.problem, Tone::faint}});
        }
        diagnosis.document.emplace_back(Heading{{"No GPU can be read", Tone::strong},
                                                "runs work without, and record no clocks or energy"});
        diagnosis.document.emplace_back(table);
    }
}

void add_counters(Diagnosis& diagnosis, const std::vector<VendorCheckup>& vendors) {
    Table table{{{}, {}, {}}};
    for (const CounterStatus& counter : counter_statuses()) {
        const auto vendor = std::ranges::find(vendors, counter.back_end, &VendorCheckup::back_end);
        const bool lacks_card = vendor != vendors.end() && !vendor->has_card;
        const std::string problem = lacks_card && counter.problem.empty()
                                        ? "installed, but there is no such GPU here"
                                        : counter.problem;
        table.rows.push_back({counter.name, counter.back_end,
                              problem.empty() ? Text("ready", Tone::good)
                                              : Text(problem, lacks_card ? Tone::faint : Tone::caution)});
        diagnosis.json["counters"].push_back({{"name", counter.name},
                                              {"back_end", counter.back_end},
                                              {"ready", problem.empty()},
                                              {"problem", or_null(problem)}});
    }
    diagnosis.document.emplace_back(Heading{"Launch counts"});
    diagnosis.document.emplace_back(table);
}

void add_programs(Diagnosis& diagnosis) {
    const std::vector<std::pair<std::string, std::string>> uses{
        {environment_value("CXX").value_or("c++"), "dir: arms on the resident schedule"},
        {"git", "git:, pr:, patch: and worktree arms"},
        {"cmake", "building those arms"},
        {"ccache", "building them sooner"},
        {"bwrap", "building pull requests in a sandbox"},
        {"ssh", "--on ssh:"},
        {"sbatch", "--on slurm:"}};
    Table table{{{}, {}}};
    for (const auto& [name, use] : uses) {
        const std::optional<std::filesystem::path> path = find_program(name);
        table.rows.push_back(
            {name, path ? Text(path->string()) : Text("not found; install it for " + use, Tone::faint)});
        diagnosis.json["programs"][name] = path ? Json(path->string()) : Json();
    }
    diagnosis.document.emplace_back(Heading{"Programs"});
    diagnosis.document.emplace_back(table);
}

int diagnose(const Invocation& invocation) {
    Diagnosis diagnosis{{Heading{{fmt::format("fuselab {}", version()), Tone::strong}, "on " + host_name()},
                         Table{{{}, {}},
                               {{"processor", fmt::format("{}, {} cores", processor_name(), usable_cores())},
                                {"database", invocation.database().string()},
                                {"cache", cache_folder().string()}}}},
                        {{"fuselab", version()},
                         {"host", host_name()},
                         {"cpu", {{"name", processor_name()}, {"cores", usable_cores()}}},
                         {"database", invocation.database().string()},
                         {"cache", cache_folder().string()}}};
    std::vector<VendorCheckup> vendors;
    std::ranges::transform(find_vendors(), std::back_inserter(vendors), check_up);
    add_gpus(diagnosis, vendors);
    add_counters(diagnosis, vendors);
    add_programs(diagnosis);
    invocation.print(diagnosis.document, diagnosis.json);
    return 0;
}

} // namespace

Subcommand doctor_command() {
    return {.name = "doctor",
            .summary = "List the GPUs, what can be read and counted on them, and what to mend",
            .examples = "  fuselab doctor\n"
                        "  fuselab doctor --format json\n",
            .run = diagnose};
}

} // namespace fuselab::bench
