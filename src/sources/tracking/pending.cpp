#include "sources/tracking/pending.h"

#include "catalog/cache.h"
#include "pg/settings.h"
#include "sources/tracking/recorder.h"

namespace hevo {
namespace {

Vector<PendingChanges *> *pending = nullptr;

// What precedes each value of a key in the log.
struct PartHeader {
    Oid type;
    int size;
};

} // namespace

PendingChanges &PendingChanges::of(const Tracking &tracking) {
    for (PendingChanges *changes : all())
        if (changes->tracking_ == tracking)
            return *changes;
    expect_flush();
    return *in_context(TopTransactionContext, [&] {
        if (pending == nullptr)
            pending = make<Vector<PendingChanges *>>(make_vector<PendingChanges *>());
        return pending->push(make<PendingChanges>(tracking));
    });
}

Span<PendingChanges *> PendingChanges::all() {
    return pending != nullptr ? *pending : Span<PendingChanges *>();
}

void PendingChanges::forget_all() {
    pending = nullptr;
}

PendingChanges::PendingChanges(const Tracking &tracking) : tracking_(tracking), catalog_changes_(catalog_changes()) {
    initStringInfo(&actor_setting_);
}

bool PendingChanges::may_be_outdated() const {
    return catalog_changes_ != catalog_changes();
}

PendingChanges::State &PendingChanges::state_to_change() {
    const SubTransactionId present = GetCurrentSubTransactionId();
    if (present != TopSubTransactionId && (savepoints_.empty() || savepoints_.back().subtransaction != present))
        savepoints_.push({present, state_});
    return state_;
}

void PendingChanges::end_subtransaction(SubTransactionId ended, SubTransactionId parent, bool is_committed) {
    if (savepoints_.empty() || savepoints_.back().subtransaction != ended)
        return;
    const int outer = savepoints_.size() - 1;
    if (!is_committed) {
        state_ = savepoints_.back().state;
        log_.cut_back(state_.due.to);
        emptied_.shrink(state_.emptied);
        forget_repeated_values();
    } else if (outer == 0 || savepoints_[outer - 1].subtransaction != parent) {
        savepoints_.back().subtransaction = parent;
        return;
    }
    savepoints_.shrink(outer);
}

void PendingChanges::forget_repeated_values() {
    leaf_ = {};
    session_user_ = InvalidOid;
}

void PendingChanges::append(Tag tag, const void *bytes, int size) {
    State &state = state_to_change();
    char *entry = log_.extend(1 + size);
    *entry = static_cast<char>(tag);
    memcpy(entry + 1, bytes, size);
    state.due.to = log_.size();
}

void PendingChanges::begin_write(Oid writer) {
    state_to_change().due.writer = writer;
    if (session_user_ == GetSessionUserId() && strcmp(actor_setting_.data, settings::actor) == 0)
        return;
    const char *actor = *settings::actor != '\0' ? settings::actor : GetUserNameFromId(GetSessionUserId(), false);
    const int size = static_cast<int>(strlen(actor)) + 1;
    append(Tag::Actor, &size, sizeof(size));
    memcpy(log_.extend(size), actor, size);
    state_.due.to = log_.size();

    resetStringInfo(&actor_setting_);
    appendStringInfoString(&actor_setting_, settings::actor);
    session_user_ = GetSessionUserId();
}

void PendingChanges::add_row(Relation leaf, const ItemPointerData &place) {
    if (!(PendingChange::Leaf::of(leaf) == leaf_)) {
        leaf_ = PendingChange::Leaf::of(leaf);
        append(Tag::Leaf, &leaf_, sizeof(leaf_));
    }
    append(Tag::Row, &place, sizeof(place));
    state_.last_row_end = log_.size();
    state_.due.changes++;
}

void PendingChanges::add_departure(TupleTableSlot *row, Span<const int> key) {
    // A row with no key was never a record.
    if (std::any_of(key.begin(), key.end(), [&](int position) { return slot_attisnull(row, position + 1); }))
        return;
    const int parts = key.size();
    append(Tag::Departure, &parts, sizeof(parts));
    for (const int position : key) {
        Form_pg_attribute column = TupleDescAttr(row->tts_tupleDescriptor, position);
        Datum value = row->tts_values[position];
        if (column->attlen == -1)
            value = PointerGetDatum(PG_DETOAST_DATUM_PACKED(value));
        const PartHeader header{column->atttypid,
                                static_cast<int>(datumEstimateSpace(value, false, column->attbyval, column->attlen))};
        memcpy(log_.extend(sizeof(header)), &header, sizeof(header));
        char *place = log_.extend(header.size);
        datumSerialize(value, false, column->attbyval, column->attlen, &place);
    }
    state_.due.to = log_.size();
    state_.due.changes++;
}

Span<const PendingChange::KeyPart> PendingChanges::read_key(int64 &position) {
    int parts;
    log_.read(position, &parts, sizeof(parts));
    const Span<PendingChange::KeyPart> key = make_array<PendingChange::KeyPart>(parts);
    for (PendingChange::KeyPart &part : key) {
        PartHeader header;
        log_.read(position, &header, sizeof(header));
        auto *bytes = static_cast<char *>(palloc(header.size));
        log_.read(position, bytes, header.size);
        bool is_null;
        part = {header.type, datumRestore(&bytes, &is_null)};
    }
    return key;
}

void PendingChanges::note_emptied(Oid leaf) {
    State &state = state_to_change();
    emptied_.push({leaf, log_.size()});
    state.emptied = emptied_.size();
    leaf_ = {};
}

int64 PendingChanges::last_emptied_at(Oid leaf) const {
    int64 position = -1;
    for (const Emptied &emptied : emptied_)
        if (emptied.leaf == leaf)
            position = emptied.position;
    return position;
}

bool PendingChanges::ends_emptied(Oid leaf) const {
    return last_emptied_at(leaf) >= state_.last_row_end;
}

void PendingChanges::reread(Oid requester) {
    begin_write(requester);
    state_.due.must_reread = true;
    state_.due.is_retired = false;
}

void PendingChanges::catch_up(Oid requester) {
    reread(requester);
    state_.due.is_catching_up = true;
}

void PendingChanges::retire(Oid requester) {
    take();
    reread(requester);
    state_.due.is_retired = true;
}

void PendingChanges::note_trigger_change() {
    state_to_change().due.triggers_changed = true;
}

Due PendingChanges::take() {
    forget_repeated_values();
    return std::exchange(state_to_change().due, Due{log_.size(), log_.size()});
}

const char *PendingChanges::read(const Due &due, Callback<const PendingChange &> visit) {
    MemoryContext per_change = new_context("hevo pending change");
    StringInfoData actor;
    initStringInfo(&actor);
    PendingChange change;
    int64 emptied_at = -1;
    for (int64 position = due.from; position < due.to;) {
        CHECK_FOR_INTERRUPTS();
        Tag tag;
        log_.read(position, &tag, sizeof(tag));
        if (tag == Tag::Actor) {
            int size;
            log_.read(position, &size, sizeof(size));
            enlargeStringInfo(&actor, size);
            log_.read(position, actor.data, size);
            change.actor = actor.data;
        } else if (tag == Tag::Leaf) {
            log_.read(position, &change.leaf, sizeof(change.leaf));
            emptied_at = last_emptied_at(change.leaf.table);
        } else {
            in_context(per_change, [&] {
                change.kind = tag == Tag::Row ? PendingChange::Kind::Row : PendingChange::Kind::Departure;
                if (tag == Tag::Row)
                    log_.read(position, &change.place, sizeof(change.place));
                else
                    change.key = read_key(position);
                if (tag == Tag::Departure || position > emptied_at)
                    visit(change);
            });
            MemoryContextReset(per_change);
        }
    }
    MemoryContextDelete(per_change);
    return actor.data;
}

} // namespace hevo
