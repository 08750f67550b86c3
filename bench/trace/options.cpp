#include "bench/trace/options.hpp"

#include "bench/config/values.hpp"
#include "bench/trace/log_counter.hpp"

namespace fuselab::bench {

Options census_options(CensusOptions& options) {
    const auto expect = [&](ExpectationKind kind, const char* value_name, const char* help) {
        const auto add = [&options, kind](const std::string& text) {
            options.expectations.push_back(parse_expectation(kind, text));
        };
        return Option{"expect-" + std::string(name_of(kind)), value_name, help, add, Arity::many};
    };
    return {expect(ExpectationKind::fires, "KERNEL",
                   "An instance of it must gain launches; KERNEL@tg: in every tg cell"),
            expect(ExpectationKind::fewer, "KERNEL", "It must lose launches"),
            expect(ExpectationKind::replaces, "NEW=OLD[+OLD]",
                   "NEW must gain launches, and each OLD lose exactly as many"),
            count_log_option(options.log_patterns),
            {"no-census", "", "Do not count launches", into(options.skipped), Arity::toggle}};
}

Option count_log_option(std::vector<std::string>& patterns) {
    const auto add = [&patterns](const std::string& text) {
        const LogCounter refuses_bad_patterns({text});
        patterns.push_back(text);
    };
    return {"count-log", "REGEX",
            "Count matching output lines in place of launches; a group names the kernel", add, Arity::many};
}

} // namespace fuselab::bench
