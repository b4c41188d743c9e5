// Random histories, crowded into a few milliseconds and values so that events collide. SEED picks others.
#include <algorithm>
#include <array>
#include <cstdlib>
#include <random>

#include <gtest/gtest.h>

#include "support/model.h"
#include "support/record.h"

namespace hevo::test {
namespace {

constexpr int kHistories = 2500;

class Property : public testing::Test {
protected:
    template <typename Check> void for_each_history(Check check) {
        const char *chosen = std::getenv("SEED");
        const unsigned long seed = chosen != nullptr ? std::strtoul(chosen, nullptr, 10) : 1;
        for (int number = 0; number < kHistories && !HasFailure(); number++) {
            SCOPED_TRACE(testing::Message() << "SEED=" << seed << ", history " << number);
            random_.seed(seed * kHistories + number);
            span_ = 2 + below(10);
            is_partial_ = below(2) == 0;
            skew_ = below(2) == 0 ? 0 : 500 * (1 + below(8));
            logs_ = 1 + 3 * below(2);
            has_snapshot_rows_ = below(3) == 0;
            span_ *= has_snapshot_rows_ ? 1 + below(4) : 1;
            check();
        }
    }

    int below(int bound) { return static_cast<int>(random_() % bound); }
    template <typename T> void shuffle(std::vector<T> &items) { std::shuffle(items.begin(), items.end(), random_); }

    Change any_change() {
        const Time time = any_millisecond() + below(2) * Time{500};
        const Sequence sequence = below(3) == 0 ? Sequence(below(2)) : Sequence();
        Change change = below(20) == 0 ? truncation(time, sequence)
                                       : Change{time, below(5) == 0 ? "" : any_row(is_partial_), sequence, below(2)};
        if (can_move() && below(10) > 0)
            give_position(change);
        return change;
    }

    Batch any_changes(int most) {
        Batch batch(1 + below(most));
        std::generate(batch.begin(), batch.end(), [&] { return any_change(); });
        return batch;
    }

    // At different times, as a second snapshot of one instant is refused.
    Batch any_snapshots() {
        std::map<Time, Change> by_time;
        for (int left = below(4); left > 0; left--) {
            const Time time = any_millisecond();
            by_time[time] = below(8) == 0 ? rejection(time) : snapshot(time, below(4) == 0 ? "" : any_row(false));
        }
        Batch snapshots;
        for (const auto &[time, change] : by_time)
            if (below(2) == 0)
                snapshots.push_back(change);
            else
                add_scopes(change, snapshots);
        return snapshots;
    }

    // The changes cut into batches, and a batch for each snapshot, all in random order.
    std::vector<Batch> any_batching(Batch changes, const Batch &snapshots) {
        shuffle(changes);
        std::vector<Batch> batches;
        for (const Change &change : changes) {
            if (batches.empty() || below(3) == 0)
                batches.emplace_back();
            batches.back().push_back(change);
        }
        for (const Change &change : snapshots)
            batches.push_back({change});
        shuffle(batches);
        return batches;
    }

    // An event that is moved past the one that overwrote its untracked values does not get them back.
    std::string promised(const std::string &row) const { return can_move() ? row.substr(0, kTrackedColumns) : row; }

    Record any_record() {
        Record record;
        record.renews_arena = below(2) == 0;
        record.tables.has_surrogates = below(2) == 0;
        return record;
    }

private:
    bool can_move() const { return skew_ > 0 || has_snapshot_rows_; }

    // On both sides of the epoch.
    Time any_millisecond() { return ms(below(span_) - 2); }

    // Some of the parts of a whole snapshot.
    void add_scopes(const Change &whole, Batch &snapshots) {
        static constexpr std::array kScopes{"a", "b", "-"};
        for (const char *scope : kScopes)
            if (below(4) > 0)
                snapshots.push_back(scoped(scope, holds(scope, whole.row) ? whole
                                                  : below(8) == 0         ? rejection(whole.time)
                                                                          : snapshot(whole.time, "")));
    }

    // Roughly in the order of time. Its log and skew follow from it, so that a repeat has those of its original.
    void give_position(Change &change) {
        const bool is_snapshot_row = has_snapshot_rows_ && !change.row.empty() && below(5) == 0;
        const Time logged_at = is_snapshot_row ? std::min(change.time, any_millisecond()) : change.time;
        const std::int64_t sequence = 2 * logged_at / kMillisecond + 20 + below(below(4) == 0 ? 16 : 3);
        const std::array<std::int64_t, 4> logs{1, 2, Log::kAny, Log::kNone};
        change.sequence = 2 * sequence + static_cast<int>(is_snapshot_row);
        change.subsequence = below(4) == 0 ? "x" : "";
        change.log = {logs[sequence % logs_], sequence % 7 == 0 ? skew_ / 2 : sequence % 11 == 0 ? 0 : skew_};
        if (is_snapshot_row) {
            change.op = Op::Read;
            change.log.id = Log::kSnapshot;
        }
    }

    std::string any_row(bool is_partial) {
        std::string row{"aab-"[below(4)], "xxxy"[below(4)], "123"[below(3)]};
        for (char &letter : row)
            if (is_partial && below(3) == 0)
                letter = '?';
        return row;
    }

    std::mt19937_64 random_;
    int span_ = 0;
    bool is_partial_ = false;
    Time skew_ = 0;
    int logs_ = 1;
    bool has_snapshot_rows_ = false;
};

// Only arrival can order different events that share time and sequence.
Batch without_ties(const Batch &changes) {
    std::map<std::pair<Time, Sequence>, Change> by_position;
    for (const Change &change : changes)
        by_position.emplace(std::pair(change.time, change.sequence), change);
    Batch result;
    for (const auto &[position, change] : by_position)
        result.push_back(change);
    return result;
}

Record loaded(Record record, const std::vector<Batch> &batches) {
    for (const Batch &batch : batches)
        record.load(batch);
    return record;
}

TEST_F(Property, EveryLoadAgreesWithTheModel) {
    for_each_history([&] {
        Record record = any_record();
        Model model;
        std::vector<Batch> sent;
        for (const Batch &batch : any_batching(any_changes(20), any_snapshots())) {
            sent.push_back(batch);
            const std::size_t before = record.periods().size();
            const Tally tally = record.load(batch);
            ASSERT_EQ(tally.duplicates, model.load(batch)) << testing::PrintToString(sent);
            ASSERT_EQ(record.periods(), model.periods()) << testing::PrintToString(sent);
            ASSERT_EQ(promised(record.active_row()), promised(model.active_row())) << testing::PrintToString(sent);
            ASSERT_EQ(before + tally.added - tally.removed, record.periods().size());
        }
    });
}

TEST_F(Property, OrderBatchingAndRepeatsMakeNoDifference) {
    for_each_history([&] {
        const Batch changes = without_ties(any_changes(20));
        const Batch snapshots = any_snapshots();
        Batch repeated = changes;
        std::copy_if(changes.begin(), changes.end(), std::back_inserter(repeated),
                     [&](const Change & /*change*/) { return below(2) == 0; });

        const Record first = loaded(any_record(), any_batching(changes, snapshots));
        const Record second = loaded(any_record(), any_batching(repeated, snapshots));
        ASSERT_EQ(first.periods(), second.periods()) << testing::PrintToString(changes);
        ASSERT_EQ(promised(first.active_row()), promised(second.active_row())) << testing::PrintToString(changes);
    });
}

TEST_F(Property, SendingAnythingAgainWritesNothingAndIsNotRefused) {
    for_each_history([&] {
        const Batch changes = any_changes(20);
        Batch snapshots = any_snapshots();
        Record record = loaded(any_record(), any_batching(changes, snapshots));
        for (const Batch &batch : any_batching(changes, snapshots)) {
            record.load(batch);
            ASSERT_EQ(record.traffic.writes, 0) << testing::PrintToString(batch);
            ASSERT_EQ(record.traffic.refusals, 0) << testing::PrintToString(batch);
            ASSERT_FALSE(record.is_at_odds) << testing::PrintToString(batch);
        }
    });
}

TEST_F(Property, UnloadingInAnyOrderAgreesWithTheModelAndLeavesNothing) {
    for_each_history([&] {
        Record record = any_record();
        Model model;
        std::vector<Batch> batches = any_batching(any_changes(20), any_snapshots());
        std::vector<LoadId> loads;
        testing::Message steps;
        for (LoadId id = 1; !batches.empty() || !loads.empty(); id++) {
            if (!batches.empty() && (loads.empty() || below(4) != 0)) {
                steps << "\nload " << id << ": " << testing::PrintToString(batches.back());
                record.load(batches.back());
                model.load(batches.back());
                batches.pop_back();
                loads.push_back(id);
            } else {
                shuffle(loads);
                steps << "\nunload " << loads.back();
                record.unload(loads.back());
                model.unload(loads.back());
                loads.pop_back();
            }
            ASSERT_EQ(record.periods(), model.periods()) << steps;
        }
        ASSERT_TRUE(record.tables.memos.empty()) << steps;
    });
}

} // namespace
} // namespace hevo::test
