#include "bench/checks/operator_run.hpp"

#include "bench/arms/drivers/arm_process.hpp"
#include "bench/arms/drivers/arm_programs.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

namespace fuselab::bench {
namespace {

using imported::CaseStatus;

Command command_for(Arm arm, const OperatorFilter& filter) {
    arm.command = {*program_of(arm, "test-backend-ops"), "test"};
    for (const auto& [flag, value] :
         {std::pair{"-b", filter.backend}, {"-o", filter.op}, {"-p", filter.parameters}}) {
        if (!value.empty()) {
            arm.command.insert(arm.command.end(), {flag, value});
        }
    }
    return command_of(arm);
}

std::string escaped(std::string_view text) {
    std::string result;
    for (const char letter : text) {
        if (std::string_view(R"(\^$.|?*+()[]{})").find(letter) != std::string_view::npos) {
            result += '\\';
        }
        result += letter;
    }
    return result;
}

} // namespace

OperatorRun run_operator_tests(const Arm& arm, const OperatorFilter& filter, double silence_seconds) {
    constexpr std::size_t most_output_bytes = 256U << 20U;
    const Coroner coroner;
    Process process(command_for(arm, filter), ErrorStream::with_output);
    process.close_input();
    std::string output;
    while (output.size() < most_output_bytes) {
        const std::string more = process.read_some(deadline_in(silence_seconds));
        if (more.empty()) {
            break;
        }
        output += more;
    }
    const Exit exit = process.wait(deadline_in(process.output_ended() ? silence_seconds : 0));

    OperatorRun run;
    const imported::OperatorLog log = imported::read_operator_log(output).value_or(imported::OperatorLog{});
    bool any_failed = false;
    for (const imported::OperatorCase& tested : log.cases) {
        const auto [known, is_new] = run.cases.emplace(tested.name(), tested);
        if (tested.status == CaseStatus::failed) {
            known->second = tested;
            any_failed = true;
        }
        run.last_case = tested.name();
    }
    const bool status_tells_of_failed_cases =
        any_failed && log.finished && exit.code == 1 && exit.signal == 0 && !exit.timed_out;
    if (!exit.succeeded() && !status_tells_of_failed_cases) {
        run.crash = coroner.explain(exit, output);
        run.crash->message = exit.describe() + (log.crash.empty() ? "" : ": " + log.crash);
    }
    return run;
}

OperatorFilter filter_for(const std::string& backend, const std::vector<imported::OperatorCase>& cases) {
    std::vector<std::string> alternatives(cases.size());
    std::ranges::transform(cases, alternatives.begin(), escaped, &imported::OperatorCase::parameters);
    return {backend, cases.front().op, fmt::format("^({})$", fmt::join(alternatives, "|"))};
}

} // namespace fuselab::bench
