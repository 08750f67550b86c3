#include "bench/measure/devices/power.hpp"

#include <chrono>
#include <thread>
#include <vector>

namespace fuselab::bench {

std::optional<double> mean_watts(std::span<const EnergySample> samples) {
    std::vector<EnergySample> steps;
    for (std::size_t i = 1; i < samples.size(); ++i) {
        if (samples[i].joules < samples[i - 1].joules) {
            return std::nullopt;
        }
        if (samples[i].joules > samples[i - 1].joules) {
            steps.push_back(samples[i]);
        }
    }
    if (steps.size() < 2) {
        return std::nullopt;
    }
    return (steps.back().joules - steps.front().joules) / (steps.back().seconds - steps.front().seconds);
}

std::optional<double> watts_during(const Devices& cards, const std::function<void()>& work) {
    using Clock = std::chrono::steady_clock;
    std::vector<std::vector<EnergySample>> samples(cards.size());
    {
        const std::jthread poller([&, begun = Clock::now()](const std::stop_token& stop) {
            while (!cards.empty() && !stop.stop_requested()) {
                for (std::size_t card = 0; card < cards.size(); ++card) {
                    if (const std::optional<double> joules = cards[card]->energy_joules()) {
                        samples[card].push_back(
                            {std::chrono::duration<double>(Clock::now() - begun).count(), *joules});
                    }
                }
                std::this_thread::sleep_for(std::chrono::milliseconds(3));
            }
        });
        work();
    }
    std::optional<double> sum;
    for (const std::vector<EnergySample>& card : samples) {
        const std::optional<double> watts = mean_watts(card);
        if (!watts) {
            return std::nullopt;
        }
        sum = sum.value_or(0) + *watts;
    }
    return sum;
}

} // namespace fuselab::bench
