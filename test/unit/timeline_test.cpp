#include <gtest/gtest.h>

#include "support/record.h"

namespace hevo::test {
namespace {

class Merge : public testing::Test, protected Record {
protected:
    // A version in every second millisecond.
    void load_long_history() {
        Batch batch;
        for (Time i = 0; i < 1000; i++)
            batch.push_back({ms(2 * i), i % 2 == 0 ? "ax1" : "bx1"});
        load(batch);
    }
};

TEST_F(Merge, StoresNothingButTheVersionOfACompleteEvent) {
    const Tally tally = load({{ms(5) + 250, "bx1"}, {ms(1), "ax1"}});
    EXPECT_EQ(periods(), (Periods{"ax 1..4", "bx 5.."}));
    EXPECT_EQ(tally.added, 2);
    EXPECT_EQ(tally.oldest, ms(1));
    EXPECT_EQ(tables.versions.at(ms(5)).stored.began.time, ms(5) + 250);
    EXPECT_TRUE(tables.memos.empty());
}

TEST_F(Merge, RemembersAnEventThatChangedNothing) {
    load({{ms(1), "ax1"}, {ms(3), "ax1"}});
    EXPECT_EQ(periods(), Periods{"ax 1.."});
    const Tally tally = load({{ms(2), "bx1"}});
    EXPECT_EQ(periods(), (Periods{"ax 1..1", "bx 2..2", "ax 3.."}));
    EXPECT_EQ(tally.added, 2);
    EXPECT_EQ(tally.changed, 1);
    EXPECT_EQ(tables.versions.at(ms(3)).stored.began.load, 1);
}

TEST_F(Merge, RemovesAVersionThatALateEventMadeRedundant) {
    load({{ms(5), "ax1"}});
    EXPECT_EQ(load({{ms(1), "ax1"}}).removed, 1);
    EXPECT_EQ(periods(), Periods{"ax 1.."});
}

class Surrogates : public Merge {
protected:
    Surrogates() { tables.has_surrogates = true; }
    int key_at(Time millisecond) const { return tables.versions.at(ms(millisecond)).surrogate; }
};

TEST_F(Surrogates, FollowAStartThatMovesAndMovesBack) {
    load({{ms(5), "ax1"}});
    const int key = key_at(5);
    load({{ms(1), "ax1"}});
    EXPECT_EQ(key_at(1), key);
    unload(2);
    EXPECT_EQ(key_at(5), key);
}

TEST_F(Surrogates, FollowAStartIntoTheMillisecondOfAnotherVersionAndOutAgain) {
    load({{ms(1), "ax1", 1}, {ms(5), "bx1", 3}});
    const int key = key_at(5);
    load({{ms(1), "bx1", 2}});
    EXPECT_EQ(periods(), Periods{"bx 1.."});
    EXPECT_EQ(key_at(1), key);
    unload(2);
    EXPECT_EQ(periods(), (Periods{"ax 1..4", "bx 5.."}));
    EXPECT_EQ(key_at(5), key);
}

TEST_F(Surrogates, StayInTheirMillisecondIfTheirValuesAreGone) {
    load({{ms(1), "ax1", 1}, {ms(5), "ay1"}});
    const int key = key_at(1);
    load({{ms(1), "bx1", 2}});
    EXPECT_EQ(key_at(1), key);
}

TEST_F(Merge, LetsAnEarlyDeleteWaitForItsInsert) {
    EXPECT_EQ(load({deletion(ms(4))}).deleted, 0);
    EXPECT_EQ(load({{ms(1), "ax1"}, {ms(7), "ax1"}}).deleted, 1);
    EXPECT_EQ(periods(), (Periods{"ax 1..4 deleted", "ax 7.."}));
}

TEST_F(Merge, KeepsARecordThatLivedForOneInstant) {
    load({{ms(1), "ax1", 1}, deletion(ms(1), 2)});
    EXPECT_EQ(periods(), Periods{"ax 1..1 deleted"});
}

TEST_F(Merge, LeavesNoGapWhereADeleteAndAnInsertShareAnInstant) {
    load({{ms(1), "ax1"}, deletion(ms(3), 1), {ms(3), "bx1", 2}});
    EXPECT_EQ(periods(), (Periods{"ax 1..2", "bx 3.."}));
}

TEST_F(Merge, RecomputesPartialEventsAfterALateOne) {
    load({{ms(1), "ax1"}, {ms(5), "b??"}, {ms(7), "c??"}});
    load({{ms(3), "?y?"}});
    EXPECT_EQ(periods(), (Periods{"ax 1..2", "ay 3..4", "by 5..6", "cy 7.."}));
}

TEST_F(Merge, KeepsTheNewestUntrackedValuesInPlace) {
    load({{ms(1), "ax1"}, {ms(5), "ax3"}});
    load({{ms(3), "ax2"}});
    EXPECT_EQ(periods(), Periods{"ax 1.."});
    EXPECT_EQ(active_row(), "ax3");
}

TEST_F(Merge, ChainsTiedUpdatesFromSeparateLoads) {
    load({linked(ms(2), "b??", "ax1")});
    load({linked(ms(2), "c??", "bx1")});
    load({{ms(1), "cx1"}});
    EXPECT_EQ(periods(), (Periods{"cx 1..1", "ax 2.."}));
}

TEST_F(Merge, WritesNothingForAnUnchangedSnapshotRowAndStillHoldsToIt) {
    load({{ms(1), "ax1"}});
    load({snapshot(ms(9), "ax1")});
    EXPECT_EQ(traffic.writes, 0);
    load({{ms(4), "bx1"}});
    EXPECT_EQ(periods(), (Periods{"ax 1..3", "bx 4..8", "ax 9.."}));
}

TEST_F(Merge, ClosesARecordThatAnOlderSnapshotLacked) {
    load({snapshot(ms(9), "")});
    load({{ms(4), "ax1"}});
    EXPECT_EQ(periods(), Periods{"ax 4..9 deleted"});
}

TEST_F(Merge, LeavesOpenARecordWhoseSnapshotRowWasRejected) {
    load({rejection(ms(9))});
    load({{ms(4), "ax1"}});
    EXPECT_EQ(periods(), Periods{"ax 4.."});
}

TEST_F(Merge, RefusesAnotherSnapshotOfTheSameInstant) {
    load({snapshot(ms(9), "ax1")});
    EXPECT_EQ(load({snapshot(ms(9), "ax2")}).duplicates, 1);
    EXPECT_EQ(traffic.refusals, 0);
    load({snapshot(ms(9), "bx1")});
    EXPECT_EQ(traffic.refusals, 1);
}

TEST_F(Merge, BeginsASnapshotRowAtItsOwnTimeUntilUnloaded) {
    load({{ms(1), "ax1"}});
    load_backdated(snapshot(ms(9), "bx1"), ms(5));
    EXPECT_EQ(periods(), (Periods{"ax 1..4", "bx 5.."}));
    unload(2);
    EXPECT_EQ(periods(), Periods{"ax 1.."});
}

TEST_F(Merge, NeverBackdatesToAnEventOrSnapshotOrPastItsOwn) {
    load({{ms(1), "ax1"}, {ms(3), "ax1"}});
    load_backdated(snapshot(ms(5), "bx1"), ms(3) + 1);
    load({snapshot(ms(7), "bx1")});
    load_backdated(snapshot(ms(9), "cx1"), ms(7));
    load_backdated(snapshot(ms(11), "dx1"), ms(12));
    EXPECT_EQ(periods(), (Periods{"ax 1..4", "bx 5..8", "cx 9..10", "dx 11.."}));
}

TEST_F(Merge, UnloadsOnlyWhatALoadFirstBrought) {
    load({{ms(1), "ax1"}});
    load({{ms(1), "ax1"}, {ms(3), "bx1"}, deletion(ms(5))});
    EXPECT_EQ(unload(2).removed, 1);
    EXPECT_EQ(periods(), Periods{"ax 1.."});
}

TEST_F(Merge, KeepsTheDeleteOfAnAdoptedVersion) {
    load({{ms(1), "ax1"}, deletion(ms(5))});
    tables.memos.clear();
    load({{ms(3), "bx1"}});
    EXPECT_EQ(periods(), (Periods{"ax 1..2", "bx 3..5 deleted"}));
}

TEST_F(Merge, TouchesOnlyTheNeighboursOfLateEvents) {
    load_long_history();
    load({{ms(101), "cx1"}, {ms(1801), "cx1"}});
    EXPECT_EQ(tables.versions.size(), 1002U);
    EXPECT_LE(traffic.reads, 6);
    EXPECT_EQ(traffic.writes, 4);
}

TEST_F(Merge, ReadsOneVersionToAppend) {
    load_long_history();
    load({{ms(5000), "cx1"}});
    EXPECT_EQ(traffic.reads, 1);
}

TEST(Scopes, ARowIsBackdatedPastOnlyThoseThatHoldNeitherItNorItsEarlierState) {
    for (const auto &[scope, at, begins] : {std::tuple("-", 5, 3), {"a", 5, 9}, {"b", 5, 9}, {"a", 9, 3}}) {
        Record record;
        record.load({{ms(1), "aa1"}});
        record.load({scoped(scope, snapshot(ms(at), at == 5 && holds(scope, "a") ? "aa1" : ""))});
        record.load_backdated(scoped("b", snapshot(ms(9), "bb1")), ms(3));
        EXPECT_EQ(record.periods().back(), "bb " + std::to_string(begins) + "..") << scope << " at " << at;
    }
}

} // namespace
} // namespace hevo::test
