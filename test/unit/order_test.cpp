#include "core/order.h"

#include <gtest/gtest.h>

#include "support/letters.h"

namespace hevo::test {
namespace {

using Rows = std::vector<std::string>;

class Order : public testing::Test {
protected:
    // The rows that are left, in order. A delete is "---".
    Rows ordered(const Batch &stored, const Batch &fresh) {
        Events events(arena_);
        for (const Change &change : fresh)
            events.push(event_of(arena_, change, 1, events.size()));
        for (const Change &change : stored)
            events.push(event_of(arena_, change, 1, events.size()))->fresh = false;
        repeats = order_events(schema_, events);
        Rows rows;
        for (const Event *event : events)
            rows.push_back(row_of(event->cells));
        return rows;
    }

    int repeats = 0;

private:
    HeapArena arena_;
    LetterSchema schema_;
};

TEST(Millisecond, IsCutTowardsThePast) {
    EXPECT_EQ(millisecond_of(1999), 1000);
    EXPECT_EQ(millisecond_of(-1), -1000);
    EXPECT_EQ(millisecond_of(-1000), -1000);
}

TEST_F(Order, IsByTimeThenSequenceThenIngestionThenArrival) {
    EXPECT_EQ(ordered({}, {{2, "ex1"}, {1, "dx1", 0}, {1, "bx1", {}, 9}, {1, "cx1", {}, 9}, {1, "ax1", {}, 8}}),
              (Rows{"ax1", "bx1", "cx1", "dx1", "ex1"}));
}

TEST_F(Order, PutsAnEarlierLoadFirstAmongTies) {
    EXPECT_EQ(ordered({{1, "bx1"}}, {{1, "ax1"}}), (Rows{"bx1", "ax1"}));
}

TEST_F(Order, PutsASnapshotAfterAllOfItsMillisecond) {
    EXPECT_EQ(ordered({snapshot(0, "ax1")}, {{999, "bx1", 7}}), (Rows{"bx1", "ax1"}));
}

TEST_F(Order, PutsATruncateAmongTheChangesOfItsInstant) {
    EXPECT_EQ(ordered({truncation(1, 5)}, {{1, "bx1", 6}, {1, "ax1", 4}}), (Rows{"ax1", "---", "bx1"}));
}

TEST_F(Order, DropsARepeatOfAnEarlierLoadWhateverItsUntrackedValues) {
    EXPECT_EQ(ordered({{1, "ax1"}, {1, "bx1"}}, {{1, "ax2"}}), (Rows{"ax1", "bx1"}));
    EXPECT_EQ(repeats, 1);
}

TEST_F(Order, CountsRepeatsOfOneBatchOnceInTheLastPlace) {
    EXPECT_EQ(ordered({}, {{1, "ax1"}, deletion(1), {1, "bx1"}, deletion(1), {1, "ax2"}}), (Rows{"bx1", "---", "ax2"}));
    EXPECT_EQ(repeats, 2);
}

TEST_F(Order, TellsNullFromUnchangedAndOneSequenceFromAnother) {
    EXPECT_EQ(ordered({{1, "a-1"}}, {{1, "a?1"}, {1, "a-1", 0}}), (Rows{"a-1", "a?1", "a-1"}));
    EXPECT_EQ(repeats, 0);
}

TEST_F(Order, KeepsEqualUpdatesThatReplacedDifferentValues) {
    EXPECT_EQ(ordered({linked(1, "b??", "ax1")}, {linked(1, "c??", "ax2"), linked(1, "b??", "ax3")}),
              (Rows{"ax1", "ax2"}));
}

TEST_F(Order, LetsAFreshInheritanceCorrectTheStoredOne) {
    const auto inheritance = [](const char *row) { return Change{1, row, {}, 0, Origin::Transfer}; };
    EXPECT_EQ(ordered({{1, "?x1"}, inheritance("a??")}, {inheritance("b??")}), (Rows{"b??", "?x1"}));
    EXPECT_EQ(repeats, 0);
}

} // namespace
} // namespace hevo::test
