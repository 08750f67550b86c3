#include "bench/report/export/csv.hpp"
#include "bench/report/pages/history.hpp"
#include "bench/report/pages/portable.hpp"
#include "bench/report/pages/site.hpp"
#include "bench/report/pages/summary.hpp"
#include "bench/report/run_report.hpp"
#include "bench/store/transfer.hpp"
#include "tests/bench/report/pages/stored_runs.hpp"

namespace fuselab::bench {
namespace {

using testing::AllOf;
using testing::ContainsRegex;
using testing::EndsWith;
using testing::HasSubstr;
using testing::Not;
using testing::StartsWith;

class Findings : public StoredRuns {
protected:
    static bench::Run checked(CheckKind kind, CheckStatus status, const std::string& gpu = "H100") {
        bench::Run run = paired_run(gpu, 5);
        run.checks = {{.kind = kind, .cell = 1, .status = status, .summary = "at layer 7"}};
        return run;
    }

    std::string summary(const std::string& named = "") {
        return to_markdown(summary_in({&store, 1}, named).answer.document);
    }
    std::string index(const Selection& selection = {}) {
        return build_site({&store, 1}, selection).files.at("README.md");
    }
};

TEST_F(Findings, AFailedCheckStandsUntilThatVeryCheckPasses) {
    keep(checked(CheckKind::logits, CheckStatus::failed));
    bench::Run looser = checked(CheckKind::logits, CheckStatus::passed);
    looser.origin.settings = {"tolerance=100"};
    bench::Run shorter = checked(CheckKind::logits, CheckStatus::passed);
    shorter.cells[0].test.prompt = 32;
    bench::Run other_cache = checked(CheckKind::logits, CheckStatus::passed);
    for (Cell& cell : other_cache.cells) {
        cell.settings["cache_type_k"] = std::string("q8_0");
    }
    for (const bench::Run& narrower :
         {paired_run("H100", 5), checked(CheckKind::tokens, CheckStatus::passed), looser, shorter,
          other_cache, checked(CheckKind::logits, CheckStatus::passed, "RTX 4090")}) {
        const std::int64_t id = keep(narrower);
        EXPECT_THAT(index(),
                    AllOf(HasSubstr("wrong: the logits check fails"), Not(HasSubstr("tg128 faster"))));
        EXPECT_THAT(index({.runs = {id}}), HasSubstr("wrong, as run 1 found"));
        EXPECT_THAT(summary(), AllOf(StartsWith("### Verdict: wrong"), HasSubstr("The logits check fails"),
                                     Not(HasSubstr("faster"))));
    }
    keep(checked(CheckKind::logits, CheckStatus::passed));
    EXPECT_THAT(index(), Not(HasSubstr("wrong")));
    EXPECT_THAT(summary(), StartsWith("### Verdict: faster"));
}

TEST_F(Findings, AnotherCommitOfTheBranchStartsAfresh) {
    keep(checked(CheckKind::logits, CheckStatus::failed));
    bench::Run fixed = paired_run("H100", 5);
    fixed.arms[1].facts["commit"] = std::string(40, 'c');
    keep(fixed);
    EXPECT_THAT(summary("fuse"), StartsWith("### Verdict: faster"));
    EXPECT_THAT(summary("bbbbbbb"), StartsWith("### Verdict: wrong"));
    EXPECT_THAT([&] { summary("absent"); },
                testing::ThrowsMessage<Error>(HasSubstr("no run has the patch 'absent'")));
}

TEST_F(Findings, EachPatchOfARunHasItsOwnVerdict) {
    bench::Run run = checked(CheckKind::logits, CheckStatus::failed);
    run.arms.push_back({.text = "git:sound"});
    for (Cell cell : std::vector(run.cells)) {
        cell.id += 2;
        cell.arms.patch = 2;
        run.cells.push_back(cell);
    }
    keep(run);
    std::vector<Result> all = results();
    judge_each_patch(store, all);
    EXPECT_THAT(to_terminal(run_list(all), Colour::off),
                AllOf(ContainsRegex("git:fuse[^\n]* wrong\n"), ContainsRegex("git:sound[^\n]* faster\n")));
    EXPECT_THAT(to_csv({&all.at(1), 1}), AllOf(EndsWith(",wrong\r\n"), Not(HasSubstr("faster"))));
    EXPECT_THAT(to_csv({&all.at(3), 1}), EndsWith(",faster\r\n"));
    EXPECT_EQ(run_json(run).at("cells").at(1).at("verdict"), "wrong");
    EXPECT_EQ(run_json(run).at("cells").at(3).at("verdict"), "faster");
}

TEST_F(Findings, TokensThatPartAreAWorseResultThanIdenticalOnes) {
    bench::Run parted = checked(CheckKind::tokens, CheckStatus::passed, "RTX 4090");
    parted.checks[0].first_difference = 1;
    parted.checks[0].summary = "they part at a near-tie";
    keep(parted);
    keep(checked(CheckKind::tokens, CheckStatus::passed));
    EXPECT_THAT(summary(), ContainsRegex("tokens . 2/2 . they part at a near-tie .[^\n]*RTX 4090"));
}

TEST_F(Findings, ARunToPublishHoldsNoLocalName) {
    const std::string path = "/home/secret/my fork/file";
    bench::Run run = checked(CheckKind::logits, CheckStatus::passed);
    run.title = run.checks[0].summary = path;
    run.warnings = {"ssh on secret-box failed", "secret-box: see " + path};
    run.command_line = {"fuselab",      "run",      "--db", path, "--on=ssh:secret-box",
                        "--ssh-option", "-lsecret", "-m",   path};
    run.machine["host"] = "secret-box";
    run.origin = {{"on=ssh:secret-box", "model=" + path}, "/home/secret/my fork", {{path, ""}}, {{path, ""}}};
    run.arms[1] = {.text = "dir:" + path,
                   .wrapper = {path},
                   .command = {path},
                   .environment = {{"LD_PRELOAD", path}},
                   .folder = path,
                   .facts = {{"options", "-DCMAKE_CXX_FLAGS=-I/home/secret/include"}},
                   .files = {{path, "sum"}}};
    fail_cell(run.cells[0]);
    run.cells[0].failures.patch->log_tail = "loading\n" + path;
    run.cells[1].model = path;
    run.cells[1].settings["lora"] = path;
    run.cells[1].place = "ssh:secret-box";
    run.cells[1].host = "secret-box";
    ASSERT_THAT(pack(run), HasSubstr("secret"));

    const bench::Run published = without_local_names(run);
    EXPECT_EQ(pack(published).find("secret"), std::string::npos);
    EXPECT_THAT(published.command_line, testing::ElementsAre("fuselab", "run", "-m", "file"));
    EXPECT_EQ(published.arms[1].files.at("file"), "sum");
    EXPECT_EQ(published.cells[1].blocks, run.cells[1].blocks);
}

TEST_F(Findings, TheSummaryGathersEveryDatabaseWithTheWorstFirstAndNoLocalName) {
    bench::Run run = checked(CheckKind::logits, CheckStatus::passed);
    run.origin = {{"repo=/home/me/my fork", "patch=git:fuse", "like=build",
                   "model=/models/llama-8b.Q4_K_M.gguf", "cache-type-k=q4_0"},
                  "/home/me/my fork"};
    run.warnings = {"see /home/me/my fork/build/log.txt and ~/.cache/fuselab/logs/1/build.log on rack"};
    for (Arm& arm : run.arms) {
        arm.facts.insert(
            {{"tree", arm.fact("commit")}, {"options", "-DGGML_CUDA=ON '-DCMAKE_CUDA_ARCHITECTURES=89;90'"}});
    }
    keep(run);
    std::vector<Store> stores;
    stores.emplace_back(folder.path() / "runs.db");
    stores.emplace_back(folder.path() / "other.db");
    bench::Run elsewhere = paired_run("RTX 4090", -2);
    elsewhere.arms = run.arms;
    elsewhere.origin = run.origin;
    stores.back().save(elsewhere);

    const Summary gathered = summary_in(stores, "");
    const std::string text = to_markdown(gathered.answer.document);
    EXPECT_EQ(gathered.verdict, Verdict::slower);
    EXPECT_LT(text.find("tg128 is slower"), text.find("| H100 |"));
    EXPECT_THAT(text,
                AllOf(HasSubstr("| tg128 | 300.0 | 315.0 | 1.050 |"),
                      HasSubstr("| tg128 | 300.0 | 294.0 | 0.980 |"), HasSubstr("| logits | 1/1 |"),
                      HasSubstr("`add_norm`"), Not(ContainsRegex("/home|my.fork|/models|[.]cache|rack"))));
    EXPECT_THAT(text,
                EndsWith(fmt::format(
                    "git fetch origin {0} {1} &&\nfuselab run --base git:{0} --patch git:{1} -DGGML_CUDA=ON "
                    "'-DCMAKE_CUDA_ARCHITECTURES=89;90' -m llama-8b.Q4_K_M.gguf --cache-type-k=q4_0\n```\n",
                    std::string(40, 'a'), std::string(40, 'b'))));
}

TEST_F(Findings, TheCommandForTwoFoldersKeepsWhatWasSwitchedOffAndDropsNoDifference) {
    bench::Run run = paired_run("H100", 5);
    for (Arm& arm : run.arms) {
        arm.facts.insert({{"GGML_CUDA", "ON"},
                          {"GGML_CUDA_GRAPHS", "OFF"},
                          {"GGML_HIP", "OFF"},
                          {"GGML_HIP_GRAPHS", "ON"}});
    }
    run.arms[0].text = "dir:old";
    run.arms[1].text = "dir:new";
    keep(run);
    EXPECT_THAT(summary(), HasSubstr(" -DGGML_CUDA=ON -DGGML_CUDA_GRAPHS=OFF\n"));
    run.arms[1].facts["GGML_CUDA_GRAPHS"] = "ON";
    keep(run);
    EXPECT_THAT(summary(), HasSubstr("\nfuselab run --base dir:old --patch dir:new\n"));
}

TEST_F(Findings, AControlRunIsNoEvidenceAboutThePatch) {
    bench::Run control = paired_run("RTX 4090", 0);
    control.arms[1].files = {{"libllama.so", "sum"}};
    control.arms[0] = control.arms[1];
    keep(control);
    keep(paired_run("H100", 5));
    EXPECT_THAT(summary(), AllOf(HasSubstr("H100"), Not(HasSubstr("4090"))));
}

TEST_F(Findings, AnUndecidedRunHidesNoLoss) {
    keep(paired_run("H100", -2));
    bench::Run brief = paired_run("H100", 5);
    brief.cells[1].judgement->verdict = Verdict::inconclusive;
    keep(brief);
    EXPECT_THAT(summary(), StartsWith("### Verdict: slower"));
}

TEST_F(Findings, SettingsThatAreNotTheDefaultAreOnTheScreen) {
    bench::Run run = paired_run("H100", 5);
    for (Cell& cell : run.cells) {
        cell.settings["cache_type_v"] = std::string("q4_0");
    }
    EXPECT_THAT(to_terminal(run_document(run, Detail::screen), Colour::off),
                AllOf(HasSubstr("cache_type_v=q4_0"), Not(HasSubstr("cache_type_k"))));
}

} // namespace
} // namespace fuselab::bench
