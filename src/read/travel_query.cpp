#include "read/travel_query.h"

#include "catalog/cache.h"
#include "catalog/coverage.h"
#include "catalog/trackings.h"
#include "pg/visibility.h"
#include "read/column_uses.h"
#include "read/past_table.h"
#include "read/predicates.h"

extern "C" {
#include "catalog/dependency.h"
#include "rewrite/rewriteManip.h"
#include "utils/fmgroids.h"
}

namespace hevo {
namespace {

using Kind = PastColumn::Kind;

constexpr int kVersionsEntry = 1; // in the subquery's range table

// What stands in for one table at one instant.
struct StandIn {
    PastTable table;
    Oid history;
    Coverage coverage;
    List *outputs;  // a TargetEntry for each attribute of the table
    Node *in_force; // the condition on the versions
};

Node *version_column(Oid versions, AttrNumber attribute) {
    Oid type;
    int32 modifier;
    Oid collation;
    get_atttypetypmodcoll(versions, attribute, &type, &modifier, &collation);
    return as_node(makeVar(kVersionsEntry, attribute, type, modifier, collation, 0));
}

// An old value is shown as it was, even if today's length limit or domain would not take it.
Node *as_type_of(const FormData_pg_attribute &wanted, Node *value) {
    if (const Oid base = getBaseType(wanted.atttypid); getBaseType(exprType(value)) != base) {
        Node *cast = coerce_to_target_type(nullptr, value, exprType(value), base, -1, COERCION_PLPGSQL,
                                           COERCE_IMPLICIT_CAST, -1);
        assign_expr_collations(nullptr, cast);
        value = cast;
    }
    return applyRelabelType(value, wanted.atttypid, wanted.atttypmod, wanted.attcollation, COERCE_IMPLICIT_CAST, -1,
                            false);
}

List *outputs_for(const PastTable &table, const Coverage &coverage, TupleDesc layout, Time at) {
    List *outputs = NIL;
    for (int i = 0; i < layout->natts; i++) {
        const FormData_pg_attribute &attribute = *TupleDescAttr(layout, i);
        const PastColumn &past = table.columns[i];
        Node *value;
        if (attribute.attisdropped)
            value = as_node(makeNullConst(INT4OID, -1, InvalidOid));
        else if (past.attribute == InvalidAttrNumber ||
                 (past.column != nullptr && coverage.came_after(*past.column, at)))
            value = as_node(makeNullConst(attribute.atttypid, attribute.atttypmod, attribute.attcollation));
        else
            value = as_type_of(attribute, version_column(table.versions, past.attribute));
        outputs = lappend(outputs, makeTargetEntry(as_expr(value), static_cast<AttrNumber>(i + 1),
                                                   pstrdup(NameStr(attribute.attname)), false));
    }
    return outputs;
}

// Restates an expression of the table's columns, which it knows as `entry_number`, in those of the versions.
Node *in_terms_of_versions(Node *expression, int entry_number, List *outputs) {
    const auto substitute = [](Var *column, replace_rte_variables_context *context) {
        const List *values = static_cast<List *>(context->callback_arg);
        Node *value;
        if (column->varattno == 0) {
            RowExpr *row = makeNode(RowExpr);
            for (const TargetEntry *output : items<TargetEntry>(values))
                row->args = lappend(row->args, copy_of(output->expr));
            row->row_typeid = column->vartype;
            row->row_format = COERCE_IMPLICIT_CAST;
            row->location = -1;
            value = as_node(row);
        } else {
            value = as_node(copy_of(item<TargetEntry>(values, column->varattno - 1)->expr));
        }
        IncrementVarSublevelsUp(value, static_cast<int>(column->varlevelsup), 0);
        return value;
    };
    return replace_rte_variables(expression, entry_number, 0, substitute, outputs, nullptr);
}

Node *in_force_at(const PastTable &table, Relation relation, List *outputs, Time at) {
    const auto field = [&](Meta column) {
        return version_column(table.versions, get_attnum(table.versions, kMetaNames[column]));
    };
    Node *in_force =
        valid_at({field(kValidFrom), field(kValidTo), field(kMarkedDeleted), field(kIsActive)}, instant_constant(at));
    if (table.is_history() || table.tracked == table.relation)
        return in_force;
    Node *bounds = in_terms_of_versions(as_node(RelationGetPartitionQual(relation)), 1, outputs);
    return as_node(make_andclause(lcons(in_force, reinterpret_cast<List *>(bounds))));
}

// The executor checks the grants. This comes first, so that no message tells a stranger what a history covers.
bool may_read(Oid history, Oid role) {
    const Datum may_use_schema =
        DirectFunctionCall3(has_schema_privilege_id_id, ObjectIdGetDatum(role),
                            ObjectIdGetDatum(get_rel_namespace(history)), CStringGetTextDatum("USAGE"));
    return DatumGetBool(may_use_schema) &&
           (pg_class_aclcheck(history, role, ACL_SELECT) == ACLCHECK_OK ||
            pg_attribute_aclcheck_all(history, role, ACL_SELECT, ACLMASK_ANY) == ACLCHECK_OK);
}

[[noreturn]] void refuse_without_history(Oid relation) {
    const bool can_be_tracked =
        get_rel_relkind(relation) == RELKIND_RELATION || get_rel_relkind(relation) == RELKIND_PARTITIONED_TABLE;
    ereport(
        ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
        errmsg("cannot read %s under hevo.travel_to, as it has no history", qualified_name(relation)),
        can_be_tracked
            ? errhint("Give it one with hevo.track, or come back to the present with hevo.travel_to(NULL).")
            : errhint("Read the tables that it comes from, or come back to the present with hevo.travel_to(NULL)."));
}

[[noreturn]] void refuse_system_column(Oid relation, AttrNumber attribute) {
    ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
            errmsg("system column \"%s\" of %s has no past", get_attname(relation, attribute, false),
                   qualified_name(relation)),
            errhint("Name the table's own columns only."));
}

StandIn *make_stand_in(Oid relation, const Destination &destination) {
    const std::optional<PastTable> table = past_of(relation, [&](Oid history, bool &is_suitable) {
        is_suitable = may_read(history, destination.role) && Coverage(history).covers(destination.at);
    });
    if (!table)
        refuse_without_history(relation);
    if (!may_read(table->versions, destination.role))
        ereport(
            ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
            errmsg("permission denied for history %s", qualified_name(table->versions)),
            errdetail("The role that called hevo.travel_to must be allowed to read each history that a query reads."),
            errhint("Its owner can grant SELECT on it, and USAGE on its schema, to %s.",
                    quote_identifier(GetUserNameFromId(destination.role, false))));
    // Under READ COMMITTED the statement takes its snapshot after this lock.
    if (IsolationUsesXactSnapshot() && ActiveSnapshotSet())
        check_rows_are_visible(lappend_oid(NIL, table->versions));

    Coverage coverage(table->history->table);
    if (!table->is_history())
        coverage.end_at_present();
    coverage.check(relation, destination.at);
    Relation opened = relation_open(relation, NoLock);
    List *outputs = outputs_for(*table, coverage, RelationGetDescr(opened), destination.at);
    Node *in_force = in_force_at(*table, opened, outputs, destination.at);
    relation_close(opened, NoLock);
    return make<StandIn>(StandIn{*table, table->history->table, coverage, outputs, in_force});
}

// Finding a table's history costs more than planning a lookup in it, so a transaction keeps what it has found.
class StandIns {
public:
    // No earlier result may be in use.
    void forget_if_stale(const Destination &destination) {
        const auto now =
            std::tuple(destination.at, destination.role, GetCurrentTransactionStartTimestamp(), catalog_changes());
        if (context_ == nullptr)
            context_ = new_context("hevo travel", TopMemoryContext);
        if (std::exchange(made_for_, now) != now) {
            MemoryContextReset(context_);
            known_ = NIL;
        }
    }

    // nullptr unless it is a user's table.
    const StandIn *of(Oid relation, const Destination &destination) {
        for (const StandIn *known : items<StandIn>(known_))
            if (known->table.relation == relation) {
                // A rollback to a savepoint may have given up the lock.
                LockRelationOid(known->history, AccessShareLock);
                if (std::get<uint64>(made_for_) == catalog_changes())
                    return known;
            }
        if (!is_users_table(relation))
            return nullptr;
        return in_context(context_, [&] {
            StandIn *made = make_stand_in(relation, destination);
            known_ = lappend(known_, made);
            return made;
        });
    }

private:
    MemoryContext context_ = nullptr;
    std::tuple<Time, Oid, Time, uint64> made_for_{};
    List *known_ = NIL;
};

StandIns stand_ins;

void check_writes_nothing(const FuncExpr &call) {
    constexpr std::array<Oid, 3> kOfSequences{F_NEXTVAL, F_SETVAL_REGCLASS_INT8, F_SETVAL_REGCLASS_INT8_BOOL};
    constexpr std::array<Oid, 10> kOfLargeObjects{F_LO_CREAT,  F_LO_CREATE,   F_LO_FROM_BYTEA, F_LO_IMPORT_TEXT,
                                                  F_LO_PUT,    F_LO_TRUNCATE, F_LO_TRUNCATE64, F_LO_IMPORT_TEXT_OID,
                                                  F_LO_UNLINK, F_LOWRITE};
    bool writes = std::count(kOfLargeObjects.begin(), kOfLargeObjects.end(), call.funcid) > 0;
    if (std::count(kOfSequences.begin(), kOfSequences.end(), call.funcid) > 0) {
        Node *sequence = item(call.args, 0);
        writes = !IsA(sequence, Const) ||
                 !isTempNamespace(get_rel_namespace(DatumGetObjectId(castNode(Const, sequence)->constvalue)));
    }
    if (writes)
        refuse_write(psprintf("call %s()", get_func_name(call.funcid)));
}

class Rewriter {
public:
    Rewriter(Query *query, const Destination &destination) : destination_(destination) {
        each_column_use(query, [&](const ColumnUse &use) { uses_.push(use); });
        walk(as_node(query), this);
    }

    List *histories() const { return histories_; }

private:
    static bool walk(Node *node, void *context);
    void replace_tables(Query *query);
    void check_columns(const RangeTblEntry *entry, const StandIn &stand_in) const;
    Query *subquery_for(Query *query, int entry_number, const StandIn &stand_in) const;

    const Destination &destination_;
    Vector<ColumnUse> uses_ = make_vector<ColumnUse>();
    List *histories_ = NIL;
};

// From the inside out, so that it never meets a subquery of its own making.
bool Rewriter::walk(Node *node, void *context) {
    if (node == nullptr)
        return false;
    if (IsA(node, FuncExpr))
        check_writes_nothing(*castNode(FuncExpr, node));
    if (!IsA(node, Query))
        return compat::walk_expression(node, walk, context);
    compat::walk_query(castNode(Query, node), walk, context, QTW_IGNORE_JOINALIASES);
    static_cast<Rewriter *>(context)->replace_tables(castNode(Query, node));
    return false;
}

void Rewriter::replace_tables(Query *query) {
    for (int number = 1; number <= list_length(query->rtable); number++) {
        RangeTblEntry *entry = item<RangeTblEntry>(query->rtable, number - 1);
        if (entry->rtekind != RTE_RELATION || isTempNamespace(get_rel_namespace(entry->relid)))
            continue;
        if (entry->rellockmode != AccessShareLock && entry->relkind != RELKIND_VIEW)
            refuse_write(psprintf("%s %s", entry->rellockmode == RowShareLock ? "lock rows of" : "write to",
                                  qualified_name(entry->relid)));
        const StandIn *stand_in = stand_ins.of(entry->relid, destination_);
        if (stand_in == nullptr)
            continue;

        RangeTblEntry *replacement = makeNode(RangeTblEntry);
        replacement->rtekind = RTE_SUBQUERY;
        replacement->subquery = subquery_for(query, number, *stand_in);
        replacement->inFromCl = entry->inFromCl;
        replacement->eref = makeAlias(entry->eref->aliasname, NIL);
        for (const TargetEntry *output : items<TargetEntry>(replacement->subquery->targetList))
            replacement->eref->colnames = lappend(replacement->eref->colnames, makeString(output->resname));
        lfirst(list_nth_cell(query->rtable, number - 1)) = replacement;
        histories_ = list_append_unique_oid(histories_, stand_in->history);
    }
}

void Rewriter::check_columns(const RangeTblEntry *entry, const StandIn &stand_in) const {
    const PastTable &table = stand_in.table;
    const auto check = [&](AttrNumber attribute, bool is_only_passed_on) {
        const PastColumn &past = table.columns[attribute - 1];
        if (!is_only_passed_on || past.kind != Kind::Metadata)
            check_has_past(table, attribute);
        if (past.column != nullptr)
            stand_in.coverage.check_column(table.relation, attribute, *past.column, destination_.at);
    };
    for (const ColumnUse &use : uses_) {
        if (use.table != entry)
            continue;
        if (use.attribute < 0)
            refuse_system_column(table.relation, use.attribute);
        if (use.attribute > 0)
            check(use.attribute, use.is_only_passed_on);
        for (int i = 1; use.attribute == 0 && i <= table.columns.size(); i++)
            check(static_cast<AttrNumber>(i), false);
    }
}

// The columns of the versions on which the history's grants are checked. As on a table, those are all that the query
// names, since it may compute an output that nothing reads. Both sets are in the form that grants use.
Bitmapset *columns_to_grant(const StandIn &stand_in, const Bitmapset *named) {
    const auto is_named = [&](AttrNumber attribute) {
        return bms_is_member(attribute - FirstLowInvalidHeapAttributeNumber, named);
    };
    Bitmapset *columns = nullptr;
    for (const TargetEntry *output : items<TargetEntry>(stand_in.outputs))
        if (is_named(output->resno) || is_named(InvalidAttrNumber))
            pull_varattnos(as_node(output->expr), kVersionsEntry, &columns);
    pull_varattnos(stand_in.in_force, kVersionsEntry, &columns);
    return columns;
}

Query *Rewriter::subquery_for(Query *query, int entry_number, const StandIn &stand_in) const {
    const PastTable &table = stand_in.table;
    RangeTblEntry *entry = item<RangeTblEntry>(query->rtable, entry_number - 1);
    const compat::Rights &rights = compat::rights_of(*query, entry);
    if (const int first = bms_next_member(rights.selectedCols, -1);
        first >= 0 && first + FirstLowInvalidHeapAttributeNumber < 0)
        refuse_system_column(table.relation, static_cast<AttrNumber>(first + FirstLowInvalidHeapAttributeNumber));
    if (entry->tablesample != nullptr)
        ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
                errmsg("cannot sample %s under hevo.travel_to", qualified_name(table.relation)),
                errhint("Pick rows with a condition such as random() < 0.01."));
    check_columns(entry, stand_in);

    RangeTblEntry *versions = makeNode(RangeTblEntry);
    versions->rtekind = RTE_RELATION;
    versions->relid = table.versions;
    versions->relkind = get_rel_relkind(table.versions);
    versions->rellockmode = AccessShareLock;
    versions->inh = entry->inh || !table.is_history();
    versions->inFromCl = true;
    versions->eref = makeAlias(entry->eref->aliasname, NIL);
    versions->securityQuals =
        reinterpret_cast<List *>(in_terms_of_versions(as_node(entry->securityQuals), entry_number, stand_in.outputs));

    Query *subquery = makeNode(Query);
    subquery->commandType = CMD_SELECT;
    subquery->hasSubLinks = checkExprHasSubLink(as_node(versions->securityQuals));
    subquery->targetList = copy_of(stand_in.outputs);
    compat::add_table(*subquery, versions, ACL_SELECT, destination_.role,
                      columns_to_grant(stand_in, rights.selectedCols));
    compat::add_table(*subquery, entry, rights.requiredPerms, rights.checkAsUser, rights.selectedCols);

    RangeTblRef *scan = makeNode(RangeTblRef);
    scan->rtindex = kVersionsEntry;
    const bool has_no_rows = entry->relkind == RELKIND_PARTITIONED_TABLE && !entry->inh; // ONLY
    subquery->jointree =
        makeFromExpr(list_of({scan}), has_no_rows ? as_node(makeBoolConst(false, false)) : copy_of(stand_in.in_force));
    entry->securityQuals = NIL;
    entry->inh = false;
    return subquery;
}

} // namespace

List *send_to_past(Query *query, const Destination &destination) {
    stand_ins.forget_if_stale(destination);
    return Rewriter(query, destination).histories();
}

bool is_users_table(Oid relation) {
    const char kind = get_rel_relkind(relation);
    const Oid schema = get_rel_namespace(relation);
    if (relation < FirstNormalObjectId || kind == RELKIND_VIEW || isTempNamespace(schema) ||
        schema == get_namespace_oid("hevo_internal", true))
        return false;
    return !OidIsValid(getExtensionOfObject(RelationRelationId, relation)) || find_history_id(relation) ||
           !trackings_of_table(relation).empty();
}

Node *instant_constant(TimestampTz at) {
    return as_node(
        makeConst(TIMESTAMPTZOID, -1, InvalidOid, sizeof(at), TimestampTzGetDatum(at), false, FLOAT8PASSBYVAL));
}

void refuse_write(const char *what) {
    ereport(ERROR, errcode(ERRCODE_READ_ONLY_SQL_TRANSACTION), errmsg("cannot %s under hevo.travel_to", what),
            errhint("Only temporary tables can be written. Come back to the present with hevo.travel_to(NULL)."));
}

} // namespace hevo
