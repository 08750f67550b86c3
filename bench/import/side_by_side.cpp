#include "bench/import/readers.hpp"
#include "bench/import/speed_row.hpp"
#include "engine/base/strings.hpp"

namespace fuselab::bench::imported {
namespace {

/// The record that llama-bench would have written for the build whose column is `rate`.
Record record_of_build(const Record& both, const std::string& rate) {
    static const std::map<std::string, std::string> plain_names = {
        {"gpu", "gpu_info"},        {"cpu", "cpu_info"},
        {"file", "model_filename"}, {"numofpar", "model_n_params"},
        {"gpulayers", "ngl"},       {"tensoroverrides", "ot"},
        {"batchsize", "n_batch"},   {"microbatchsize", "n_ubatch"},
        {"ktype", "type_k"},        {"vtype", "type_v"},
        {"flashattention", "fa"}};
    Record record{both.line, {{"build_commit", rate.substr(rate.find(' '))}}, both.mark};
    for (const Field& field : both.fields) {
        if (field.name == rate) {
            record.fields.emplace_back("t/s", field.value);
        } else if (field.key == "modelsizegib") {
            record.fields.emplace_back("size", field.value + " GiB");
        } else if (!is_rate_of_a_build(field)) {
            const auto plain = plain_names.find(field.key);
            record.fields.emplace_back(plain == plain_names.end() ? field.name : plain->second, field.value);
        }
    }
    return record;
}

} // namespace

void read_side_by_side(const Table& table, Results& results) {
    if (table.records.empty()) {
        results.warnings.push_back(at_line(table.line, "the table has no rows"));
        return;
    }
    for (const Field& column : table.records.front().fields) {
        if (!is_rate_of_a_build(column)) {
            continue;
        }
        const int part = next_part(results);
        for_each_record(table, [&](const Record& record) {
            if (std::optional<SpeedRow> row =
                    read_speed_row(record_of_build(record, column.name), results.warnings)) {
                row->part = part;
                results.speeds.push_back(std::move(*row));
            }
        });
    }
}

} // namespace fuselab::bench::imported
