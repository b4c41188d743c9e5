#include "derive/retyping.h"

#include "derive/definition.h"
#include "derive/notes.h"
#include "pg/nodes.h"

extern "C" {
#include "catalog/pg_depend.h"
#include "catalog/pg_rewrite.h"
#include "rewrite/rewriteSupport.h"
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

// Visits the rows of pg_depend by which the rules of derived histories depend on the tables.
void each_dependency(const List *tables, Callback<Relation, HeapTuple, const Rule &> visit) {
    Vector<Rule> rules = make_vector<Rule>();
    for (const Oid derived : tables != NIL ? all_derived_histories() : Span<Oid>())
        for (const char *name : {kQueryRule, kInputsRule})
            rules.push({get_rewrite_oid(derived, name, true), derived, name});
    Relation catalog = table_open(DependRelationId, RowExclusiveLock);
    for (const Rule &rule : rules) {
        std::array<ScanKeyData, 2> keys{};
        ScanKeyInit(keys.data(), Anum_pg_depend_classid, BTEqualStrategyNumber, F_OIDEQ, RewriteRelationId);
        ScanKeyInit(&keys[1], Anum_pg_depend_objid, BTEqualStrategyNumber, F_OIDEQ, rule.oid);
        SysScanDesc scan = systable_beginscan(catalog, DependDependerIndexId, true, nullptr, 2, keys.data());
        while (HeapTuple row = systable_getnext(scan)) {
            const auto *dependency = reinterpret_cast<Form_pg_depend>(GETSTRUCT(row));
            if (dependency->refclassid == RelationRelationId && dependency->refobjid != rule.table &&
                list_member_oid(tables, dependency->refobjid))
                visit(catalog, row, rule);
        }
        systable_endscan(scan);
    }
    table_close(catalog, RowExclusiveLock);
}

void add_rule_to_error(void *history) {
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
            (released.empty() || released.back().oid != rule.oid))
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
