#include "sources/tracking/live_table.h"

#include "catalog/renames.h"
#include "catalog/values.h"

extern "C" {
#include "utils/ruleutils.h"
}

namespace hevo {
namespace {

// The positions in the live table of the history's key columns. Reading its rows has shown that it has them.
Span<int> key_positions(const History &history, Relation live) {
    const Names names = names_in_history(history, RelationGetRelid(live), RelationGetDescr(live));
    const Span<int> positions = make_array<int>(history.key.size());
    for (int i = 0; i < positions.size(); i++)
        positions[i] = find_name(names, history.column_names[history.key[i]]);
    return positions;
}

// A transition table has no values for a virtual column.
const char *touched_value(Relation live, int position) {
    Node *expression = virtual_expression(RelationGetDescr(live), position);
    if (expression == nullptr)
        return psprintf("touched.%s",
                        quote_identifier(NameStr(TupleDescAttr(RelationGetDescr(live), position)->attname)));
    return psprintf("(%s)",
                    deparse_expression(expression, deparse_context_for("touched", RelationGetRelid(live)), true, true));
}

const char *touched_rows_query(const History &history, const TriggerData &trigger) {
    StringInfoData query;
    initStringInfo(&query);
    appendStringInfo(&query, "SELECT * FROM ONLY %s live WHERE EXISTS (SELECT FROM (",
                     qualified_name(RelationGetRelid(trigger.tg_relation)));
    const char *separator = "";
    for (const char *table : {trigger.tg_trigger->tgoldtable, trigger.tg_trigger->tgnewtable})
        if (table != nullptr)
            appendStringInfo(&query, "%sTABLE %s", std::exchange(separator, " UNION ALL "), quote_identifier(table));
    appendStringInfoString(&query, ") touched WHERE true");

    for (const int position : key_positions(history, trigger.tg_relation)) {
        Form_pg_attribute attribute = TupleDescAttr(RelationGetDescr(trigger.tg_relation), position);
        const char *name = quote_identifier(NameStr(attribute->attname));
        const Oid type = attribute->atttypid;
        const Oid equality = lookup_type_cache(type, TYPECACHE_EQ_OPR)->eq_opr;
        if (!OidIsValid(equality))
            ereport(ERROR, errcode(ERRCODE_UNDEFINED_FUNCTION),
                    errmsg("key column %s of the tracked table has a type with no equality", name),
                    errhint("Give it the type that it has in history %s.", history.name));
        appendStringInfoString(&query, " AND ");
        generate_operator_clause(&query, psprintf("live.%s", name), type, equality,
                                 touched_value(trigger.tg_relation, position), type);
    }
    appendStringInfoChar(&query, ')');
    return query.data;
}

} // namespace

bool is_key_unique(const History &history, Relation live, Uniqueness when) {
    const Span<int> key = key_positions(history, live);
    const auto is_in_key = [&](AttrNumber attribute) { return std::count(key.begin(), key.end(), attribute - 1) > 0; };
    List *indexes = RelationGetIndexList(live);
    bool is_unique = false;
    for (int i = 0; i < list_length(indexes) && !is_unique; i++) {
        Relation index = index_open(list_nth_oid(indexes, i), AccessShareLock);
        Form_pg_index form = index->rd_index;
        is_unique = form->indisunique && (form->indimmediate || when == Uniqueness::AtCommit) && form->indisvalid &&
                    RelationGetIndexPredicate(index) == NIL &&
                    std::all_of(form->indkey.values, form->indkey.values + form->indnkeyatts, is_in_key);
        index_close(index, AccessShareLock);
    }
    return is_unique;
}

// As a foreign key's check does, this reads as the table's owner and past its policies. Only rows leave it.
StoredSource &live_rows_touched(const History &history, TriggerData &trigger) {
    Relation live = trigger.tg_relation;
    Oid caller;
    int restrictions;
    GetUserIdAndSecContext(&caller, &restrictions);
    SetUserIdAndSecContext(live->rd_rel->relowner, restrictions | SECURITY_LOCAL_USERID_CHANGE | SECURITY_NOFORCE_RLS);
    QuerySource query(qualified_name(RelationGetRelid(live)), touched_rows_query(history, trigger), false, &trigger);
    query.set_tracked_table(RelationGetRelid(live));
    auto *rows = make<StoredSource>(query);
    SetUserIdAndSecContext(caller, restrictions);
    return *rows;
}

void LiveDecoder::bind(EventBuilder &builder) {
    builder_ = &builder;
    rows_.bind(builder);
    if (old_rows_ != nullptr)
        old_rows_->open();
}

Event LiveDecoder::event_of(const TupleTableSlot *row, Op op) {
    Draft &draft = rows_.draft_of(row);
    draft.op = op;
    return *builder_->build(draft);
}

void LiveDecoder::decode(TupleTableSlot *row, Vector<Event> &events) {
    Event event = event_of(row, op_);
    if (const TupleTableSlot *old_row = old_rows_ != nullptr ? old_rows_->next() : nullptr) {
        const Event former = event_of(old_row, Op::Delete);
        if (same_identity(builder_->history(), former.cells, event.cells))
            event.op = Op::Update;
        else
            events.push(former);
    }
    events.push(event);
}

void LiveDecoder::close() {
    if (old_rows_ != nullptr)
        old_rows_->close();
}

} // namespace hevo
