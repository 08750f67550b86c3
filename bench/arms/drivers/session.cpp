#include "bench/arms/drivers/session.hpp"

#include <algorithm>

namespace fuselab::bench {

Work warm_up_for(Work work) {
    constexpr int warm_up_tokens = 8;
    work.test.generate = std::min(work.test.generate, warm_up_tokens);
    return work;
}

Outcome<std::vector<double>> Session::repeat(const Work& work, int warm_ups, int passes) {
    std::vector<double> times;
    for (int pass = -warm_ups; pass < passes; ++pass) {
        const Outcome<double> seconds = time(pass < 0 ? warm_up_for(work) : work);
        if (!seconds) {
            return seconds.failure();
        }
        if (pass >= 0) {
            times.push_back(*seconds);
        }
    }
    return times;
}

Outcome<std::vector<Token>> Session::generate(std::span<const Token> /*prompt*/, int /*tokens*/) {
    return Failure{Status::unsupported, "this kind of arm gives no tokens"};
}

Outcome<LogitsFile> Session::logits(const LogitsRequest& /*request*/) {
    return Failure{Status::unsupported, "this kind of arm gives no logits"};
}

Outcome<std::vector<Token>> Session::tokenize(std::string_view /*text*/) {
    return Failure{Status::unsupported, "this kind of arm has no tokenizer"};
}

Outcome<LaunchCounts> Session::census() {
    return Failure{Status::unsupported, "this kind of arm does not count its launches"};
}

Outcome<std::string> Session::inspect(const std::string& /*request*/) {
    return Failure{Status::unsupported, "this kind of arm does not show its graph"};
}

} // namespace fuselab::bench
