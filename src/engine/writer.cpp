#include "engine/writer.h"

#include "catalog/cache.h"
#include "catalog/tables.h"
#include "engine/rows.h"
#include "pg/settings.h"

extern "C" {
#include "catalog/pg_trigger.h"
#include "access/xlog.h"
#include "catalog/pg_publication.h"
}

namespace hevo {

RowRules::RowRules(const History &history, ResultRelInfo *table, EState *executor)
    : history_(history), executor_(executor), defaults_(make_vector<Default>()),
      domains_(make_vector<const Column *>()) {
    Relation relation = table->ri_RelationDesc;
    const Span<bool> supplied = make_array<bool>(RelationGetNumberOfAttributes(relation));
    for (const Column &column : history.columns) {
        supplied[column.history_attribute - 1] = true;
        if (column.type.oid != column.base_type)
            domains_.push(&column);
    }
    for (const AttrNumber attribute : history.meta)
        supplied[attribute - 1] = true;

    for (int i = 0; i < supplied.size(); i++) {
        Form_pg_attribute attribute = TupleDescAttr(RelationGetDescr(relation), i);
        if (supplied[i] || attribute->attisdropped || attribute->attgenerated != '\0')
            continue;
        if (Node *value = build_column_default(relation, i + 1))
            defaults_.push({i, ExecPrepareExpr(reinterpret_cast<Expr *>(value), executor)});
    }
}

void RowRules::add_defaults(TupleTableSlot *row) const {
    for (const Default &column : defaults_)
        row->tts_values[column.position] = ExecEvalExprSwitchContext(column.value, GetPerTupleExprContext(executor_),
                                                                     &row->tts_isnull[column.position]);
}

void RowRules::check_nulls(const TupleTableSlot *row) const {
    for (const Column *column : domains_)
        if (row->tts_isnull[column->history_attribute - 1])
            domain_check(0, true, column->type.oid, nullptr, nullptr);
}

void RowRules::run_triggers(Relation leaf, TupleTableSlot *row, Callback<bool &> fire) const {
    TupleDesc layout = RelationGetDescr(leaf);
    HeapTuple before = ExecCopySlotHeapTuple(row);
    bool proceed = true;
    in_context(executor_->es_query_cxt, [&] { fire(proceed); });
    if (!proceed)
        refuse_trigger("skipped a row");

    const auto check_kept = [&](const char *name) {
        const AttrNumber attribute = get_attnum(RelationGetRelid(leaf), name);
        Form_pg_attribute definition = TupleDescAttr(layout, attribute - 1);
        bool was_null;
        bool is_null;
        const Datum was = heap_getattr(before, attribute, layout, &was_null);
        const Datum is = slot_getattr(row, attribute, &is_null);
        if (was_null != is_null || (!is_null && !datum_image_eq(was, is, definition->attbyval, definition->attlen)))
            refuse_trigger(psprintf("changed column \"%s\"", name));
    };
    for (const int column : history_.key)
        check_kept(history_.column_names[column]);
    if (history_.is_identified_by_id())
        check_kept(kIdName);
    for (int meta = 0; meta < kMetaCount; meta++)
        if (meta != kLoadedAt)
            check_kept(kMetaNames[meta]);
}

void RowRules::refuse_trigger(const char *what) const {
    ereport(ERROR, errcode(ERRCODE_TRIGGERED_DATA_CHANGE_VIOLATION),
            errmsg("a trigger on history %s %s", history_.name, what),
            errdetail("The record's other versions would no longer fit."),
            errhint("Let the trigger return its row with the key and the metadata as they are, or raise an error."));
}

namespace {

constexpr int kMostWaitingRows = 1000;
constexpr std::size_t kMostWaitingBytes = 256 << 10;

// Other loads wait for our locks, so a conflict comes from a statement that changed the table by hand.
void check_written(const Leaf &leaf, TM_Result result) {
    if (result == TM_SelfModified)
        ereport(ERROR, errcode(ERRCODE_TRIGGERED_DATA_CHANGE_VIOLATION),
                errmsg("a trigger changed a row of \"%s\" that the load has yet to change",
                       RelationGetRelationName(leaf.relation())),
                errhint("Make it an AFTER trigger."));
    if (result != TM_Ok)
        raise_serialization_failure(leaf.relation());
}

bool watches_updates(const TriggerDesc *triggers) {
    return triggers != nullptr && (triggers->trig_update_before_row || triggers->trig_update_after_row ||
                                   triggers->trig_update_after_statement);
}

// A unique index, here or on a subscriber, may allow a record's new version only once the old one is closed.
bool observes_order(const ResultRelInfo &table) {
    for (const RelationData *index : Span(table.ri_IndexRelationDescs, table.ri_NumIndices))
        if (index->rd_index->indisunique && !index->rd_index->indisprimary)
            return true;
    PublicationDesc publications;
    RelationBuildPublicationDesc(table.ri_RelationDesc, &publications);
    const TriggerDesc *triggers = table.ri_TrigDesc;
    return publications.pubactions.pubupdate || watches_updates(triggers) ||
           (triggers != nullptr && (triggers->trig_delete_before_row || triggers->trig_insert_before_statement ||
                                    triggers->trig_delete_before_statement || triggers->trig_update_before_statement));
}

// So that another core writes the log while we go on, well before its buffers fill.
void wake_wal_writer() {
    constexpr XLogRecPtr kBytesBetweenCalls = 1 << 20;
    static XLogRecPtr last_call = InvalidXLogRecPtr;
    if (settings::enable_wal_writer_wakeup && XactLastRecEnd > last_call + kBytesBetweenCalls)
        XLogSetAsyncXactLSN(last_call = XactLastRecEnd);
}

// The trigger that refuses edits by hand is not for a writer, which has its own copy of the table's triggers.
void leave_out_guard(TriggerDesc *triggers) {
    if (triggers == nullptr)
        return;
    static Cached<Oid> guard_function;
    const Oid guard = guard_function.get([] { return private_function("guard_edits"); });
    Trigger *first = triggers->triggers;
    Trigger *end =
        std::remove_if(first, first + triggers->numtriggers, [&](const Trigger &one) { return one.tgfoid == guard; });
    triggers->numtriggers = static_cast<int>(end - first);
    const auto any_before = [&](int event) {
        return std::any_of(first, end, [&](const Trigger &one) {
            return TRIGGER_TYPE_MATCHES(one.tgtype, TRIGGER_TYPE_STATEMENT, TRIGGER_TYPE_BEFORE, event);
        });
    };
    triggers->trig_insert_before_statement = any_before(TRIGGER_TYPE_INSERT);
    triggers->trig_update_before_statement = any_before(TRIGGER_TYPE_UPDATE);
    triggers->trig_delete_before_statement = any_before(TRIGGER_TYPE_DELETE);
}

int column_bit(int position) {
    return position + 1 - FirstLowInvalidHeapAttributeNumber;
}

} // namespace

Writer::Writer(Table &table, Progress &progress) : table_(table), progress_(progress), executor_(table.executor()) {
    executor_->es_output_cid = GetCurrentCommandId(true);
    const History &history = table.history();
    if (RelationGetRelid(table.root()->ri_RelationDesc) != history.table) {
        table.root()->ri_TrigDesc = nullptr;
        return;
    }
    rules_ = make<RowRules>(history, table.root(), executor_);
    watcher_ = watcher_for(history);
    leave_out_guard(table.root()->ri_TrigDesc);
    AfterTriggerBeginQuery();
}

// Gives a leaf's row all its columns, in the history's own layout. It makes `spare` if it needs one.
const TupleTableSlot *Writer::in_root_layout(TupleTableSlot *row, TupleTableSlot *&spare) {
    if (spare == nullptr && table_.is_partitioned())
        spare = in_context(executor_->es_query_cxt, [&] {
            return ExecInitExtraTupleSlot(executor_, RelationGetDescr(table_.root()->ri_RelationDesc), &TTSOpsVirtual);
        });
    slot_getallattrs(row);
    return table_.from_leaf(row, spare);
}

// `present` is in the layout of the present leaf.
void Writer::report(std::optional<RowHandle> former, TupleTableSlot *present) {
    if (watcher_ == nullptr)
        return;
    watcher_->note(VersionWrite::of(table_.history(),
                                    former ? in_root_layout(table_.fetch(*former), reported_former_) : nullptr,
                                    present != nullptr ? in_root_layout(present, reported_present_) : nullptr));
}

Leaf &Writer::open_indexes() {
    Leaf &leaf = table_.leaf();
    if (leaf.info->ri_IndexRelationDescs == nullptr)
        in_context(executor_->es_query_cxt, [&] { ExecOpenIndices(leaf.info, false); });
    return leaf;
}

bool Writer::can_use_worker() {
    return rules_ != nullptr && rules_->are_idle() && !table_.is_partitioned() &&
           IndexWorker::can_serve(*open_indexes().info);
}

bool Writer::takes_any_order() {
    if (!takes_any_order_)
        takes_any_order_ = can_use_worker() && !observes_order(*table_.root());
    return *takes_any_order_;
}

Leaf &Writer::begin(Statement &statement, CmdType command) {
    progress_.count_write();
    wake_wal_writer();
    if (command != CMD_INSERT)
        work_alone();
    Leaf &leaf = open_indexes();
    if (std::exchange(statement.begun, true))
        return leaf;

    ResultRelInfo *root = table_.root();
    in_context(executor_->es_query_cxt, [&] {
        statement.transition =
            MakeTransitionCaptureState(root->ri_TrigDesc, RelationGetRelid(root->ri_RelationDesc), command);
        if (command == CMD_INSERT) {
            ExecBSInsertTriggers(executor_, root);
        } else if (command == CMD_DELETE) {
            ExecBSDeleteTriggers(executor_, root);
        } else {
            const int last = RelationGetNumberOfAttributes(root->ri_RelationDesc) - 1;
            table_.updated_columns() = bms_add_range(nullptr, column_bit(0), column_bit(last));
            ExecBSUpdateTriggers(executor_, root);
        }
    });
    return leaf;
}

void Writer::check(const Leaf &leaf, TupleTableSlot *row) const {
    row->tts_tableOid = RelationGetRelid(leaf.relation());
    const TupleConstr *constraints = RelationGetDescr(leaf.relation())->constr;
    if (constraints == nullptr)
        return;
    // As for an INSERT, since the executor would settle once and for all which ones an UPDATE recomputes.
    if (constraints->has_generated_stored)
        ExecComputeStoredGenerated(leaf.info, executor_, row, CMD_INSERT);
    ExecConstraints(leaf.info, row, executor_);
}

void Writer::insert(TupleTableSlot *row) {
    Leaf &leaf = begin(inserts_, CMD_INSERT);
    if (rules_ != nullptr) {
        rules_->add_defaults(row);
        rules_->check_nulls(row);
    }
    row = table_.to_leaf(row);
    const TriggerDesc *triggers = leaf.info->ri_TrigDesc;
    const bool is_watched = rules_ != nullptr && triggers != nullptr && triggers->trig_insert_before_row;
    if (is_watched)
        rules_->run_triggers(leaf.relation(), row,
                             [&](bool &proceed) { proceed = ExecBRInsertTriggers(executor_, leaf.info, row); });
    check(leaf, row);
    report({}, row);
    enqueue(leaf, row);
    ResetPerTupleExprContext(executor_);
    // A trigger may look for the rows that came before its own.
    if (is_watched || waiting_rows_ == kMostWaitingRows || waiting_bytes_ > kMostWaitingBytes)
        flush();
    if (++inserts_in_a_row_ == (last_run_was_long_ ? 1 : IndexWorker::kWorthwhileRun) && can_use_worker())
        in_context(executor_->es_query_cxt, [&] { index_worker_.start(leaf.relation()); });
}

void Writer::work_alone() {
    if (inserts_in_a_row_ > 0)
        last_run_was_long_ = std::exchange(inserts_in_a_row_, 0) >= IndexWorker::kWorthwhileRun;
    index_worker_.stop();
}

void Writer::enqueue(Leaf &leaf, TupleTableSlot *row) {
    if (leaf.waiting_count == leaf.waiting.size())
        in_context(executor_->es_query_cxt, [&] {
            // Pinning the layout for each of many slots is slow, so all but the first share a copy, which needs no pin.
            TupleDesc layout =
                leaf.waiting.empty() ? RelationGetDescr(leaf.relation()) : leaf.waiting.back()->tts_tupleDescriptor;
            if (leaf.waiting.size() == 1)
                layout = CreateTupleDescCopy(layout);
            leaf.waiting.push(ExecInitExtraTupleSlot(executor_, layout, &TTSOpsHeapTuple));
        });
    TupleTableSlot *copy = ExecCopySlot(leaf.waiting[leaf.waiting_count++], row);
    waiting_rows_++;
    waiting_bytes_ += ExecFetchSlotHeapTuple(copy, false, nullptr)->t_len;
}

void Writer::flush() {
    for (Leaf *leaf : table_.leaves()) {
        const Span<TupleTableSlot *> rows = leaf->waiting.part(0, std::exchange(leaf->waiting_count, 0));
        if (rows.empty())
            continue;
        in_context(GetPerTupleMemoryContext(executor_), [&] {
            if (rows.size() == 1)
                table_tuple_insert(leaf->relation(), rows[0], executor_->es_output_cid, 0, nullptr);
            else
                table_multi_insert(leaf->relation(), rows.begin(), rows.size(), executor_->es_output_cid, 0, nullptr);
        });
        if (index_worker_.is_running())
            index_worker_.add(rows);
        else
            make_entries(*leaf, rows);
        for (TupleTableSlot *row : rows)
            ExecClearTuple(row);
        ResetPerTupleExprContext(executor_);
    }
    waiting_rows_ = 0;
    waiting_bytes_ = 0;
}

void Writer::make_entries(const Leaf &leaf, Span<TupleTableSlot *> rows) {
    for (TupleTableSlot *row : rows) {
        CHECK_FOR_INTERRUPTS();
        in_context(executor_->es_query_cxt, [&] {
            List *recheck = compat::index_new_row(leaf.info, row, executor_);
            ExecARInsertTriggers(executor_, leaf.info, row, recheck, inserts_.transition);
            list_free(recheck);
        });
        ResetPerTupleExprContext(executor_);
    }
}

// For UPDATE OF triggers.
void Writer::note_updated_columns(TupleTableSlot *row) {
    TupleDesc layout = row->tts_tupleDescriptor;
    const Leaf &leaf = table_.leaf();
    const TupleConversionMap *map = ExecGetChildToRootMap(leaf.info);
    bms_free(std::exchange(table_.updated_columns(), nullptr));
    for (int i = 0; i < layout->natts; i++) {
        Form_pg_attribute attribute = TupleDescAttr(layout, i);
        if (attribute->attisdropped)
            continue;
        bool was_null;
        const Datum was = slot_getattr(leaf.fetched, map != nullptr ? map->attrMap->attnums[i] : i + 1, &was_null);
        if (was_null != row->tts_isnull[i] ||
            (!was_null && !datum_image_eq(was, row->tts_values[i], attribute->attbyval, attribute->attlen)))
            table_.updated_columns() = bms_add_member(table_.updated_columns(), column_bit(i));
    }
    ever_updated_ = bms_add_members(ever_updated_, table_.updated_columns());
}

// BEFORE triggers lock the row themselves, but would answer a conflict by running a plan that we do not have.
void Writer::lock(const Leaf &leaf, ItemPointer tid, LockTupleMode mode) const {
    TM_FailureData failure;
    check_written(leaf, table_tuple_lock(leaf.relation(), tid, executor_->es_snapshot,
                                         ExecGetTriggerOldSlot(executor_, leaf.info), executor_->es_output_cid, mode,
                                         LockWaitBlock, 0, &failure));
}

void Writer::update(RowHandle handle, TupleTableSlot *row) {
    const Leaf &leaf = begin(updates_, CMD_UPDATE);
    CheckCmdReplicaIdentity(leaf.relation(), CMD_UPDATE);
    ItemPointerData tid = Table::tid_of(handle);
    const TriggerDesc *triggers = leaf.info->ri_TrigDesc;
    rules_->check_nulls(row);
    if (watches_updates(triggers) || watches_updates(table_.root()->ri_TrigDesc))
        in_context(executor_->es_query_cxt, [&] { note_updated_columns(row); });
    row = table_.to_leaf(row);
    if (triggers != nullptr && triggers->trig_update_before_row) {
        flush();
        lock(leaf, &tid, LockTupleNoKeyExclusive);
        rules_->run_triggers(leaf.relation(), row, [&](bool &proceed) {
            proceed = compat::before_update_triggers(executor_, leaf.info, &tid, row);
        });
    }
    check(leaf, row);
    report(handle, row);
    in_context(executor_->es_query_cxt, [&] {
        List *recheck = NIL;
        check_written(leaf, compat::update_row(leaf.info, &tid, row, executor_, &recheck));
        ExecARUpdateTriggers(executor_, leaf.info, nullptr, nullptr, &tid, nullptr, row, recheck, updates_.transition,
                             false);
        list_free(recheck);
    });
    ResetPerTupleExprContext(executor_);
}

void Writer::remove(RowHandle handle) {
    const Leaf &leaf = begin(deletes_, CMD_DELETE);
    CheckCmdReplicaIdentity(leaf.relation(), CMD_DELETE);
    report(handle, nullptr);
    ItemPointerData tid = Table::tid_of(handle);
    const TriggerDesc *triggers = leaf.info->ri_TrigDesc;
    in_context(executor_->es_query_cxt, [&] {
        if (triggers != nullptr && triggers->trig_delete_before_row) {
            flush();
            lock(leaf, &tid, LockTupleExclusive);
            if (!compat::before_delete_triggers(executor_, leaf.info, &tid))
                rules_->refuse_trigger("skipped a row");
        }
        TM_FailureData failure;
        check_written(leaf, table_tuple_delete(leaf.relation(), &tid, executor_->es_output_cid, executor_->es_snapshot,
                                               InvalidSnapshot, true, &failure, false));
        ExecARDeleteTriggers(executor_, leaf.info, &tid, nullptr, deletes_.transition, false);
    });
    ResetPerTupleExprContext(executor_);
}

void Writer::finish() {
    flush();
    work_alone();
    if (watcher_ != nullptr)
        watcher_->finish();
    if (rules_ == nullptr)
        return;
    in_context(executor_->es_query_cxt, [&] {
        table_.updated_columns() = ever_updated_;
        if (deletes_.begun)
            ExecASDeleteTriggers(executor_, table_.root(), deletes_.transition);
        if (updates_.begun)
            ExecASUpdateTriggers(executor_, table_.root(), updates_.transition);
        if (inserts_.begun)
            ExecASInsertTriggers(executor_, table_.root(), inserts_.transition);
        AfterTriggerEndQuery(executor_);
    });
}

int64 remove_versions(const History &history, const char *condition, Oid parameter_type, Datum parameter) {
    constexpr int kRowsAtOnce = 1000;
    StringInfoData query;
    initStringInfo(&query);
    appendStringInfoString(&query, "SELECT r.ctid");
    for (const IdentityColumn &identity : history.identity)
        appendStringInfo(&query, ", r.%s", quote_identifier(history.column_names[identity.column]));
    appendStringInfo(&query, " FROM %s r WHERE %s", history.name, condition);

    SPI_connect();
    const ReadView view = ReadView::latest();
    Portal cursor = SPI_cursor_open_with_args(nullptr, query.data, 1, &parameter_type, &parameter, nullptr, false,
                                              CURSOR_OPT_NO_SCROLL);
    Progress progress(history.table, kNoLoad);
    Table versions(history, history.table, view);
    Writer writer(versions, progress);
    const Span<Cell> key = make_array<Cell>(history.columns.size());
    int64 removed = 0;
    for (bool has_more = true; has_more;) {
        SPI_cursor_fetch(cursor, true, kRowsAtOnce);
        SPITupleTable *fetched = SPI_tuptable;
        has_more = fetched->numvals == kRowsAtOnce;
        for (HeapTuple row : Span(fetched->vals, static_cast<int>(fetched->numvals))) {
            bool is_null;
            const auto value = [&](int position) {
                return SPI_getbinval(row, fetched->tupdesc, position + 1, &is_null);
            };
            for (int i = 0; i < history.identity.size(); i++)
                key[history.identity[i].column] = Cell::of(value(i + 1));
            versions.route(key.begin());
            writer.remove(Table::handle_of(*reinterpret_cast<ItemPointer>(DatumGetPointer(value(0)))));
            removed++;
        }
        SPI_freetuptable(fetched);
    }
    SPI_cursor_close(cursor);
    writer.finish();
    versions.close();
    progress.finish();
    view.close();
    SPI_finish();
    CommandCounterIncrement();
    return removed;
}

} // namespace hevo
