#include "bench/core/names.hpp"
#include "bench/report/imported.hpp"
#include "bench/report/json_values.hpp"

namespace fuselab::bench {
namespace {

using namespace imported;

Json json_of(const SpeedRow& row) {
    return {{"test", row.test},
            {"tokens_per_second", row.tokens_per_second},
            {"stddev", or_null(row.deviation)},
            {"samples", row.samples.empty() ? Json() : Json(row.samples)},
            {"prompt", row.work.prompt},
            {"generate", row.work.generate},
            {"depth", row.work.depth},
            {"model", or_null(row.model.type)},
            {"model_file", or_null(row.model.file)},
            {"model_size", or_null(row.model.size)},
            {"model_parameters", or_null(row.model.parameters)},
            {"commit", or_null(row.commit)},
            {"build_number", or_null(row.build_number)},
            {"backend", row.ran_on_cpu ? Json("CPU") : or_null(row.backend)},
            {"backend_label", or_null(row.backend)},
            {"ran_on_cpu", row.ran_on_cpu},
            {"gpu", or_null(row.gpu)},
            {"cpu", or_null(row.cpu)},
            {"time", or_null(row.time)},
            {"settings", row.settings},
            {"further_results", row.further_results},
            {"part", row.part}};
}

Json json_of(const BenchmarkRow& row) {
    return {{"test", row.name},
            {"tokens_per_second", nullptr},
            {"benchmark", row.benchmark},
            {"aggregate", or_null(row.aggregate)},
            {"real_time", row.real_time},
            {"unit", row.unit},
            {"seconds", or_null(row.seconds)},
            {"bytes_per_second", or_null(row.bytes_per_second)},
            {"device", or_null(row.device)},
            {"part", row.part}};
}

Json json_of(const KernelRow& row) {
    return {{"name", row.name},
            {"count", row.count},
            {"instance", row.instance},
            {"seconds", or_null(row.seconds)},
            {"is_copy", row.is_copy}};
}

Json json_of(const OperatorCase& entry) {
    return {{"op", entry.op},
            {"parameters", entry.parameters},
            {"status", name_of(entry.status)},
            {"backend", or_null(entry.backend)},
            {"detail", or_null(entry.detail)}};
}

Json json_of(const PerplexityRun& run) {
    return {{"status", run.status()},
            {"perplexity", or_null(run.perplexity)},
            {"uncertainty", or_null(run.uncertainty)},
            {"chunks", run.chunks},
            {"base_perplexity", or_null(run.base_perplexity)},
            {"mean_kld", or_null(run.mean_kld)},
            {"maximum_kld", or_null(run.maximum_kld)},
            {"same_top_percent", or_null(run.same_top_percent)},
            {"error", or_null(run.error)}};
}

template <class Row>
void append(Json& list, const std::vector<Row>& rows, const std::string& file) {
    for (const Row& row : rows) {
        list.push_back(json_of(row));
        list.back()["file"] = file;
        list.back()["line"] = row.line;
    }
}

} // namespace

Json json_of(std::span<const ImportedFile> files) {
    Json json;
    for (const char* list : {"rows", "kernels", "operator_cases", "perplexities", "files"}) {
        json[list] = Json::array();
    }
    for (const auto& [name, results] : files) {
        Json file = {{"file", name}, {"kinds", results.kinds}};
        append(json["rows"], results.speeds, name);
        append(json["rows"], results.benchmarks, name);
        append(json["kernels"], results.kernels, name);
        append(json["perplexities"], results.perplexities, name);
        if (results.kernels_incomplete) {
            file["incomplete"] = true;
        }
        if (results.operators) {
            append(json["operator_cases"], results.operators->cases, name);
            file["operator_tests"] = name_of(results.operators->outcome());
        }
        json["files"].push_back(std::move(file));
    }
    json["warnings"] = warnings_of(files);
    return json;
}

} // namespace fuselab::bench
