#include "derive/retyping.h"

#include "derive/definition.h"
#include "derive/notes.h"
#include "pg/nodes.h"

extern "C" {
#include "catalog/pg_depend.h"
#include "catalog/pg_rewrite.h"
#include "rewrite/rewriteDefine.h"
#include "utils/fmgroids.h"
}

namespace hevo::derive {
namespace {

// The tables whose columns the statement gives another type. None unless the role may do that.
List *retyped_tables(const AlterTableStmt &statement) {
    const Span<AlterTableCmd *> commands = items<AlterTableCmd>(statement.cmds);
    if (std::none_of(commands.begin(), commands.end(),
                     [](const AlterTableCmd *command) { return command->subtype == AT_AlterColumnType; }))
        return NIL;
    const Oid table = RangeVarGetRelid(statement.relation, NoLock, true);
    if (!OidIsValid(table) || !compat::owns_table(table))
        return NIL;
    LockRelationOid(table, AccessExclusiveLock);
    return find_all_inheritors(table, AccessExclusiveLock, nullptr);
}

bool retypes(const AlterTableStmt &statement, const char *column) {
    const Span<AlterTableCmd *> commands = items<AlterTableCmd>(statement.cmds);
    return std::any_of(commands.begin(), commands.end(), [&](const AlterTableCmd *command) {
        return command->subtype == AT_AlterColumnType && column != nullptr && same_name(command->name, column);
    });
}

struct Rule {
    Oid oid;
    Oid table;
    const char *name;
};

// Such a rule is told by its name alone, since a restore of the schema brings the rule but not the history's settings.
std::optional<Rule> derivation_rule(Oid oid) {
    Relation catalog = table_open(RewriteRelationId, AccessShareLock);
    HeapTuple row = get_catalog_object_by_oid(catalog, Anum_pg_rewrite_oid, oid);
    table_close(catalog, AccessShareLock);
    const auto *rule = row != nullptr ? reinterpret_cast<Form_pg_rewrite>(GETSTRUCT(row)) : nullptr;
    for (const char *name : {kQueryRule, kInputsRule})
        if (rule != nullptr && rule->ev_enabled == RULE_DISABLED && same_name(NameStr(rule->rulename), name))
            return Rule{oid, rule->ev_class, name};
    return std::nullopt;
}

// Visits the rows of pg_depend by which the rules of derived histories depend on the tables.
void each_dependency(const List *tables, Callback<Relation, HeapTuple, const Rule &> visit) {
    for (int i = 0; i < list_length(tables); i++) {
        const Oid table = list_nth_oid(tables, i);
        Relation catalog = table_open(DependRelationId, RowExclusiveLock);
        std::array<ScanKeyData, 2> keys{};
        ScanKeyInit(keys.data(), Anum_pg_depend_refclassid, BTEqualStrategyNumber, F_OIDEQ, RelationRelationId);
        ScanKeyInit(&keys[1], Anum_pg_depend_refobjid, BTEqualStrategyNumber, F_OIDEQ, table);
        SysScanDesc scan = systable_beginscan(catalog, DependReferenceIndexId, true, nullptr, 2, keys.data());
        while (HeapTuple row = systable_getnext(scan)) {
            const auto *dependency = reinterpret_cast<Form_pg_depend>(GETSTRUCT(row));
            const std::optional<Rule> rule =
                dependency->classid == RewriteRelationId ? derivation_rule(dependency->objid) : std::nullopt;
            if (rule && rule->table != table)
                visit(catalog, row, *rule);
        }
        systable_endscan(scan);
        table_close(catalog, RowExclusiveLock);
    }
}

void add_rule_to_error(void *history) {
    errposition(0); // it would point into the rule's text, which the user has not seen
    errcontext("applying the new type to the query of derived history %s", static_cast<const char *>(history));
}

} // namespace

// The dependency on the column becomes one on its table, by which the next function finds the rule.
void release_retyped_columns(const AlterTableStmt &statement) {
    each_dependency(retyped_tables(statement), [&](Relation catalog, HeapTuple row, const Rule & /*rule*/) {
        HeapTuple copy = heap_copytuple(row);
        auto *dependency = reinterpret_cast<Form_pg_depend>(GETSTRUCT(copy));
        if (dependency->refobjsubid <= 0 ||
            !retypes(statement,
                     get_attname(dependency->refobjid, static_cast<AttrNumber>(dependency->refobjsubid), true)))
            return;
        dependency->refobjsubid = 0;
        CatalogTupleUpdate(catalog, &copy->t_self, copy);
    });
    CommandCounterIncrement();
}

void rebind_retyped_columns(const AlterTableStmt &statement) {
    Vector<Rule> released = make_vector<Rule>();
    each_dependency(retyped_tables(statement), [&](Relation /*catalog*/, HeapTuple row, const Rule &rule) {
        if (reinterpret_cast<Form_pg_depend>(GETSTRUCT(row))->refobjsubid == 0 &&
            std::none_of(released.begin(), released.end(), [&](const Rule &other) { return other.oid == rule.oid; }))
            released.push(rule);
    });
    for (const Rule &rule : released) {
        ErrorContextCallback context{error_context_stack, add_rule_to_error, pstrdup(qualified_name(rule.table))};
        error_context_stack = &context;
        parse_rule_again(rule.table, rule.name);
        make_stale(rule.table);
        error_context_stack = context.previous;
    }
}

} // namespace hevo::derive
