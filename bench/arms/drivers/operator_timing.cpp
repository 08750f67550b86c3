#include "bench/arms/drivers/arm_process.hpp"
#include "bench/arms/drivers/drivers.hpp"
#include "bench/import/operator_log.hpp"

#include <algorithm>

namespace fuselab::bench {
namespace {

using imported::OperatorCase;

/// With no back end named, the program takes every GPU in turn.
std::vector<std::string> perf_arguments(const Settings& settings, const std::string& op,
                                        const std::string& parameters) {
    std::vector<std::string> words{"perf"};
    for (const auto& [flag, value] :
         {std::pair{"-b", find(settings, setting::devices).value_or("")}, {"-o", op}, {"-p", parameters}}) {
        if (!value.empty()) {
            words.insert(words.end(), {flag, value});
        }
    }
    return words;
}

std::vector<OperatorCase> timed_cases(const Captured& result) {
    std::vector<OperatorCase> cases =
        imported::read_operator_log(result.output).value_or(imported::OperatorLog{}).cases;
    std::erase_if(cases, [](const OperatorCase& entry) { return entry.microseconds.value_or(0) <= 0; });
    return cases;
}

class OperatorSession final : public OneShotSession {
public:
    OperatorSession(const Arm& arm, const Load& load) : OneShotSession(arm, load), settings_(load.settings) {}

    /// The device is known once it has run.
    Outcome<Properties> loaded() override { return seen_; }

    Outcome<double> time(const Work& work) override {
        const std::string& name = work.test.benchmark;
        const std::size_t open = name.find('(');
        const std::string parameters =
            open == std::string::npos ? "" : name.substr(open + 1, name.size() - open - 2);
        const Outcome<Captured> result =
            run(perf_arguments(settings_, name.substr(0, open), pattern_for(parameters)));
        if (!result) {
            return result.failure();
        }
        const std::vector<OperatorCase> cases = timed_cases(*result);
        const auto found = std::ranges::find(cases, name, &OperatorCase::name);
        if (found == cases.end()) {
            return Failure{Status::unsupported, "it has no such case, or does not support it"};
        }
        seen_[reported::devices.key] = found->backend;
        return 1e-6 * *found->microseconds;
    }

private:
    Settings settings_;
    Properties seen_;
};

} // namespace

std::unique_ptr<Session> start_operator_timing(const Arm& arm, const Load& load) {
    return std::make_unique<OperatorSession>(arm, load);
}

Outcome<std::vector<std::string>> list_operator_cases(const Arm& arm, const Load& load, const std::string& op,
                                                      const std::string& parameters) {
    if (arm.build_failure) {
        return *arm.build_failure;
    }
    const Outcome<Captured> result = run_to_end(arm, perf_arguments(load.settings, op, parameters), load);
    if (!result) {
        return result.failure();
    }
    std::vector<std::string> names;
    std::ranges::transform(timed_cases(*result), std::back_inserter(names), &OperatorCase::name);
    return names;
}

} // namespace fuselab::bench
