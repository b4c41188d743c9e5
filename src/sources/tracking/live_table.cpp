#include "sources/tracking/live_table.h"

#include "catalog/renames.h"
#include "pg/owner.h"

namespace hevo {

Span<const int> find_key(const History &history, Oid live, TupleDesc layout) {
    const Names names = names_in_history(history, live, layout);
    const Span<int> positions = make_array<int>(history.key.size());
    for (int i = 0; i < positions.size(); i++)
        positions[i] = find_name(names, history.column_names[history.key[i]]);
    return positions;
}

Span<const int> key_positions(const History &history, Oid live, TupleDesc layout) {
    const Span<const int> positions = find_key(history, live, layout);
    for (int i = 0; i < positions.size(); i++)
        if (positions[i] < 0)
            ereport(ERROR, errcode(ERRCODE_UNDEFINED_COLUMN),
                    errmsg("%s lacks the key column \"%s\" of history %s", qualified_name(live),
                           history.column_names[history.key[i]], history.name),
                    errhint("Give the column one name in both tables."));
    return positions;
}

namespace {

bool has_unique_index(const History &history, Relation live, bool counts_new_ones) {
    const Span<const int> key = key_positions(history, RelationGetRelid(live), RelationGetDescr(live));
    const auto is_in_key = [&](AttrNumber attribute) { return std::count(key.begin(), key.end(), attribute - 1) > 0; };
    List *indexes = RelationGetIndexList(live);
    bool is_unique = false;
    for (int i = 0; i < list_length(indexes) && !is_unique; i++) {
        HeapTuple row = SearchSysCache1(INDEXRELID, ObjectIdGetDatum(list_nth_oid(indexes, i)));
        if (!HeapTupleIsValid(row))
            continue;
        const auto *index = reinterpret_cast<Form_pg_index>(GETSTRUCT(row));
        is_unique = index->indisunique && index->indimmediate && index->indisvalid &&
                    (counts_new_ones || !TransactionIdIsCurrentTransactionId(HeapTupleHeaderGetXmin(row->t_data))) &&
                    heap_attisnull(row, Anum_pg_index_indpred, nullptr) &&
                    std::all_of(index->indkey.values, index->indkey.values + index->indnkeyatts, is_in_key);
        ReleaseSysCache(row);
    }
    return is_unique;
}

} // namespace

bool is_key_unique(const History &history, Relation live) {
    return has_unique_index(history, live, true);
}

bool has_key_been_unique(const History &history, Relation live) {
    return has_unique_index(history, live, false);
}

ChangedRows::ChangedRows(Relation live, PendingChanges &changes, const Due &due)
    : Source(qualified_name(RelationGetRelid(live)), RelationGetDescr(live)), live_(live), changes_(changes),
      due_(due) {
    set_tracked_table(RelationGetRelid(live));
}

void ChangedRows::copy_rows_to(Tuplestorestate *rows, bool only_departures) {
    copies_ = rows;
    copies_only_departures_ = only_departures;
}

ChangedRows::OpenLeaf ChangedRows::open(const PendingChange::Leaf &leaf) const {
    Relation table = try_table_open(leaf.table, AccessShareLock);
    if (table != nullptr && !(PendingChange::Leaf::of(table) == leaf))
        table_close(std::exchange(table, nullptr), NoLock);
    if (table == nullptr)
        return {leaf, nullptr, 0, nullptr, nullptr};
    return {leaf, table, RelationGetNumberOfBlocks(table), table_slot_create(table, nullptr),
            table != live_ ? convert_tuples_by_name(RelationGetDescr(table), layout()) : nullptr};
}

void ChangedRows::turn_to(const PendingChange::Leaf &leaf) {
    if (present_ != nullptr && present_->table != nullptr)
        ExecClearTuple(present_->row); // which has a page pinned
    present_ = std::find_if(leaves_.begin(), leaves_.end(), [&](const OpenLeaf &one) { return one.leaf == leaf; });
    if (present_ == leaves_.end())
        present_ = &leaves_.push(in_context(context_, [&] { return open(leaf); }));
}

// nullptr if the transaction has since updated or deleted the row.
TupleTableSlot *ChangedRows::row_at(const PendingChange &change) {
    if (present_ == nullptr || !(present_->leaf == change.leaf))
        turn_to(change.leaf);
    ItemPointerData place = change.place;
    // A TRUNCATE whose trigger is disabled may have emptied the file in place.
    if (ItemPointerGetBlockNumber(&place) >= present_->blocks) {
        is_incomplete_ = true;
        return nullptr;
    }
    TupleTableSlot *row = present_->row;
    if (!table_tuple_fetch_row_version(present_->table, &place, SnapshotSelf, row))
        return nullptr;
    slot_getallattrs(row);
    if (present_->to_root != nullptr)
        row = execute_attr_map_slot(present_->to_root->attrMap, row, root_row_);
    return virtual_columns_.complete(row);
}

TupleTableSlot *ChangedRows::key_row(const PendingChange &change) {
    ExecStoreAllNullTuple(root_row_);
    for (int i = 0; i < key_.size(); i++) {
        if (i >= change.key.size() || change.key[i].type != TupleDescAttr(layout(), key_[i])->atttypid) {
            is_incomplete_ = true;
            return nullptr;
        }
        root_row_->tts_values[key_[i]] = change.key[i].value;
        root_row_->tts_isnull[key_[i]] = false;
    }
    return root_row_;
}

void ChangedRows::scan(RowVisitor visit) {
    root_row_ = MakeSingleTupleTableSlot(layout(), &TTSOpsVirtual);
    virtual_columns_ = VirtualColumns(RelationGetRelid(live_), layout());
    const char *last_actor = changes_.read(due_, [&](const PendingChange &change) {
        write_ = {change.kind == PendingChange::Kind::Departure, change.actor};
        TupleTableSlot *row = write_.is_departure ? key_row(change) : row_at(change);
        if (row == nullptr)
            return;
        if (copies_ != nullptr && (write_.is_departure || !copies_only_departures_))
            tuplestore_puttupleslot(copies_, row);
        visit(row);
    });
    write_ = {false, last_actor};

    virtual_columns_.close();
    ExecDropSingleTupleTableSlot(root_row_);
    for (const OpenLeaf &leaf : leaves_)
        if (leaf.table != nullptr) {
            ExecDropSingleTupleTableSlot(leaf.row);
            table_close(leaf.table, NoLock);
        }
}

namespace {

const char *query_for_keys(const History &history, Relation live, const char *wanted) {
    StringInfoData query;
    initStringInfo(&query);
    appendStringInfo(&query, "SELECT * FROM %s live WHERE EXISTS (SELECT FROM %s WHERE true",
                     qualified_name(RelationGetRelid(live)), wanted);
    for (const int position : key_positions(history, RelationGetRelid(live), RelationGetDescr(live))) {
        Form_pg_attribute attribute = TupleDescAttr(RelationGetDescr(live), position);
        const char *name = quote_identifier(NameStr(attribute->attname));
        const Oid type = attribute->atttypid;
        const Oid equality = lookup_type_cache(type, TYPECACHE_EQ_OPR)->eq_opr;
        if (!OidIsValid(equality))
            ereport(ERROR, errcode(ERRCODE_UNDEFINED_FUNCTION),
                    errmsg("key column %s of the tracked table has a type with no equality", name),
                    errhint("Give it the type that it has in history %s.", history.name));
        appendStringInfoString(&query, " AND ");
        generate_operator_clause(&query, psprintf("live.%s", name), type, equality, psprintf("%s.%s", wanted, name),
                                 type);
    }
    appendStringInfoChar(&query, ')');
    return query.data;
}

} // namespace

// As a foreign key's check does, this reads as the table's owner and past its policies. Only rows leave it.
StoredSource &rows_with_keys_of(const History &history, Relation live, Tuplestorestate *wanted) {
    auto *keys = make<EphemeralNamedRelationData>();
    keys->md = {pstrdup("wanted"), InvalidOid, CreateTupleDescCopy(RelationGetDescr(live)), ENR_NAMED_TUPLESTORE,
                static_cast<double>(tuplestore_tuple_count(wanted))};
    keys->reldata = wanted;

    StoredSource *rows = nullptr;
    run_as_owner(RelationGetRelid(live), [&] {
        Oid owner;
        int restrictions;
        GetUserIdAndSecContext(&owner, &restrictions);
        SetUserIdAndSecContext(owner, restrictions | SECURITY_LOCAL_USERID_CHANGE | SECURITY_NOFORCE_RLS);
        QuerySource query(qualified_name(RelationGetRelid(live)), query_for_keys(history, live, keys->md.name), false,
                          keys);
        query.set_tracked_table(RelationGetRelid(live));
        rows = make<StoredSource>(query);
        SetUserIdAndSecContext(owner, restrictions);
    });
    return *rows;
}

Datum transaction_text() {
    return text_datum(psprintf(UINT64_FORMAT, U64FromFullTransactionId(GetTopFullTransactionId())));
}

void LiveDecoder::bind(EventBuilder &builder) {
    builder_ = &builder;
    rows_.bind(builder);
    if (builder.history().audit)
        transaction_ = transaction_text();
}

void LiveDecoder::decode(TupleTableSlot *row, Vector<Event> &events) {
    Draft &draft = rows_.draft_of(row);
    draft.op = write_.is_departure ? Op::Delete : Op::Update;
    if (const std::optional<AuditColumns> &audit = builder_->history().audit) {
        const bool is_ours = write_.actor != nullptr;
        draft.columns[audit->actor] = is_ours ? Given::text(write_.actor) : Given::null();
        draft.columns[audit->transaction] = is_ours ? Given::of(transaction_, TEXTOID) : Given::null();
    }
    events.push(*builder_->build(draft));
}

} // namespace hevo
