// A store for one record that keeps no more than the server's tables do, and fails a test that misuses it.
#pragma once

#include <map>
#include <set>

#include "core/store.h"
#include "support/letters.h"

namespace hevo::test {

struct Tables {
    template <typename T> struct Row {
        T stored; // without cells
        std::string values;
        int surrogate = 0; // of a version
    };
    using Place = std::pair<Time, int>;

    std::map<Time, Row<Version>> versions;
    std::map<Place, Row<Memo>> memos;
    std::set<LoadId> snapshot_loads;
    std::map<LoadId, Log> usual_logs;
    bool has_surrogates = false;
    int last_surrogate = 0;
};

struct Traffic {
    int reads = 0;
    int writes = 0;
    int refusals = 0;
};

class FakeStore final : public Store {
public:
    // Reads see the tables as they are now.
    FakeStore(Tables &tables, Traffic &traffic, bool renews_arena)
        : before_(tables), after_(tables), traffic_(traffic), renews_arena_(renews_arena) {}

    Arena &arena() override { return *present_; }
    bool renew_arena() override;
    void preserve(Event &event) override { event.cells = cells_of(arena(), row_of(event.cells)); }
    Arena &lasting_arena() override { return lasting_; }
    Event *keep(const Event &event) override;

    StoredVersion *last_version_before(Time millisecond) override;
    void seek_versions(Time millisecond) override { version_ = before_.versions.lower_bound(millisecond); }
    StoredVersion *next_version() override;
    Memo *last_memo_before(Time millisecond) override;
    void seek_memos(Time millisecond) override { memo_ = before_.memos.lower_bound({millisecond, 0}); }
    Memo *next_memo() override;
    void complete_from_load(Event &event) override;
    Log log_of_version(const Event &began) override;

    void add_version(const Version &version) override;
    void change_version(const StoredVersion &stored, const Version &version) override;
    void remove_version(const StoredVersion &stored) override;
    void add_memo(const Memo &memo) override;
    void remove_memo(const Memo &memo) override;
    void retire(const Event & /*event*/, bool /*began_version*/) override {}
    bool has_own_columns() const override { return before_.has_surrogates; }

    void refuse_snapshot() override { traffic_.refusals++; }
    void refuse_second_row() override { traffic_.refusals++; }
    void transfer(const Event &deletion, const Cell *state) override;

private:
    const Tables before_;
    Tables &after_;
    Traffic &traffic_;
    bool renews_arena_;
    HeapArena lasting_;
    HeapArena first_;
    HeapArena second_;
    HeapArena *present_ = &first_;
    decltype(Tables::versions)::const_iterator version_ = before_.versions.end();
    decltype(Tables::memos)::const_iterator memo_ = before_.memos.end();
};

} // namespace hevo::test
