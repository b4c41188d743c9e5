// The store that timelines work on: a history and its memo table, one key at a time.
#pragma once

#include "catalog/load_log.h"
#include "catalog/values.h"
#include "engine/index_worker.h"
#include "engine/table.h"
#include "pg/memory.h"
#include "pg/progress.h"

namespace hevo {

// New endings for stored versions, held back because PostgreSQL allows no update while an index worker runs.
class Closings {
public:
    Closings(const History &history, Time loaded_at, Table &versions, Output &output)
        : history_(history), loaded_at_(loaded_at), versions_(versions), output_(output) {}

    // The output must take writes in any order.
    void add(RowHandle version, const Ending &ending);
    void flush();

private:
    struct Closing {
        RowHandle version;
        Ending ending;
    };

    const History &history_;
    Time loaded_at_;
    Table &versions_;
    Output &output_;
    Vector<Closing> waiting_ = make_vector<Closing>();
};

// Memory for the work on one key. It is also the present context, so that it frees what PostgreSQL allocates.
class KeyArena final : public Arena {
public:
    KeyArena() : present_(new_context("hevo key")) {}

    void *allocate(std::size_t bytes) override { return MemoryContextAllocHuge(present_, bytes); }

    void clear();
    // Turns to a second context once the present one is large. That one stays readable until the next turn.
    bool renew();
    // A context that only clear() frees.
    MemoryContext lasting();

private:
    MemoryContext present_;
    MemoryContext former_ = nullptr;
    MemoryContext lasting_ = nullptr;
};

// Collects the rows that a merge would insert or change, and writes nothing.
struct RowPlace {
    Oid leaf;
    RowHandle handle;

    bool operator<(const RowPlace &other) const {
        return std::pair(leaf, handle) < std::pair(other.leaf, other.handle);
    }
};

struct Preview {
    Tuplestorestate *rows;
    // For a reading function, which sees the history as its statement does, and not as of the latest commit.
    bool is_of_statement = false;
    Callback<RowPlace> *outdate = nullptr; // gets each stored row that would be changed or removed
};

class PreviewOutput final : public Output {
public:
    PreviewOutput(const Preview &preview, const Table &table) : preview_(preview), table_(table) {}

    void insert(TupleTableSlot *row) override { tuplestore_puttupleslot(preview_.rows, row); }
    void update(RowHandle handle, TupleTableSlot *row) override {
        remove(handle);
        insert(row);
    }
    void remove(RowHandle handle) override {
        if (preview_.outdate != nullptr)
            (*preview_.outdate)({RelationGetRelid(table_.leaf().relation()), handle});
    }
    void finish() override {}

private:
    const Preview &preview_;
    const Table &table_;
};

class HistoryStore final : public Store {
public:
    // With `preview`, versions go there and nothing is written.
    HistoryStore(const History &history, const HistorySchema &schema, Time loaded_at, const Preview *preview,
                 KeyChanges &key_changes, Progress &progress);

    // A load that is large enough for an index worker puts off closing versions, since an update would stop the worker.
    void expect_events(int64 count) { delays_closings_ = count >= IndexWorker::kWorthwhileRun; }
    // Starts reading the page of the version that the event will follow. Call it only between keys.
    void prefetch(const Event &event);

    // The log has no entry yet for the load that is running.
    void set_running_load(LoadId load, const Log &log) { running_load_ = {load, log}; }

    // Frees what the last key used, and makes arena() the present context.
    void begin_key(const Cell *key);
    Time last_event_time(); // kDawn if the key has none
    // Must come before anything that parallel mode forbids, such as a write to another table.
    void work_alone() { version_output_->work_alone(); }
    void close();

    Arena &arena() override { return arena_; }
    bool renew_arena() override;
    void preserve(Event &event) override { copy_contents(history_, event); }
    Arena &lasting_arena() override;
    Event *keep(const Event &event) override;
    MemoryContext lasting_context() { return arena_.lasting(); }

    StoredVersion *last_version_before(Time millisecond) override;
    void seek_versions(Time millisecond) override;
    StoredVersion *next_version() override;
    Memo *last_memo_before(Time millisecond) override;
    void seek_memos(Time millisecond) override;
    Memo *next_memo() override;
    void complete_from_load(Event &event) override;
    Log log_of_version(const Event &began) override;

    void add_version(const Version &version) override;
    void change_version(const StoredVersion &stored, const Version &version) override;
    void remove_version(const StoredVersion &stored) override;
    void add_memo(const Memo &memo) override;
    void remove_memo(const Memo &memo) override;
    void retire(const Event &event, bool began_version) override;
    bool has_own_columns() const override { return history_.has_local_columns; }

    void refuse_snapshot() override;
    void refuse_second_row() override;
    void transfer(const Event &deletion, const Cell *state) override;

private:
    void insert_memo(const Memo &memo);
    void open_memo_output();
    const std::optional<PastLoad> &past_load(LoadId id);

    const History &history_;
    const HistorySchema &schema_;
    Time loaded_at_;
    KeyChanges &key_changes_;
    Progress &progress_;
    MemoryContext context_;
    ReadView view_;
    Table versions_;
    Relation memo_relation_;
    Cursor memo_cursor_;
    Output *version_output_;
    Closings closings_;
    bool delays_closings_ = false;
    // Many small loads write no memo, and need neither.
    Table *memos_ = nullptr;
    Output *memo_output_ = nullptr;
    bool is_preview_;
    bool keeps_memos_;
    KeyArena arena_;

    const Cell *key_ = nullptr;
    // The key's last version and the end of its memos, once known. They spare the timeline the same searches.
    std::optional<StoredVersion *> newest_version_;
    Time memos_end_ = kNever;
    bool past_memos_ = false;
    std::optional<int> next_retired_place_;
    std::array<std::pair<LoadId, std::optional<PastLoad>>, 16> past_loads_{};
    std::pair<LoadId, Log> running_load_{};
    std::optional<ContextArena> lasting_arena_;
};

} // namespace hevo
