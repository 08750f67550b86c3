// The alert rule, and how often it fires on timings with an H100's noise.
#include "bench/automation/github/alert.hpp"
#include "bench/measure/stats/stopping_rule.hpp"

#include <gtest/gtest.h>

#include <cmath>
#include <functional>
#include <iostream>
#include <random>

namespace fuselab::bench::github {
namespace {

/// Draws the log ratio of one block of identical arms, for pp512 or tg128.
using Noise = std::function<double(bool decodes)>;

/// Each cell goes on until it is settled, as in a sweep.
Run timed_run(const Noise& noise, double loss_percent) {
    Run run{.alpha = alert_alpha, .arms = {{}, {}}};
    for (const bool decodes : {false, true}) {
        StoppingRule rule({.alpha = alert_alpha, .planned_cells = 2});
        do {
            const double ratio = noise(decodes) + std::log1p(-loss_percent / 100);
            rule.add({.trimmed = ratio, .total = ratio, .pairs = 2});
        } while (!rule.judgement().settled);
        run.cells.push_back({.id = decodes ? 2 : 1, .arms = {0, 1}, .judgement = rule.judgement()});
    }
    return run;
}

int alerts_of_200_heads(const Noise& noise, double loss_percent) {
    int alerts = 0;
    for (int head = 0; head < 200; ++head) {
        Evidence evidence{timed_run(noise, loss_percent)};
        if (needs_confirming(evidence.first)) {
            evidence.second = timed_run(noise, loss_percent);
        }
        alerts += alert_of(evidence) ? 1 : 0;
    }
    std::cout << "a loss of " << loss_percent << "%: " << alerts << " alerts in 200 heads\n";
    return alerts;
}

void expect_alerts_only_for_real_losses(const Noise& noise) {
    EXPECT_LE(alerts_of_200_heads(noise, 0), 2);
    EXPECT_LE(alerts_of_200_heads(noise, 0.3), 10);
    EXPECT_GE(alerts_of_200_heads(noise, 1), 190);
}

/// The standard deviations of a block that were measured on an H100, in percent.
Noise normal_noise(double prompt_percent, double decode_percent) {
    return [=, random = std::mt19937_64(1)](bool decodes) mutable {
        return std::normal_distribution<double>(0, (decodes ? decode_percent : prompt_percent) / 100)(random);
    };
}

TEST(AlertRate, WithResidentArms) {
    expect_alerts_only_for_real_losses(normal_noise(0.076, 0.076));
}

TEST(AlertRate, WithArmsLaunchedInTurn) {
    expect_alerts_only_for_real_losses(normal_noise(0.29, 0.036));
}

TEST(Alert, NeedsTheSameCellSlowerInAFreshRun) {
    const Noise noise = normal_noise(0.01, 0.01);
    const bench::Run level = timed_run(noise, 0);
    bench::Run slow_prompt = timed_run(noise, 2);
    bench::Run slow_decode = slow_prompt;
    slow_prompt.cells[1] = level.cells[1];
    slow_decode.cells[0] = level.cells[0];
    EXPECT_TRUE(needs_confirming(slow_decode));
    EXPECT_EQ(alert_of({slow_decode}), std::nullopt);
    EXPECT_EQ(alert_of({slow_decode, level}), std::nullopt);
    EXPECT_EQ(alert_of({slow_decode, slow_prompt}), std::nullopt);
    EXPECT_EQ(alert_of({slow_decode, slow_decode}), Verdict::slower);
}

TEST(Alert, IsNotRaisedWhileTheIntervalIsAstrideDelta) {
    bench::Run run = timed_run(normal_noise(0.01, 0.01), 0);
    run.cells[1].judgement = {.verdict = Verdict::slower, .total = {-0.7, Interval{-1.1, -0.3}}};
    EXPECT_FALSE(needs_confirming(run));
}

TEST(Alert, IsNotHiddenByAnExpectationThatCannotBeCounted) {
    bench::Run run = timed_run(normal_noise(0.01, 0.01), 2);
    run.expectations = {{.text = "fires k", .status = ExpectationStatus::not_counted}};
    EXPECT_EQ(alert_of({run, run}), Verdict::slower);
}

} // namespace
} // namespace fuselab::bench::github
