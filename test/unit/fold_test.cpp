#include "core/fold.h"

#include <algorithm>
#include <set>

#include <gtest/gtest.h>

#include "core/chain.h"
#include "core/order.h"
#include "support/letters.h"

namespace hevo::test {
namespace {

class Fold : public testing::Test, KeyChanges {
protected:
    Shown folded(const std::string &before, const Batch &batch) {
        Events events(arena_);
        for (const Change &change : batch)
            events.push(event_of(arena_, change));
        return fold(schema_, arena_, before.empty() ? nullptr : cells_of(arena_, before), events, *this);
    }

    // The rows that the tied updates end in, over every order of arrival.
    std::set<std::string> outcomes(const std::string &before, Batch updates) {
        const auto by_content = [](const Change &left, const Change &right) {
            return left.row + left.replaced < right.row + right.replaced;
        };
        std::sort(updates.begin(), updates.end(), by_content);
        std::set<std::string> rows;
        do
            rows.insert(row_of(folded(before, updates).cells));
        while (std::next_permutation(updates.begin(), updates.end(), by_content));
        return rows;
    }

    std::string transferred;

private:
    void transfer(const Event & /*deletion*/, const Cell *state) override { transferred = row_of(state); }

    HeapArena arena_;
    LetterSchema schema_;
};

TEST_F(Fold, TakesUnchangedColumnsFromTheStateBefore) {
    EXPECT_EQ(row_of(folded("ax1", {{1, "b??"}, {2, "?-?"}}).cells), "b-1");
}

TEST_F(Fold, LeavesUnchangedColumnsNullWhereThereWasNoState) {
    EXPECT_EQ(row_of(folded("", {{1, "b??"}}).cells), "b--");
    EXPECT_EQ(row_of(folded("ax1", {deletion(1), {2, "b??"}}).cells), "b--");
}

TEST_F(Fold, ShowsTheLastStateAndThenAFinalDelete) {
    const Shown shown = folded("", {{1, "ax1"}, {2, "bx1"}, deletion(3)});
    EXPECT_EQ(row_of(shown.cells), "bx1");
    EXPECT_TRUE(shown.deleted);
    EXPECT_FALSE(folded("ax1", {deletion(1), {2, "ax1"}}).deleted);
}

TEST_F(Fold, NamesTheEventThatSetTheTrackedValues) {
    EXPECT_EQ(folded("", {{1, "ax1"}, {2, "bx1"}, {3, "bx2"}}).since->time, 2);
}

TEST_F(Fold, IgnoresAnAbstention) {
    const Shown shown = folded("ax1", {rejection(0)});
    EXPECT_EQ(shown.cells, nullptr);
    EXPECT_FALSE(shown.deleted);
}

TEST_F(Fold, HandsTheLastStateToTheNextKey) {
    folded("ax1", {{1, "b??"}, linked(2, "heir", "")});
    EXPECT_EQ(transferred, "bx1");
}

TEST_F(Fold, ChainsTiedUpdatesByWhatTheyReplaced) {
    EXPECT_EQ(outcomes("dx1", {linked(0, "d??", "cx1"), linked(0, "c??", "bx1"), linked(0, "b??", "ax1")}),
              std::set<std::string>{"ax1"});
}

TEST_F(Fold, ChainsThroughAValueThatComesBack) {
    EXPECT_EQ(outcomes("ax1", {linked(0, "a??", "cx1"), linked(0, "c??", "ax1"), linked(0, "a??", "bx1")}),
              std::set<std::string>{"bx1"});
}

TEST_F(Fold, ChainsUpdatesOfDifferentColumnsByTheValuesThatTheyKept) {
    EXPECT_EQ(outcomes("by1", {linked(0, "b??", "ay1"), linked(0, "?y?", "ax1")}), std::set<std::string>{"ax1"});
}

TEST_F(Fold, OrdersABrokenChainTheSameWayWhateverItsArrival) {
    EXPECT_EQ(outcomes("", {linked(0, "p??", "ax1"), linked(0, "q??", "bx1"), linked(0, "r??", "cx1")}).size(), 1U);
}

TEST_F(Fold, OrdersATieTooLongToChainByContent) {
    Batch updates(kLongestChain, linked(0, "b??", "ax1"));
    updates.insert(updates.begin(), linked(0, "c??", "bx1"));
    EXPECT_EQ(row_of(folded("cx1", updates).cells), "bx1");
}

} // namespace
} // namespace hevo::test
