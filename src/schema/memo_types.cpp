#include "schema/memo_types.h"

#include "catalog/stored_scopes.h"
#include "catalog/tables.h"

namespace hevo {
namespace {

// The memo table has no domains. Returns nullptr for a column that it does not share with the history.
AlterTableCmd *for_memo_table(const AlterTableCmd *command, Oid history, Oid memos) {
    const AttrNumber attribute = get_attnum(history, command->name);
    if (attribute <= 0 || get_attnum(memos, command->name) <= 0 ||
        (is_reserved(command->name) && strcmp(command->name, kIdName) != 0))
        return nullptr;
    ColumnType type;
    get_atttypetypmodcoll(history, attribute, &type.oid, &type.typmod, &type.collation);
    type.oid = getBaseTypeAndTypmod(type.oid, &type.typmod);

    auto *copy = static_cast<AlterTableCmd *>(copyObjectImpl(command));
    auto *column = castNode(ColumnDef, copy->def);
    column->typeName = makeTypeNameFromOid(type.oid, type.typmod);
    column->collClause = nullptr;
    column->collOid = type.collation;
    return copy;
}

void alter_memo_table(Oid memos, List *commands) {
    auto *statement = makeNode(AlterTableStmt);
    statement->relation = makeRangeVar(get_namespace_name(get_rel_namespace(memos)), get_rel_name(memos), -1);
    statement->cmds = commands;
    statement->objtype = OBJECT_TABLE;
    auto *plan = makeNode(PlannedStmt);
    plan->commandType = CMD_UTILITY;
    plan->utilityStmt = reinterpret_cast<Node *>(statement);
    plan->stmt_location = -1;
    ProcessUtility(plan, "ALTER TABLE", false, PROCESS_UTILITY_QUERY, nullptr, nullptr, None_Receiver, nullptr);
    CommandCounterIncrement();
}

void add_context(void *history) {
    errcontext("converting the events that history %s remembers", static_cast<const char *>(history));
}

} // namespace

void mirror_type_changes(const AlterTableStmt &statement) {
    Vector<const AlterTableCmd *> changes = make_vector<const AlterTableCmd *>();
    for (int i = 0; i < list_length(statement.cmds); i++)
        if (const auto *command = list_nth_node(AlterTableCmd, statement.cmds, i);
            command->subtype == AT_AlterColumnType)
            changes.push(command);
    const Oid history = changes.empty() ? InvalidOid : RangeVarGetRelid(statement.relation, NoLock, true);
    const Oid memos = OidIsValid(history) ? find_memo_table(history) : InvalidOid;
    if (!OidIsValid(memos))
        return;

    List *commands = NIL;
    for (const AlterTableCmd *change : changes)
        if (AlterTableCmd *command = for_memo_table(change, history, memos))
            commands = lappend(commands, command);
    if (commands == NIL)
        return;
    ErrorContextCallback context{error_context_stack, add_context, const_cast<char *>(qualified_name(history))};
    error_context_stack = &context;
    check_catalog_version();
    for (int i = 0; i < list_length(commands); i++)
        retype_scopes(history, memos, *list_nth_node(AlterTableCmd, commands, i));
    alter_memo_table(memos, commands);
    error_context_stack = context.previous;
}

} // namespace hevo
