#include "sources/loading/attachment.h"

#include "catalog/tables.h"
#include "pg/nodes.h"
#include "pg/text.h"

extern "C" {
#include "catalog/dependency.h"
#include "catalog/partition.h"
#include "catalog/pg_trigger.h"
}

namespace hevo {
namespace {

// The transition table, whose name tells the triggers of releases before 0.3.0 from later ones.
constexpr const char *kStagedRows = "hevo_staged";
constexpr const char *kFormerStagedRows = "hevo_new";

Oid loading_function() {
    return private_function("load_inserted");
}

// Copies, which outlast changes to the table.
Span<Trigger> attachment_triggers(Oid table) {
    const Oid function = loading_function();
    Relation relation = table_open(table, AccessShareLock);
    const TriggerDesc *all = CopyTriggerDesc(relation->trigdesc);
    table_close(relation, AccessShareLock);
    Vector<Trigger> found = make_vector<Trigger>();
    for (int i = 0; all != nullptr && i < all->numtriggers; i++)
        if (const Trigger &trigger = all->triggers[i];
            trigger.tgfoid == function && trigger.tgnargs == kAttachmentArguments && trigger.tgnewtable != nullptr &&
            !TRIGGER_FOR_ROW(trigger.tgtype))
            found.push(trigger);
    return found;
}

bool feed_one_history(const Trigger &left, const Trigger &right) {
    return left.tgfoid == right.tgfoid && left.tgnargs == right.tgnargs &&
           same_name(left.tgargs[kHistoryId], right.tgargs[kHistoryId]);
}

const Trigger *find_for_insert(Span<const Trigger> triggers, const Trigger &like) {
    const Trigger *found = std::find_if(triggers.begin(), triggers.end(), [&](const Trigger &trigger) {
        return TRIGGER_FOR_INSERT(trigger.tgtype) && feed_one_history(like, trigger);
    });
    return found != triggers.end() ? found : nullptr;
}

const char *trigger_name(const char *word, const Trigger &original) {
    char *id = pstrdup(original.tgargs[kHistoryId]);
    *std::remove(id, id + strlen(id), '-') = '\0';
    return psprintf("hevo_%s_%s", word, id);
}

// Not hevo_load_ID, which an older dump may be about to bring for this partition.
const char *name_in_partition(const Trigger &original) {
    return trigger_name("load_part", original);
}

// Not by SQL, where only the history's owner may make one. PostgreSQL still checks the TRIGGER privilege.
void copy_trigger(const Trigger &original, Oid table, const char *name, int16 event, char fires) {
    TriggerTransition *rows = makeNode(TriggerTransition);
    rows->name = pstrdup(kStagedRows);
    rows->isNew = rows->isTable = true;
    CreateTrigStmt *statement = makeNode(CreateTrigStmt);
    statement->replace = true;
    statement->trigname = pstrdup(name);
    statement->timing = TRIGGER_TYPE_AFTER;
    statement->events = event;
    statement->transitionRels = list_of({rows});
    for (char *argument : Span(original.tgargs, original.tgnargs))
        statement->args = lappend(statement->args, makeString(argument));
    CreateTriggerFiringOn(statement, "", table, InvalidOid, InvalidOid, InvalidOid, original.tgfoid, InvalidOid,
                          nullptr, false, false, fires);
    CommandCounterIncrement();
}

void copy_for_both_events(const Trigger &original, Oid table, const char *name_for_insert) {
    const bool is_disabled = original.tgenabled == TRIGGER_DISABLED;
    copy_trigger(original, table, name_for_insert, TRIGGER_TYPE_INSERT, original.tgenabled);
    // See is_attachment_disabled().
    copy_trigger(original, table, trigger_name("reload", original), TRIGGER_TYPE_UPDATE,
                 is_disabled ? TRIGGER_FIRES_ON_ORIGIN : original.tgenabled);
}

void drop_trigger(const Trigger &trigger) {
    const ObjectAddress address{TriggerRelationId, trigger.tgoid, 0};
    performDeletion(&address, DROP_RESTRICT, PERFORM_DELETION_INTERNAL);
    CommandCounterIncrement();
}

// The table and its partitions, but for foreign ones, which can have no transition table.
Span<Oid> tree_of(Oid table) {
    List *members = get_rel_relkind(table) == RELKIND_PARTITIONED_TABLE
                        ? find_all_inheritors(table, ShareRowExclusiveLock, nullptr)
                        : lappend_oid(NIL, table);
    Vector<Oid> tree = make_vector<Oid>();
    for (int i = 0; i < list_length(members); i++)
        if (get_rel_relkind(list_nth_oid(members, i)) != RELKIND_FOREIGN_TABLE)
            tree.push(list_nth_oid(members, i));
    return tree;
}

// Returns false if the partition was attached to that history already.
bool copy_to_partition(const Trigger &original, Oid partition, bool replaces) {
    const Trigger *own = find_for_insert(attachment_triggers(partition), original);
    if (own == nullptr || replaces)
        copy_for_both_events(original, partition, own != nullptr ? own->tgname : name_in_partition(original));
    return own == nullptr;
}

} // namespace

const Trigger *complete_attachment(Oid table, const char *trigger_name) {
    const Span<Trigger> triggers = attachment_triggers(table);
    const Trigger *original = std::find_if(triggers.begin(), triggers.end(), [&](const Trigger &trigger) {
        return TRIGGER_FOR_INSERT(trigger.tgtype) && same_name(trigger.tgname, trigger_name);
    });
    if (original == triggers.end())
        return nullptr;
    copy_for_both_events(*original, table, trigger_name);
    for (const Trigger &other : triggers)
        if (&other != original && same_name(other.tgname, name_in_partition(*original)))
            drop_trigger(other);
    // An earlier release has given the partitions of its time their own, perhaps with other arguments.
    const bool replaces = !same_name(original->tgnewtable, kFormerStagedRows);
    for (const Oid member : tree_of(table))
        if (member != table)
            copy_to_partition(*original, member, replaces);
    return original;
}

bool is_incomplete_attachment(const CreateTrigStmt &statement) {
    return list_length(statement.transitionRels) == 1 &&
           same_name(linitial_node(TriggerTransition, statement.transitionRels)->name, kFormerStagedRows);
}

void attach_partition(Oid partition, Callback<const Trigger &> joined) {
    for (const Trigger &original : attachment_triggers(get_partition_parent(partition, true))) {
        if (!TRIGGER_FOR_INSERT(original.tgtype))
            continue;
        bool is_new = false;
        for (const Oid member : tree_of(partition))
            is_new |= copy_to_partition(original, member, false) && member == partition;
        if (is_new && original.tgenabled != TRIGGER_DISABLED)
            joined(original);
    }
}

void detach_partition(Oid partition, Oid former_parent) {
    const Span<Trigger> of_parent = attachment_triggers(former_parent);
    if (of_parent.empty())
        return;
    for (const Oid member : tree_of(partition))
        for (const Trigger &trigger : attachment_triggers(member))
            if (find_for_insert(of_parent, trigger) != nullptr)
                drop_trigger(trigger);
}

bool is_attachment_disabled(Relation table, const Trigger &trigger) {
    const Trigger *original = find_for_insert({table->trigdesc->triggers, table->trigdesc->numtriggers}, trigger);
    return original != nullptr && original->tgenabled == TRIGGER_DISABLED;
}

} // namespace hevo
