// fuselab export: stored runs for a spreadsheet, a script, a leaderboard or a repository.
#include "bench/arms/engine_names.hpp"
#include "bench/cli/run_selection.hpp"
#include "bench/cli/subcommands.hpp"
#include "bench/config/setting_values.hpp"
#include "bench/config/values.hpp"
#include "bench/report/export/csv.hpp"
#include "bench/report/export/localmaxxing.hpp"
#include "bench/report/json_values.hpp"
#include "bench/report/pages/portable.hpp"
#include "bench/report/pages/standing.hpp"
#include "bench/report/run_report.hpp"
#include "bench/store/transfer.hpp"
#include "bench/system/descriptor.hpp"
#include "bench/system/files.hpp"
#include "engine/base/strings.hpp"

#include <algorithm>
#include <cstdio>
#include <memory>

namespace fuselab::bench {
namespace {

enum class Form { csv, json, localmaxxing, database };

constexpr std::array<std::string_view, 4> names_of(Form) {
    return {"csv", "json", "localmaxxing", "database"};
}

struct ExportRequest {
    std::optional<Form> form;
    std::string file;
    ResultFilter filter;
    Submission submission;
};

std::string text_of(const Json& json) {
    return json.dump(2, ' ', false, Json::error_handler_t::replace) + '\n';
}

/// The oldest first, unless they are named.
std::vector<std::int64_t> chosen_runs(Store& store, const ResultFilter& filter,
                                      const Invocation& invocation) {
    std::vector<std::int64_t> ids = named_runs(invocation);
    for (const std::int64_t id : ids) {
        static_cast<void>(store.load(id)); // which throws for a run that is not there
    }
    if (ids.empty()) {
        ids = ids_of(find_runs(store.database(), filter));
        std::ranges::reverse(ids);
    }
    if (ids.empty()) {
        throw Error(ErrorKind::bad_input, "no run matches", "fuselab history lists them");
    }
    return ids;
}

Form form_of(const ExportRequest& request, const Invocation& invocation) {
    const std::string file = lower_case(request.file);
    const bool wants_json = invocation.format == Format::json || file.ends_with(".json");
    return request.form.value_or(file.ends_with(".db") ? Form::database
                                 : wants_json          ? Form::json
                                                       : Form::csv);
}

/// Adds to the runs that the file has.
void write_database(const ExportRequest& request, const Invocation& invocation,
                    const std::filesystem::path& file) {
    if (file.empty()) {
        throw Error(ErrorKind::bad_input, "a database cannot go to standard output", "name a file with -o");
    }
    Store store = existing_store(invocation);
    const std::vector<std::int64_t> ids = chosen_runs(store, request.filter, invocation);
    Store target(file);
    merge(target, store, {.runs = {ids.begin(), ids.end()}, .change = [](Run run) {
                              return without_local_names(std::move(run));
                          }});
}

std::string exported(const ExportRequest& request, const Invocation& invocation, Form form) {
    Store store = existing_store(invocation);
    const std::vector<std::int64_t> ids = chosen_runs(store, request.filter, invocation);
    if (form == Form::localmaxxing) {
        if (invocation.operands.size() > 1) {
            throw Error(ErrorKind::bad_input, "a LocalMaxxing payload is of one run");
        }
        return text_of(localmaxxing_payload(store.load(ids.back()), request.submission));
    }
    if (form == Form::json) {
        Json runs = Json::array();
        for (const std::int64_t id : ids) {
            runs.push_back(run_json(store.load(id)));
        }
        return text_of({{"runs", std::move(runs)}});
    }
    std::vector<Result> results = list_results(store.database(), ids, request.filter);
    std::ranges::sort(results, {},
                      [](const Result& result) { return std::tie(result.started, result.run, result.cell); });
    judge_each_patch(store, results);
    return to_csv(results);
}

int export_runs(const ExportRequest& request, const Invocation& invocation) {
    const std::filesystem::path file = expand_home(request.file);
    if (std::error_code ignored; std::filesystem::equivalent(file, invocation.database(), ignored)) {
        throw Error(ErrorKind::bad_input, file.string() + " is the database itself",
                    "choose another file with -o");
    }
    if (const Form form = form_of(request, invocation); form == Form::database) {
        write_database(request, invocation, file);
    } else if (file.empty()) {
        write_output(exported(request, invocation, form));
    } else {
        write_file(file, exported(request, invocation, form));
    }
    return 0;
}

Options submission_options(Submission& submission) {
    const auto take_side = [&submission](const std::string& text) {
        const std::vector<std::string> sides{"base", "patch"};
        if (std::ranges::count(sides, lower_case(text)) == 0) {
            throw unknown_name("side", text, sides);
        }
        submission.side = lower_case(text) == "base" ? Side::base : Side::patch;
    };
    const auto take_field = [&submission](const std::string& text) {
        const std::size_t equals = text.find('=');
        if (equals == std::string::npos) {
            throw Error(ErrorKind::bad_input, "'" + text + "' is not NAME=VALUE");
        }
        submission.fields[text.substr(0, equals)] = parse_free_value(text.substr(equals + 1));
    };
    return {{"hf-id", "OWNER/MODEL", "The model's name on Hugging Face", into(submission.hugging_face_id)},
            {"quantization", "TYPE", "Its weight type [from its file]", into(submission.quantization)},
            {"side", "base|patch", "Whose speed it is [patch]", take_side},
            {"cell", "N", "Which cell, where several generate tokens", into(submission.cell, 1)},
            {"field", "NAME=VALUE", "Add or replace a field: hardware.vramGb=80", take_field, Arity::many}};
}

} // namespace

Subcommand export_command() {
    const auto request = std::make_shared<ExportRequest>();
    request->submission.weight_type_in_file = weight_type_in_file;
    Options options{
        {"as", "csv|json|database|localmaxxing", "What to write [by the ending .json or .db; else csv]",
         [&form = request->form](const std::string& text) { form = named<Form>(lower_case(text), "form"); }},
        {"output",
         "FILE",
         "Where to write it [standard output]",
         into(request->file),
         Arity::one,
         {"-o", "--out"}}};
    add_group(options, "Which runs", filter_options(request->filter));
    add_group(options, "LocalMaxxing", submission_options(request->submission));
    return {.name = "export",
            .summary = "Write stored runs as CSV, JSON, a database to publish or a LocalMaxxing payload",
            .examples =
                "  fuselab export --gpu h100 -o h100.csv\n  fuselab export 7 9 --as json\n"
                "  fuselab export --gpu h100 -o results/h100/runs.db\n"
                "  fuselab export 7 --as localmaxxing --hf-id meta-llama/Llama-3.1-8B -o payload.json",
            .operands = {.name = "RUN",
                         .help = "Numbers of runs [all; for a payload, the last]",
                         .most = std::numeric_limits<std::size_t>::max()},
            .options = std::move(options),
            .run = [request](const Invocation& invocation) { return export_runs(*request, invocation); }};
}

} // namespace fuselab::bench
