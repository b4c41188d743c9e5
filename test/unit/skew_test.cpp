// The log outranks the clock. The property tests cover the rule itself, and these what it reports and reads.
#include <algorithm>
#include <numeric>

#include <gtest/gtest.h>

#include "core/skew.h"
#include "support/record.h"

namespace hevo::test {
namespace {

constexpr Time kSkew = ms(5);

Change at(Time millisecond, std::int64_t position, const std::string &row, std::int64_t log = 1) {
    return logged({ms(millisecond), row, position}, log, kSkew);
}

Change snapshot_row(Time millisecond, std::int64_t position, const std::string &row, Time skew = kSkew) {
    return with_op(Op::Read, logged({ms(millisecond), row, position}, Log::kSnapshot, skew));
}

// Calls check(record) after loading the events one by one, in every order.
template <typename Check> void in_every_order(const Batch &events, Check check) {
    std::vector<std::size_t> order(events.size());
    std::iota(order.begin(), order.end(), 0);
    do {
        SCOPED_TRACE(testing::PrintToString(order));
        Record record;
        bool was_at_odds = false;
        for (const std::size_t index : order) {
            record.load({events[index]});
            was_at_odds |= record.is_at_odds;
        }
        record.is_at_odds = was_at_odds;
        check(record);
    } while (std::next_permutation(order.begin(), order.end()));
}

TEST(Skew, MovesAStoredEventAndMovesItBack) {
    Record record;
    record.load({at(1, 10, "aa1"), at(3, 30, "cc1")});
    record.load({at(6, 20, "bb1")});
    EXPECT_EQ(record.periods(), (Periods{"aa 1..5", "cc 6.."}));
    EXPECT_EQ(record.moved, 1);
    EXPECT_FALSE(record.is_at_odds);
    EXPECT_EQ(record.tables.versions.at(ms(6)).stored.began.time, ms(3));

    record.unload(2);
    EXPECT_EQ(record.periods(), (Periods{"aa 1..2", "cc 3.."}));
    EXPECT_TRUE(record.tables.memos.empty());
}

TEST(Skew, ReportsADisagreementThatIsFarBeyondItInEitherOrder) {
    for (const Batch &events :
         {Batch{at(900, 10, "aa1"), at(1, 20, "bb1")}, Batch{at(1, 20, "bb1"), at(900, 10, "aa1")}}) {
        Record record;
        record.load({events[0]});
        record.load({events[1]});
        EXPECT_TRUE(record.is_at_odds);
        EXPECT_EQ(record.periods(), (Periods{"bb 1..899", "aa 900.."}));
    }
}

TEST(Skew, ReportsADisagreementWithADelete) {
    in_every_order({at(1, 10, "aa1"), at(100, 30, ""), at(900, 20, "bb1")},
                   [](const Record &record) { EXPECT_TRUE(record.is_at_odds); });
}

TEST(Skew, ChangesOutrankASnapshotRowThatWasReadLongAfterThem) {
    in_every_order({at(1, 10, "aa1"), snapshot_row(900, 20, "aa1"), at(100, 30, "b?1"), at(500, 40, "?c1")},
                   [](const Record &record) {
                       EXPECT_FALSE(record.is_at_odds);
                       EXPECT_EQ(record.periods(), (Periods{"aa 1..899", "bc 900.."}));
                   });
}

// An insert that waited for a delete of its key is before it in PostgreSQL's log.
TEST(Skew, ChangesWithNoSkewKeepTheirOrderAtTheTimeOfASnapshotRow) {
    in_every_order(
        {snapshot_row(900, 10, "aa1", 0), logged(at(1, 30, ""), Log::kAny, 0), logged(at(2, 20, "bb1"), Log::kAny, 0)},
        [](const Record &record) { EXPECT_EQ(record.periods(), (Periods{"bb 900.."})); });
}

TEST(Skew, ReportsASnapshotRowOfALogThatHasBegunAgain) {
    const Time longest = SkewedArrivals::kLongestSnapshot / kMillisecond;
    for (const Batch &events : {Batch{snapshot_row(1, 900, "aa1", 0), snapshot_row(2, 10, "bb1", 0)},
                                Batch{at(1, 900, "aa1"), snapshot_row(longest + 2, 10, "bb1")},
                                Batch{logged(truncation(ms(1), 900), 1, 0), snapshot_row(900, 10, "bb1", 0)}})
        in_every_order(events, [](const Record &record) { EXPECT_TRUE(record.is_at_odds); });
}

TEST(Skew, PositionsDoNotCompareAcrossASeal) {
    Record record;
    record.load({snapshot_row(1, 900, "aa1"), at(2, 950, "bb1")});
    record.sealed_before = ms(3);
    record.load({snapshot_row(900, 10, "cc1"), at(950, 20, "dd1")});
    EXPECT_FALSE(record.is_at_odds);
    EXPECT_EQ(record.periods(), (Periods{"aa 1..1", "bb 2..899", "cc 900..949", "dd 950.."}));
}

TEST(Skew, ReportsNothingAboutAnotherLog) {
    Record record;
    record.load({at(1, 900, "aa1")});
    record.load({at(3, 5, "bb1", 2), at(99, 6, "cc1", 2)});
    EXPECT_FALSE(record.is_at_odds);
    EXPECT_EQ(record.periods(), (Periods{"aa 1..2", "bb 3..98", "cc 99.."}));
}

TEST(Skew, ATruncateMovesOthersButStays) {
    Record record;
    record.load({at(1, 30, "aa1"), logged(truncation(ms(3), 20), 1, kSkew)});
    EXPECT_EQ(record.periods(), (Periods{"aa 3.."}));
    EXPECT_FALSE(record.is_at_odds);

    record.load({at(5, 10, "bb1")});
    EXPECT_TRUE(record.is_at_odds);
}

TEST(Skew, ARepeatWithAnotherSkewIsStillARepeat) {
    Record record;
    record.load({at(3, 10, "aa1"), at(1, 20, "bb1")});
    EXPECT_EQ(record.load({logged(at(1, 20, "bb1"), 1, 0)}).duplicates, 1);
    EXPECT_EQ(record.traffic.writes, 0);
    EXPECT_EQ(record.moved, 0);
}

TEST(Skew, ARankedEventRepeatsOneThatWasStoredWithNoRank) {
    Record record;
    record.load({{ms(1), "aa1", 1}, {ms(1), "bb1", 1}});
    Change ranked = logged({ms(1), "aa1", 1}, Log::kNone, 0);
    ranked.subsequence = "x";
    EXPECT_EQ(record.load({ranked}).duplicates, 1);
    EXPECT_EQ(record.periods(), (Periods{"bb 1.."}));
}

TEST(Skew, AnEventBeforeTheSealStays) {
    Record record;
    record.load({at(1, 20, "bb1")});
    record.sealed_before = ms(2);
    record.load({at(3, 10, "aa1")});
    EXPECT_EQ(record.periods(), (Periods{"bb 1..2", "aa 3.."}));
}

TEST(Skew, AnEventInOrderReadsOnlyItsPredecessorAndStoresOnlyItsVersion) {
    Record record;
    for (int step = 0; step < 20; step++)
        record.load({at(step, step, step % 2 == 0 ? "aa1" : "bb1")});
    EXPECT_LE(record.traffic.reads, 2);
    EXPECT_TRUE(record.tables.memos.empty());
}

} // namespace
} // namespace hevo::test
