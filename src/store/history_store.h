// The store that timelines work on: a history and its memo table, one key at a time.
#pragma once

#include "catalog/load_log.h"
#include "catalog/values.h"
#include "pg/progress.h"
#include "store/closings.h"
#include "store/index_worker.h"
#include "store/key_arena.h"
#include "store/preview.h"

namespace hevo {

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
    Memo *last_memo() override;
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
