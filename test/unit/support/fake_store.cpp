#include "support/fake_store.h"

#include <gtest/gtest.h>

namespace hevo::test {
namespace {

// What a row of the history keeps of its event.
Event stamp_of(const Event &event) {
    return {event.own_time(), event.sequence, event.ingested_at, event.load, 0, nullptr, 0, event.op};
}

} // namespace

bool FakeStore::renew_arena() {
    if (renews_arena_) {
        present_ = present_ == &first_ ? &second_ : &first_;
        present_->poison();
    }
    return renews_arena_;
}

Event *FakeStore::keep(const Event &event) {
    Event *copy = lasting_.copy(event);
    if (event.cells != nullptr)
        copy->cells = cells_of(lasting_, row_of(event.cells));
    return copy;
}

StoredVersion *FakeStore::last_version_before(Time millisecond) {
    seek_versions(millisecond);
    version_ = version_ == before_.versions.begin() ? before_.versions.end() : std::prev(version_);
    StoredVersion *last = next_version();
    version_ = before_.versions.end();
    return last;
}

StoredVersion *FakeStore::next_version() {
    if (version_ == before_.versions.end())
        return nullptr;
    traffic_.reads++;
    const auto &[version, values, surrogate] = version_++->second;
    StoredVersion *copy = arena().copy(StoredVersion{version, static_cast<RowHandle>(version.valid_from)});
    copy->began.cells = cells_of(arena(), values);
    copy->began.time = std::max(version.began.time, version.valid_from);
    copy->began.moved_by = copy->began.time - version.began.time;
    return copy;
}

Memo *FakeStore::last_memo_before(Time millisecond) {
    seek_memos(millisecond);
    memo_ = memo_ == before_.memos.begin() ? before_.memos.end() : std::prev(memo_);
    return next_memo();
}

Memo *FakeStore::next_memo() {
    if (memo_ == before_.memos.end())
        return nullptr;
    traffic_.reads++;
    const auto &[memo, values, surrogate] = memo_++->second;
    Memo *copy = arena().copy(memo);
    copy->event.cells = cells_of(arena(), values);
    return copy;
}

void FakeStore::complete_from_load(Event &event) {
    if (event.origin == Origin::Change && before_.snapshot_loads.count(event.load) != 0)
        event.origin = Origin::Backdated;
}

Log FakeStore::log_of_version(const Event &began) {
    return began.sequence ? before_.usual_logs.at(began.load).for_op(began.op) : Log{};
}

void FakeStore::add_version(const Version &version) {
    traffic_.writes++;
    const Tables::Row<Version> row{{version.valid_from, version.ending, stamp_of(version.began)},
                                   row_of(version.cells()),
                                   ++after_.last_surrogate};
    EXPECT_TRUE(after_.versions.emplace(version.valid_from, row).second) << "two versions at " << version.valid_from;
}

void FakeStore::change_version(const StoredVersion &stored, const Version &version) {
    EXPECT_TRUE(stored.valid_from == version.valid_from || has_own_columns());
    remove_version(stored);
    add_version(version);
    after_.versions.at(version.valid_from).surrogate = before_.versions.at(stored.valid_from).surrogate;
    traffic_.writes--;
}

void FakeStore::remove_version(const StoredVersion &stored) {
    traffic_.writes++;
    EXPECT_EQ(after_.versions.erase(static_cast<Time>(stored.handle)), 1U);
}

void FakeStore::add_memo(const Memo &memo) {
    traffic_.writes++;
    Tables::Row<Memo> row{memo, memo.omits_values ? "" : row_of(memo.event.cells)};
    row.stored.event.cells = nullptr;
    row.stored.event.fresh = false;
    EXPECT_TRUE(after_.memos.emplace(Tables::Place{memo.millisecond, memo.place}, row).second)
        << "two memos in one place at " << memo.millisecond;
}

void FakeStore::remove_memo(const Memo &memo) {
    traffic_.writes++;
    EXPECT_EQ(after_.memos.erase({memo.millisecond, memo.place}), 1U);
}

void FakeStore::transfer(const Event &deletion, const Cell * /*state*/) {
    ADD_FAILURE() << "a record with no other key transfers values at " << deletion.time;
}

} // namespace hevo::test
