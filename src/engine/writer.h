// Writes to a table as COPY and logical replication do: in bulk, but with every index, constraint and trigger.
#pragma once

#include "catalog/history.h"
#include "engine/index_worker.h"
#include "engine/table.h"
#include "engine/write_watcher.h"
#include "pg/progress.h"

namespace hevo {

// What a history's own definition asks of a row that a load writes: defaults, domains, and triggers that behave.
class RowRules {
public:
    RowRules(const History &history, ResultRelInfo *table, EState *executor);

    bool are_idle() const { return defaults_.empty() && domains_.empty(); }
    // Fills in the columns that no load supplies.
    void add_defaults(TupleTableSlot *row) const;
    // Values were checked on their way in, but a domain may forbid NULL too.
    void check_nulls(const TupleTableSlot *row) const;

    // Runs BEFORE ROW triggers on a row of a leaf. They may change its data, but not drop or move the version.
    void run_triggers(Relation leaf, TupleTableSlot *row, Callback<bool &> fire) const;
    [[noreturn]] void refuse_trigger(const char *what) const;

private:
    struct Default {
        int position;
        ExprState *value;
    };

    const History &history_;
    EState *executor_;
    Vector<Default> defaults_;
    Vector<const Column *> domains_;
};

class Writer final : public Output {
public:
    // The table is a history, or its memo table, which has no defaults, fires no triggers and is not watched.
    Writer(Table &table, Progress &progress);

    void insert(TupleTableSlot *row) override;
    void update(RowHandle handle, TupleTableSlot *row) override;
    void remove(RowHandle handle) override;
    bool takes_any_order() override;
    void work_alone() override;
    void finish() override;

private:
    // To triggers, a load is up to one INSERT, one UPDATE and one DELETE.
    struct Statement {
        bool begun = false;
        TransitionCaptureState *transition = nullptr;
    };

    Leaf &open_indexes();
    bool can_use_worker();
    Leaf &begin(Statement &statement, CmdType command);
    void check(const Leaf &leaf, TupleTableSlot *row) const;
    void note_updated_columns(TupleTableSlot *row);
    void lock(const Leaf &leaf, ItemPointer tid, LockTupleMode mode) const;
    const TupleTableSlot *in_root_layout(TupleTableSlot *row, TupleTableSlot *&spare);
    void report(std::optional<RowHandle> former, TupleTableSlot *present);
    void enqueue(Leaf &leaf, TupleTableSlot *row);
    void flush();
    void make_entries(const Leaf &leaf, Span<TupleTableSlot *> rows);

    Table &table_;
    const RowRules *rules_ = nullptr; // nullptr for a memo table
    WriteWatcher *watcher_ = nullptr;
    TupleTableSlot *reported_former_ = nullptr;
    TupleTableSlot *reported_present_ = nullptr;
    Progress &progress_;
    EState *executor_;
    Statement inserts_;
    Statement updates_;
    Statement deletes_;
    Bitmapset *ever_updated_ = nullptr;
    IndexWorker index_worker_;
    std::optional<bool> takes_any_order_;
    int64 inserts_in_a_row_ = 0;
    bool last_run_was_long_ = false;
    int waiting_rows_ = 0;
    std::size_t waiting_bytes_ = 0;
};

// Deletes the versions that meet a condition on a row `r`, in which $1 is the parameter, and counts them. The caller
// keeps loads out.
int64 remove_versions(const History &history, const char *condition, Oid parameter_type, Datum parameter);

} // namespace hevo
