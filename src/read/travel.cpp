#include "read/travel.h"

#include "catalog/cache.h"
#include "catalog/coverage.h"
#include "read/travel_query.h"

extern "C" {
#include "access/parallel.h"
#include "catalog/pg_language.h"
#include "optimizer/paths.h"
#include "optimizer/planner.h"
#include "utils/fmgroids.h"
#include "utils/plancache.h"
}

namespace hevo {
namespace {

constexpr const char *kSetting = "hevo.travel";
char *setting = nullptr; // the instant and the role, as numbers
bool is_being_set = false;
std::optional<Destination> destination;

// Of the calls that pass through fmgr_hook.
int call_depth = 0;
std::optional<int> own_call_depth; // that of the outermost call of one of the extension's functions

bool has_planned_tables = false; // since the cached plans were last dropped

struct {
    planner_hook_type plan;
    set_rel_pathlist_hook_type add_paths;
    ExecutorRun_hook_type run;
    ProcessUtility_hook_type run_utility;
    needs_fmgr_hook_type needs_call;
    fmgr_hook_type call;
} earlier;

void drop_cached_plans() {
    has_planned_tables = false;
    ResetPlanCache();
}

void set_destination(std::optional<Destination> wanted) {
    if (destination || wanted)
        drop_cached_plans();
    destination = wanted;
}

// A plan has no room for an extension's data, so this is kept in an entry that nothing scans, at the end of its range
// table.
struct Stamp {
    Time at;
    List *histories;
};

constexpr const char *kStampName = "hevo.travel_to";

void add_stamp(PlannedStmt &plan, const Stamp &stamp) {
    RangeTblEntry *entry = makeNode(RangeTblEntry);
    entry->rtekind = RTE_VALUES;
    entry->eref = makeAlias(kStampName, NIL);
    entry->values_lists = list_of({list_of({instant_constant(stamp.at)})});
    entry->coltypes = stamp.histories;
    plan.rtable = lappend(plan.rtable, entry);
}

// The planner leaves no other entry with its values.
std::optional<Stamp> stamp_of(const PlannedStmt &plan) {
    const auto *entry = plan.rtable != NIL ? static_cast<RangeTblEntry *>(llast(plan.rtable)) : nullptr;
    if (entry == nullptr || entry->values_lists == NIL || strcmp(entry->eref->aliasname, kStampName) != 0)
        return {};
    return Stamp{DatumGetTimestampTz(item<Const>(item<List>(entry->values_lists, 0), 0)->constvalue), entry->coltypes};
}

// InvalidOid if there is none.
Oid first_users_table(const PlannedStmt &plan) {
    for (const RangeTblEntry *entry : items<RangeTblEntry>(plan.rtable))
        if (entry->rtekind == RTE_RELATION && is_users_table(entry->relid))
            return entry->relid;
    return InvalidOid;
}

PlannedStmt *plan_query(Query *query, const char *source, int options, ParamListInfo parameters) {
    // A worker has the setting, and would go to the past even while this process does its own work in the present.
    if (*setting != '\0' && !is_travelling())
        options &= ~CURSOR_OPT_PARALLEL_OK;
    List *histories = is_travelling() ? send_to_past(query, *destination) : NIL;
    PlannedStmt *plan = (earlier.plan != nullptr ? earlier.plan : standard_planner)(query, source, options, parameters);
    if (histories != NIL)
        add_stamp(*plan, {destination->at, histories});
    if (destination)
        has_planned_tables = has_planned_tables || histories != NIL || OidIsValid(first_users_table(*plan));
    return plan;
}

// The conditions on the versions' periods are made to look free, so that they are tested first: the query's own might
// fail on a version of another time.
void check_scan(PlannerInfo *root, RelOptInfo *table, Index number, RangeTblEntry *entry) {
    if (earlier.add_paths != nullptr)
        earlier.add_paths(root, table, number, entry);
    if (!is_travelling() || entry->rtekind != RTE_RELATION || IS_DUMMY_REL(table))
        return;
    bool is_in_past = false;
    for (RestrictInfo *condition : items<RestrictInfo>(table->baserestrictinfo)) {
        Bitmapset *columns = nullptr;
        pull_varattnos(as_node(condition->clause), number, &columns);
        for (const Meta bound : {kValidFrom, kValidTo})
            if (const AttrNumber column = get_attnum(entry->relid, kMetaNames[bound]);
                column != InvalidAttrNumber && bms_is_member(column - FirstLowInvalidHeapAttributeNumber, columns)) {
                condition->eval_cost = {0, 0};
                is_in_past = true;
            }
    }
    if (!is_in_past && is_users_table(entry->relid))
        ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
                errmsg("this way of reading %s does not work under hevo.travel_to", qualified_name(entry->relid)),
                errhint("Name the table in the query itself."));
}

void check_plan(const PlannedStmt &plan) {
    const std::optional<Stamp> stamp = stamp_of(plan);
    const bool is_of_this_time =
        is_travelling() ? (stamp ? stamp->at == destination->at : !OidIsValid(first_users_table(plan))) : !stamp;
    if (!is_of_this_time)
        ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
                errmsg("cannot go on reading %s after hevo.travel_to has changed the time",
                       qualified_name(first_users_table(plan))),
                errdetail("The cursor or the loop began at another time."),
                errhint("Open it after the call, or keep its rows in an array or a temporary table."));
    if (!stamp)
        return;
    // Such a trigger may be a deferred one, which checks a write that was made in the present.
    if (DatumGetInt32(OidFunctionCall0(F_PG_TRIGGER_DEPTH)) > 0)
        ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
                errmsg("a trigger cannot read %s under hevo.travel_to", qualified_name(first_users_table(plan))),
                errhint("Come back to the present with hevo.travel_to(NULL) first."));
    // A prune does not wait for readers, so it can come between two runs of a plan.
    for (int i = 0; i < list_length(stamp->histories); i++)
        check_not_pruned(open_history(list_nth_oid(stamp->histories, i), AccessShareLock), stamp->at);
}

template <typename... Arguments> void run_plan(QueryDesc *query, Arguments... arguments) {
    if (query->dest->mydest != DestTupleQueue) // a worker's part of a plan that its leader has checked
        check_plan(*query->plannedstmt);
    (earlier.run != nullptr ? earlier.run : standard_ExecutorRun)(query, arguments...);
}

bool is_temporary(const RangeVar *name) {
    const Oid relation = name != nullptr ? RangeVarGetRelid(name, NoLock, true) : InvalidOid;
    return !OidIsValid(relation) || isTempNamespace(get_rel_namespace(relation));
}

bool will_be_temporary(const RangeVar *name) {
    return name->relpersistence == RELPERSISTENCE_TEMP ||
           (name->schemaname != nullptr && strcmp(name->schemaname, "pg_temp") == 0);
}

bool drops_temporary_relations(const DropStmt &drop) {
    const Span<List *> names = items<List>(drop.objects);
    return (drop.removeType == OBJECT_TABLE || drop.removeType == OBJECT_VIEW || drop.removeType == OBJECT_INDEX) &&
           std::all_of(names.begin(), names.end(),
                       [](List *name) { return is_temporary(makeRangeVarFromNameList(name)); });
}

// What a statement plans is checked then.
bool is_harmless(Node *statement) {
    switch (nodeTag(statement)) {
    case T_CreateStmt:
        return will_be_temporary(castNode(CreateStmt, statement)->relation);
    case T_CreateTableAsStmt:
        return will_be_temporary(castNode(CreateTableAsStmt, statement)->into->rel);
    case T_ViewStmt:
        return will_be_temporary(castNode(ViewStmt, statement)->view);
    case T_IndexStmt:
        return is_temporary(castNode(IndexStmt, statement)->relation);
    case T_AlterTableStmt:
        return is_temporary(castNode(AlterTableStmt, statement)->relation);
    case T_CopyStmt:
        return !castNode(CopyStmt, statement)->is_from || is_temporary(castNode(CopyStmt, statement)->relation);
    case T_ReindexStmt:
        return false;
    case T_DropStmt:
        return drops_temporary_relations(*castNode(DropStmt, statement));
    case T_TruncateStmt: {
        const Span<RangeVar *> names = items<RangeVar>(castNode(TruncateStmt, statement)->relations);
        return std::all_of(names.begin(), names.end(), is_temporary);
    }
    default:
        return GetCommandLogLevel(statement) != LOGSTMT_DDL;
    }
}

// Its rows are computed at a commit, and so in the present.
[[noreturn]] void refuse_held_cursor() {
    ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED), errmsg("cannot use a cursor WITH HOLD under hevo.travel_to"),
            errhint("Keep its rows in a temporary table."));
}

void check_utility(Node *statement) {
    if (!is_harmless(statement))
        refuse_write(psprintf("run %s", CreateCommandName(statement)));
    if (IsA(statement, CopyStmt) && castNode(CopyStmt, statement)->relation != nullptr)
        if (const Oid table = RangeVarGetRelid(castNode(CopyStmt, statement)->relation, NoLock, false);
            is_users_table(table))
            ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
                    errmsg("cannot copy table %s under hevo.travel_to", qualified_name(table)),
                    errhint("Use COPY (SELECT * FROM %s) TO.", qualified_name(table)));
    if (IsA(statement, FetchStmt))
        if (Portal cursor = GetPortalByName(castNode(FetchStmt, statement)->portalname);
            cursor != nullptr && (cursor->cursorOptions & CURSOR_OPT_HOLD) != 0)
            refuse_held_cursor();
    if (IsA(statement, DeclareCursorStmt) && (castNode(DeclareCursorStmt, statement)->options & CURSOR_OPT_HOLD) != 0)
        refuse_held_cursor();
}

bool ends_transaction(Node *statement) {
    return IsA(statement, TransactionStmt) && (castNode(TransactionStmt, statement)->kind == TRANS_STMT_COMMIT ||
                                               castNode(TransactionStmt, statement)->kind == TRANS_STMT_PREPARE);
}

template <typename... Arguments>
void run_utility(PlannedStmt *plan, const char *source, bool is_read_only, ProcessUtilityContext context,
                 Arguments... arguments) {
    if (ends_transaction(plan->utilityStmt))
        set_destination({}); // before the deferred triggers fire
    else if (is_travelling() && context != PROCESS_UTILITY_SUBCOMMAND && IsTransactionState())
        check_utility(plan->utilityStmt);
    (earlier.run_utility != nullptr ? earlier.run_utility : standard_ProcessUtility)(plan, source, is_read_only,
                                                                                     context, arguments...);
}

// For a transaction that ends with no COMMIT statement.
void before_commit(XactEvent event, void * /*argument*/) {
    if (event == XACT_EVENT_PRE_COMMIT)
        set_destination({});
}

enum class FunctionKind { Own, NotToInline, Other };

// The extension's immutable functions and the planner's support functions read no table.
FunctionKind kind_of(Oid function) {
    HeapTuple row = SearchSysCache1(PROCOID, ObjectIdGetDatum(function));
    if (!HeapTupleIsValid(row))
        return FunctionKind::Other;
    const FormData_pg_proc &definition = *reinterpret_cast<Form_pg_proc>(GETSTRUCT(row));
    FunctionKind kind = FunctionKind::Other;
    if (definition.pronamespace == get_namespace_oid("hevo", true) ||
        definition.pronamespace == get_namespace_oid("hevo_internal", true)) {
        if (definition.provolatile != PROVOLATILE_IMMUTABLE && definition.prorettype != INTERNALOID)
            kind = FunctionKind::Own;
    } else if (definition.prolang == SQLlanguageId &&
               (definition.proretset || definition.provolatile == PROVOLATILE_VOLATILE)) {
        kind = FunctionKind::NotToInline;
    }
    ReleaseSysCache(row);
    return kind;
}

bool needs_call_hook(Oid function) {
    return (earlier.needs_call != nullptr && earlier.needs_call(function)) ||
           (destination && kind_of(function) != FunctionKind::Other);
}

// A user's function may be called on both sides, as from a view that hevo.as_of reads, so its plans cannot be kept.
void on_call(FmgrHookEventType event, FmgrInfo *function, Datum *argument) {
    if (earlier.call != nullptr)
        earlier.call(event, function, argument);
    const bool was_in_own_call = own_call_depth.has_value();
    if (event == FHET_START) {
        if (destination && !own_call_depth && kind_of(function->fn_oid) == FunctionKind::Own)
            own_call_depth = call_depth;
        call_depth++;
    } else if (--call_depth == own_call_depth) {
        own_call_depth.reset();
    }
    if (was_in_own_call != own_call_depth.has_value() && has_planned_tables)
        drop_cached_plans();
}

void install_hooks() {
    static bool are_installed = false;
    if (std::exchange(are_installed, true))
        return;
    earlier = {planner_hook, set_rel_pathlist_hook, ExecutorRun_hook, ProcessUtility_hook, needs_fmgr_hook, fmgr_hook};
    planner_hook = plan_query;
    set_rel_pathlist_hook = check_scan;
    ExecutorRun_hook = run_plan;
    ProcessUtility_hook = run_utility;
    needs_fmgr_hook = needs_call_hook;
    fmgr_hook = on_call;
}

// Whoever could choose the value could name another role.
bool check_setting(char **value, void ** /*extra*/, GucSource /*source*/) {
    if (**value == '\0' || is_being_set || InitializingParallelWorker)
        return true;
    GUC_check_errhint("Call hevo.travel_to.");
    return false;
}

void assign_setting(const char *value, void * /*extra*/) {
    if (*value == '\0') {
        set_destination({});
        return;
    }
    char *rest;
    const TimestampTz at = strtoll(value, &rest, 10);
    install_hooks();
    set_destination(Destination{at, static_cast<Oid>(strtoul(rest, nullptr, 10))});
}

} // namespace

void define_travel_setting() {
    DefineCustomStringVariable(kSetting, "Shows where hevo.travel_to has gone.", nullptr, &setting, "", PGC_USERSET,
                               GUC_NO_SHOW_ALL | GUC_NO_RESET_ALL | GUC_DISALLOW_IN_FILE, check_setting, assign_setting,
                               nullptr);
}

void travel_to(std::optional<TimestampTz> at) {
    if (!IsTransactionBlock())
        ereport(ERROR, errcode(ERRCODE_NO_ACTIVE_SQL_TRANSACTION),
                errmsg("hevo.travel_to can only be used in transaction blocks"),
                errhint("Run BEGIN first. It lasts until the transaction ends."));
    // The callback that was registered last runs first, and so before tracked changes are recorded.
    UnregisterXactCallback(before_commit, nullptr);
    RegisterXactCallback(before_commit, nullptr);
    const char *value = at ? psprintf("%lld %u", static_cast<long long>(*at), GetUserId()) : "";
    is_being_set = true;
    run_then([&] { set_config_option(kSetting, value, PGC_USERSET, PGC_S_SESSION, GUC_ACTION_LOCAL, true, 0, false); },
             [] { is_being_set = false; });
}

bool is_travelling() {
    return destination && !own_call_depth && !InNoForceRLSOperation();
}

} // namespace hevo
