#include "read/cascades.h"

#include "pg/nodes.h"
#include "pg/sql_text.h"
#include "pg/text.h"

extern "C" {
#include "parser/parsetree.h"
#include "utils/fmgroids.h"
}

namespace hevo {
namespace {

struct Watch {
    const char *refusal;
    int trigger_depth; // at which the statement's own triggers run
};

const Watch *watch = nullptr;
ExecutorEnd_hook_type earlier_hook = nullptr;

int trigger_depth() {
    return DatumGetInt32(OidFunctionCall0(F_PG_TRIGGER_DEPTH));
}

// The action's query reads only the referencing columns, and its last parameters are the referenced key.
[[noreturn]] void refuse_cascade(const QueryDesc &action) {
    const PlannedStmt &plan = *action.plannedstmt;
    RangeTblEntry *table = rt_fetch(castNode(ModifyTable, plan.planTree)->nominalRelation, plan.rtable);
    const Bitmapset *read = compat::rights_of(plan, table).selectedCols;
    Vector<const char *> columns = make_vector<const char *>();
    for (int member = -1; (member = bms_next_member(read, member)) >= 0;)
        columns.push(
            get_attname(table->relid, static_cast<AttrNumber>(member + FirstLowInvalidHeapAttributeNumber), false));
    SqlList key;
    for (int i = std::max(action.params->numParams - columns.size(), 0); i < action.params->numParams; i++)
        key.add("%s", abridged(printed(action.params->params[i].value, getBaseType(action.params->params[i].ptype))));
    ereport(ERROR, errcode(ERRCODE_FOREIGN_KEY_VIOLATION),
            errmsg("%s: a row of %s that refers to (%s) in %s is in the way", watch->refusal,
                   qualified_name(table->relid), key.sql(), quoted_list(columns)),
            errdetail("The row is to stay, but its foreign key would %s it.",
                      action.operation == CMD_DELETE ? "delete" : "change"),
            errhint("Delete it or make it refer to another row first."));
}

// A foreign key's action is told by this: no other query that writes is exempt from FORCE ROW LEVEL SECURITY.
void end_query(QueryDesc *query) {
    if (watch != nullptr && InNoForceRLSOperation() &&
        (query->operation == CMD_DELETE || query->operation == CMD_UPDATE) && query->estate->es_processed > 0 &&
        query->params != nullptr && trigger_depth() == watch->trigger_depth)
        refuse_cascade(*query);
    (earlier_hook != nullptr ? earlier_hook : standard_ExecutorEnd)(query);
}

} // namespace

void without_cascades(const char *refusal, Work work) {
    static bool is_installed = false;
    if (!std::exchange(is_installed, true))
        earlier_hook = std::exchange(ExecutorEnd_hook, end_query);
    const Watch own{refusal, trigger_depth() + 1};
    const Watch *outer = std::exchange(watch, &own);
    run_then(work, [&] { watch = outer; });
}

} // namespace hevo
