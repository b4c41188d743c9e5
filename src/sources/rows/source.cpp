#include "sources/rows/source.h"

#include "pg/sql.h"
#include "pg/text.h"
#include "pg/visibility.h"

extern "C" {
#include "catalog/pg_proc.h"
#include "optimizer/clauses.h"
}

namespace hevo {

Node *virtual_expression(TupleDesc layout, int position) {
    if (!compat::has_virtual_columns(layout) || TupleDescAttr(layout, position)->attgenerated == '\0' ||
        TupleDescAttr(layout, position)->attgenerated == ATTRIBUTE_GENERATED_STORED)
        return nullptr;
    for (const AttrDefault &expression : Span(layout->constr->defval, layout->constr->num_defval))
        if (expression.adnum == position + 1)
            return static_cast<Node *>(stringToNode(expression.adbin));
    elog(ERROR, "generated column %d has no expression", position + 1);
}

VirtualColumns::VirtualColumns(Oid table, TupleDesc layout) : table_(table) {
    if (!compat::has_virtual_columns(layout))
        return;
    executor_ = CreateExecutorState();
    completed_ = MakeSingleTupleTableSlot(layout, &TTSOpsVirtual);
    Vector<Computed> columns = make_vector<Computed>();
    for (int i = 0; i < layout->natts; i++)
        if (Node *expression = virtual_expression(layout, i))
            columns.push({i, ExecPrepareExpr(reinterpret_cast<Expr *>(expression), executor_)});
    columns_ = columns;
}

TupleTableSlot *VirtualColumns::compute(TupleTableSlot *row) const {
    ResetPerTupleExprContext(executor_);
    ExprContext *context = GetPerTupleExprContext(executor_);
    row->tts_tableOid = table_;
    context->ecxt_scantuple = row;

    const int width = completed_->tts_tupleDescriptor->natts;
    ExecClearTuple(completed_);
    std::copy_n(row->tts_values, width, completed_->tts_values);
    std::copy_n(row->tts_isnull, width, completed_->tts_isnull);
    for (const Computed &column : columns_)
        completed_->tts_values[column.position] =
            ExecEvalExprSwitchContext(column.value, context, &completed_->tts_isnull[column.position]);
    return ExecStoreVirtualTuple(completed_);
}

void VirtualColumns::close() const {
    if (executor_ == nullptr)
        return;
    ExecDropSingleTupleTableSlot(completed_);
    FreeExecutorState(executor_);
}

namespace {

SPIPlanPtr connect_and_prepare(const char *query, EphemeralNamedRelation given) {
    SPI_connect();
    if (given != nullptr)
        SPI_register_relation(given);
    return SPI_prepare(query, 0, nullptr);
}

TupleDesc describe_query(const char *query, EphemeralNamedRelation given) {
    MemoryContext outer = CurrentMemoryContext;
    SPIPlanPtr plan = connect_and_prepare(query, given);
    List *statements = plan != nullptr ? SPI_plan_get_plan_sources(plan) : NIL;
    TupleDesc layout =
        list_length(statements) == 1 ? static_cast<CachedPlanSource *>(linitial(statements))->resultDesc : nullptr;
    if (layout == nullptr)
        ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE), errmsg("query is not one statement that returns rows"),
                errhint("Pass a single SELECT."));
    layout = in_context(outer, [&] { return CreateTupleDescCopy(layout); });
    SPI_finish();
    return layout;
}

// Hands each row on as the executor makes it, so that none is stored.
struct Receiver {
    DestReceiver methods;
    TupleDesc layout;
    MemoryContext per_row;
    ResourceOwner owner; // of the visitor's temporary files, which outlast any portal that the query makes
    RowVisitor visit;

    static void start(DestReceiver *self, int /*operation*/, TupleDesc actual) {
        TupleDesc expected = reinterpret_cast<Receiver *>(self)->layout;
        bool same = actual->natts == expected->natts;
        for (int i = 0; same && i < actual->natts; i++) {
            Form_pg_attribute is = TupleDescAttr(actual, i);
            Form_pg_attribute was = TupleDescAttr(expected, i);
            same = is->atttypid == was->atttypid && is->atttypmod == was->atttypmod;
        }
        if (!same)
            ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
                    errmsg("the staged columns changed during the load"),
                    errhint("In a query that reads the history itself, name the columns."));
    }

    static bool receive(TupleTableSlot *row, DestReceiver *self) {
        const Receiver &receiver = *reinterpret_cast<Receiver *>(self);
        prefetch_later_rows(row);
        slot_getallattrs(row);
        ResourceOwner inner = std::exchange(CurrentResourceOwner, receiver.owner);
        in_context(receiver.per_row, [&] { receiver.visit(row); });
        CurrentResourceOwner = inner;
        MemoryContextReset(receiver.per_row);
        return true;
    }

    static void end(DestReceiver * /*self*/) {}
};

} // namespace

QuerySource::QuerySource(const char *name, const char *query, bool read_only, EphemeralNamedRelation given)
    : Source(name, describe_query(query, given)), query_(query), read_only_(read_only), given_(given) {}

void QuerySource::scan(RowVisitor visit) {
    Receiver receiver{{Receiver::receive, Receiver::start, Receiver::end, Receiver::end, DestTuplestore},
                      layout(),
                      new_context("hevo staged row"),
                      CurrentResourceOwner,
                      visit};
    SPIExecuteOptions options{};
    options.read_only = read_only_;
    options.dest = &receiver.methods;

    // Rows are numbered, and ties broken, in the order of the table: so no parallel plan, and no scan from the middle.
    const bool synchronized = std::exchange(synchronize_seqscans, false);
    run_then(
        [&] {
            SPIPlanPtr plan = connect_and_prepare(query_, given_);
            // Otherwise the query takes a new snapshot, now that it has its locks.
            if (read_only_ || IsolationUsesXactSnapshot())
                check_rows_are_visible(relations_of(plan));
            if (const int status = SPI_execute_plan_extended(plan, &options); status < 0)
                elog(ERROR, "could not read %s: %s", name(), SPI_result_code_string(status));
            SPI_finish();
        },
        [&] { synchronize_seqscans = synchronized; });
    MemoryContextDelete(receiver.per_row);
}

// As the planner judges it. The query is rewritten, so its views and policies count.
bool QuerySource::is_parallel_safe() const {
    SPIPlanPtr plan = connect_and_prepare(query_, given_);
    List *queries = static_cast<CachedPlanSource *>(linitial(SPI_plan_get_plan_sources(plan)))->query_list;
    Query *query = list_length(queries) == 1 ? static_cast<Query *>(linitial(queries)) : nullptr;
    const bool is_safe = query != nullptr && query->commandType == CMD_SELECT && !query->hasModifyingCTE &&
                         max_parallel_hazard(query) != PROPARALLEL_UNSAFE;
    SPI_finish();
    return is_safe;
}

StoredSource::StoredSource(Source &original)
    : Source(original.name(), original.layout()), rows_(tuplestore_begin_heap(false, false, work_mem)) {
    set_tracked_table(original.tracked_table());
    original.scan([&](TupleTableSlot *row) { tuplestore_puttupleslot(rows_, row); });
}

void StoredSource::open() {
    row_ = MakeSingleTupleTableSlot(layout(), &TTSOpsMinimalTuple);
    virtual_columns_ = VirtualColumns(table_, layout());
    reader_ = tuplestore_alloc_read_pointer(rows_, EXEC_FLAG_REWIND);
    tuplestore_select_read_pointer(rows_, reader_);
    tuplestore_rescan(rows_);
}

TupleTableSlot *StoredSource::next() {
    CHECK_FOR_INTERRUPTS();
    tuplestore_select_read_pointer(rows_, reader_);
    if (!in_context(row_->tts_mcxt, [&] { return tuplestore_gettupleslot(rows_, true, false, row_); }))
        return nullptr;
    slot_getallattrs(row_);
    return virtual_columns_.complete(row_);
}

void StoredSource::close() {
    virtual_columns_.close();
    ExecDropSingleTupleTableSlot(row_);
}

void StoredSource::scan(RowVisitor visit) {
    MemoryContext per_row = new_context("hevo staged row");
    open();
    while (TupleTableSlot *row = next()) {
        in_context(per_row, [&] { visit(row); });
        MemoryContextReset(per_row);
    }
    close();
    MemoryContextDelete(per_row);
}

LiveSource::LiveSource(Relation table)
    : Source(qualified_name(RelationGetRelid(table)), RelationGetDescr(table)), table_(RelationGetRelid(table)) {
    set_tracked_table(table_);
}

void LiveSource::scan(RowVisitor visit) {
    const ReadView view = ReadView::latest();
    const VirtualColumns virtual_columns(table_, layout());
    scan_table(table_, view, [&](TupleTableSlot *row) { visit(virtual_columns.complete(row)); });
    virtual_columns.close();
    view.close();
}

// A subtransaction costs as much as many rows, so rows share one. Attempts change nothing but memory, so those before
// a failure need not be made again.
void scan_forgivingly(Source &source, RowVisitor attempt, Callback<TupleTableSlot *, ErrorData *> fail,
                      Callback<> settle) {
    constexpr int kChunkRows = 256;
    constexpr std::size_t kChunkBytes = 1 << 20;
    MemoryContext chunk = new_context("hevo staged rows");
    TupleTableSlot *row = MakeSingleTupleTableSlot(source.layout(), &TTSOpsMinimalTuple);
    std::array<MinimalTuple, kChunkRows> waiting{};
    int count = 0;

    const auto attempt_waiting = [&] {
        for (int next = 0; next < count;) {
            MemoryContext work = new_context("hevo attempts");
            in_context(work, [&] {
                ErrorData *error = catch_to_continue([&] {
                    while (next < count && MemoryContextMemAllocated(work, false) < 8 * kChunkBytes) {
                        slot_getallattrs(ExecStoreMinimalTuple(waiting[next++], row, false));
                        attempt(row);
                    }
                });
                settle();
                if (error != nullptr)
                    fail(row, error);
            });
            MemoryContextDelete(work);
        }
        count = 0;
    };
    source.scan([&](TupleTableSlot *staged) {
        waiting[count++] = in_context(chunk, [&] { return ExecCopySlotMinimalTuple(staged); });
        if (count == kChunkRows || MemoryContextMemAllocated(chunk, false) > kChunkBytes) {
            attempt_waiting();
            MemoryContextReset(chunk);
        }
    });
    attempt_waiting();
    ExecDropSingleTupleTableSlot(row);
    MemoryContextDelete(chunk);
}

} // namespace hevo
