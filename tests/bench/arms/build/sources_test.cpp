#include "bench/arms/build/sources.hpp"
#include "bench/core/arm.hpp"
#include "bench/system/sha256.hpp"
#include "engine/base/error.hpp"
#include "tests/bench/arms/build/fixture_repository.hpp"

#include <gmock/gmock.h>

namespace fuselab::bench::builder {
namespace {

using testing::Contains;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::ThrowsMessage;

class SourcesTest : public testing::Test, public FixtureRepository {
protected:
    SourcesTest() { branch("slow", "kernels/norm.c", norm_costing(20)); }

    Sources pin(const std::vector<std::string>& patches, const std::optional<std::string>& base = {}) {
        const std::string before = fingerprint();
        Sources sources = pin_sources(Repository(root(), cache()), base, patches, options, warnings);
        EXPECT_EQ(fingerprint(), before) << "the user's repository was written to";
        return sources;
    }

    std::string file_of(const std::optional<Source>& source, const std::string& path) {
        const Captured shown =
            Repository(root(), cache()).attempt({{"cat-file", "blob", source->tree + ":" + path}});
        return shown.exit.succeeded() ? shown.output : "absent";
    }

    void advance_master(const std::string& path = "README", const std::string& contents = "later\n") {
        write(path, contents);
        commit("Move on");
    }

    void expect_refusal(const std::vector<std::string>& patches, const std::string& message) {
        EXPECT_THAT([&] { pin(patches); }, ThrowsMessage<Error>(HasSubstr(message)));
    }

    BuildOptions options;
    std::vector<std::string> warnings;
};

TEST_F(SourcesTest, TheBaseIsTheMergeBaseAndNotTheTipOfMaster) {
    const std::string start = commit_of("master");
    advance_master();
    const Sources sources = pin({"git:slow"});
    EXPECT_EQ(sources.base->facts.at("commit"), start);
    EXPECT_EQ(sources.base->facts.at("merge-base with"), "master");
    EXPECT_EQ(sources.patches[0]->facts.at("commit"), commit_of("slow"));
    EXPECT_THAT(warnings, IsEmpty());
}

TEST_F(SourcesTest, AStaleMasterLosesToANewerUpstream) {
    git({"checkout", "-q", "--detach"});
    advance_master();
    git({"update-ref", "refs/remotes/upstream/master", "HEAD"});
    git({"rebase", "-q", "upstream/master", "slow"});
    EXPECT_EQ(pin({"git:slow"}).base->commit, commit_of("upstream/master"));
}

TEST_F(SourcesTest, WithNoMainBranchTheBaseComesFromHead) {
    git({"branch", "-m", "master", "trunk"});
    EXPECT_EQ(pin({"git:slow"}).base->commit, commit_of("trunk"));
}

TEST_F(SourcesTest, AMergedBranchIsAControlAndSaysSo) {
    git({"merge", "-q", "slow"});
    const Sources sources = pin({"git:slow"});
    EXPECT_EQ(sources.base->tree, sources.patches[0]->tree);
    EXPECT_THAT(warnings, Contains(HasSubstr("changes nothing")));
}

TEST_F(SourcesTest, OntoAppliesTheChangeToAnotherTip) {
    advance_master();
    options.onto = "master";
    const Sources sources = pin({"git:slow"});
    EXPECT_EQ(sources.base->commit, commit_of("master"));
    EXPECT_EQ(file_of(sources.patches[0], "README"), "later\n");
    EXPECT_EQ(file_of(sources.patches[0], "kernels/norm.c"), norm_costing(20));
}

TEST_F(SourcesTest, OntoAnOlderTipBringsOnlyTheBranchsOwnChange) {
    git({"tag", "old"});
    advance_master();
    branch("newer", "kernels/norm.c", norm_costing(30));
    options.onto = "old";
    const Sources sources = pin({"git:newer"});
    EXPECT_EQ(file_of(sources.patches[0], "README"), "absent");
    EXPECT_EQ(file_of(sources.patches[0], "kernels/norm.c"), norm_costing(30));
}

TEST_F(SourcesTest, AConflictNamesItsFile) {
    advance_master("kernels/norm.c", norm_costing(11));
    options.onto = "master";
    expect_refusal({"git:slow"}, "conflicts in kernels/norm.c");
}

TEST_F(SourcesTest, PatchesThatStartApartNeedOneBase) {
    advance_master();
    branch("newer", "kernels/norm.c", norm_costing(30));
    expect_refusal({"git:slow", "git:newer"}, "--onto");
    EXPECT_FALSE(pin({"git:slow", "engine", "git:newer"}, "dir:build").patches[1]);
}

TEST_F(SourcesTest, APullRequestIsFetchedWithoutTouchingTheRepository) {
    const std::string head = commit_of("slow");
    publish_as_pull_request("slow", 7);
    const Sources sources = pin({"pr:7"});
    EXPECT_EQ(sources.patches[0]->commit, head);
    EXPECT_EQ(sources.patches[0]->facts.at("pull request"), "7 of origin");
    EXPECT_EQ(sources.base->commit, commit_of("master"));
    expect_refusal({"pr:8"}, "origin has no refs/pull/8/head");
    expect_refusal({"pr:seven"}, "not the number");
}

TEST_F(SourcesTest, AMirrorsOwnPullRequestRefsServe) {
    git({"update-ref", "refs/pull/3/head", "slow"});
    EXPECT_EQ(pin({"pr:3"}).patches[0]->commit, commit_of("slow"));
}

TEST_F(SourcesTest, EveryPackingOfAPatchGivesOneTreeAndOneSum) {
    const std::string sum = sha256(git({"diff", "master...slow"}));
    for (const char* packing : {"cat", "gzip", "gzip | base64", "gzip | base64 -w0",
                                R"(gzip | base64 | sed 's/$/\r/')", "iconv -t UTF-16"}) {
        const Sources sources = pin({"patch:" + patch_file("slow", "a name.txt", packing)});
        EXPECT_EQ(sources.patches[0]->tree, commit_of("slow^{tree}")) << packing;
        EXPECT_EQ(sources.patches[0]->facts.at("patch sha256"), sum) << packing;
        EXPECT_EQ(sources.base->commit, commit_of("master"));
    }
}

TEST_F(SourcesTest, APatchSurvivesWindowsLineEndsAndALostLastNewline) {
    for (const char* damage : {R"(sed 's/$/\r/')", "head -c -1"}) {
        EXPECT_EQ(pin({"patch:" + patch_file("slow", "p", damage)}).patches[0]->tree,
                  commit_of("slow^{tree}"))
            << damage;
    }
}

TEST_F(SourcesTest, APatchFileGoesOnTopOfTheGivenBase) {
    branch("other", "README", "other\n");
    const Sources sources = pin({"patch:" + patch_file("slow", "p", "cat")}, "git:other");
    EXPECT_EQ(file_of(sources.patches[0], "README"), "other\n");
}

TEST_F(SourcesTest, BadPatchFilesNameTheirCause) {
    expect_refusal({"patch:" + patch_file("slow", "p", "gzip | head -c 60")}, "cut off");
    expect_refusal({"patch:" + patch_file("slow", "p", "gzip | base64 | sed '2s/^/> /'")}, "base64");
    expect_refusal({"patch:" + patch_file("slow", "p", "head -n 0")}, "no unified diff");
    expect_refusal({"patch:" + patch_file("slow", "p", "sed 's|kernels/|../../|g'")}, "does not apply");
    expect_refusal({"patch:" + patch_file("slow", "p", "sed 's/^-/?/; s/^?--/---/'")},
                   "the diff is damaged: corrupt patch at line");
    expect_refusal({"patch:" + patch_file("slow", "p", R"(sed 's/^/\x1b[1m/')")}, "--no-color");
    expect_refusal({"patch:no-such-file"}, "cannot read no-such-file");
}

TEST_F(SourcesTest, AMisspeltRefGetsTheNearestOne) {
    expect_refusal({"git:slwo"}, "did you mean 'slow'?");
    expect_refusal({"git:--all"}, "no branch, tag or commit");
    EXPECT_THAT([&] { Repository(outside(), cache()); }, ThrowsMessage<Error>(HasSubstr("--repo")));
}

TEST_F(SourcesTest, TheWorktreeIsTheFilesAsTheyAreNow) {
    git({"checkout", "-q", "slow"});
    write("kernels/norm.c", norm_costing(25));
    write("kernels/new.c", "int unused;\n");
    std::filesystem::remove(root() / "kernels/matmul.c");
    write("build/ignored", "");
    write("out/CMakeCache.txt", "");
    write("model.gguf", "");
    std::filesystem::resize_file(root() / "model.gguf", 40U << 20U);

    const Sources sources = pin({"worktree"});
    EXPECT_EQ(sources.base->commit, commit_of("master"));
    EXPECT_EQ(file_of(sources.patches[0], "kernels/norm.c"), norm_costing(25));
    EXPECT_EQ(file_of(sources.patches[0], "kernels/new.c"), "int unused;\n");
    for (const char* path : {"kernels/matmul.c", "build/ignored", "out/CMakeCache.txt", "model.gguf"}) {
        EXPECT_EQ(file_of(sources.patches[0], path), "absent") << path;
    }
    EXPECT_THAT(warnings, Contains(HasSubstr("model.gguf")));
}

TEST_F(SourcesTest, TheWorktreeKeepsLargeInputsAndClonesAndIsNeverCalledClean) {
    EXPECT_EQ(pin({"worktree"}).patches[0]->facts.at("commit"), commit_of("master"));

    write("kernels/table.inc", std::string(33U << 20U, ' '));
    write("vendored/part.h", "#pragma once\n");
    git({"-C", "vendored", "init", "-q"});
    git({"-C", "vendored", "add", "-A"});
    git({"-C", "vendored", "commit", "-q", "-m", "Start"});
    const Sources sources = pin({"worktree"});
    EXPECT_EQ(file_of(sources.patches[0], "kernels/table.inc").size(), 33U << 20U);
    EXPECT_EQ(file_of(sources.patches[0], "vendored/part.h"), "#pragma once\n");
    EXPECT_EQ(sources.patches[0]->facts.at("commit"), commit_of("master") + "-dirty");
    EXPECT_EQ(short_commit(sources.patches[0]->facts.at("commit")),
              commit_of("master").substr(0, 9) + "-dirty");

    std::filesystem::resize_file(root() / "kernels/table.inc", 3ULL << 30U);
    EXPECT_THAT([&] { pin({"worktree"}); },
                testing::ThrowsMessage<Error>(HasSubstr("kernels/table.inc is over 2 GiB")));
}

TEST_F(SourcesTest, SubmodulesComeWithTheirFilesAndTheirEdits) {
    const FixtureRepository library;
    git({"submodule", "-q", "add", library.root(), "ggml"});
    commit("Add a submodule");
    write("ggml/kernels/norm.c", norm_costing(5));
    const Sources sources = pin({"worktree"});
    EXPECT_EQ(file_of(sources.base, "ggml/kernels/norm.c"), norm_costing(10));
    EXPECT_EQ(file_of(sources.patches[0], "ggml/kernels/norm.c"), norm_costing(5));
}

} // namespace
} // namespace fuselab::bench::builder
