#include "sources/following/layout.h"

extern "C" {
#include "libpq/pqformat.h"
}

namespace hevo {
namespace {

bool match_exactly(Span<SentColumn> sent, const FollowedTable &table, bool is_partition) {
    int count = 0;
    for (const FollowedColumn &column : table.columns) {
        if (!column.is_published)
            continue;
        const auto is_same = [&](const SentColumn &one) {
            return same_name(one.name, column.name) && one.type == column.type && one.typmod == column.typmod;
        };
        const int place = count++;
        SentColumn *found = place < sent.size() && is_same(sent[place]) ? &sent[place]
                            : is_partition ? std::find_if(sent.begin(), sent.end(), is_same)
                                           : sent.end();
        if (found == sent.end())
            return false;
        found->followed = &column;
    }
    return count == sent.size();
}

bool has_known_identity(Span<const SentColumn> sent, const FollowedTable &table) {
    Vector<const char *> identity = make_vector<const char *>();
    for (const SentColumn &column : sent)
        if (column.identifies_row)
            identity.push(column.name);
    return identity.empty() || std::any_of(table.keys.begin(), table.keys.end(), [&](Names key) {
               return std::is_permutation(key.begin(), key.end(), identity.begin(), identity.end(), same_name);
           });
}

// A partition has a replica identity of its own. If that lacks a column of the key, a change of key goes unseen.
bool identity_holds_key(Span<const SentColumn> sent, const FollowedTable &table) {
    const auto is_missed = [&](const SentColumn &column) {
        return !column.identifies_row && !table.keys.empty() && find_name(table.keys[0], column.name) >= 0;
    };
    return std::none_of(sent.begin(), sent.end(), is_missed) ||
           std::none_of(sent.begin(), sent.end(), [](const SentColumn &column) { return column.identifies_row; });
}

// Returns whether that left no doubt. Of several columns that have had a name, it is the oldest of the right type.
bool match_by_name(Span<SentColumn> sent, const FollowedTable &table) {
    bool is_sure = true;
    for (SentColumn &one : sent)
        one.followed = nullptr;
    for (SentColumn &one : sent) {
        int candidates = 0;
        for (const FollowedColumn &column : table.columns) {
            if (!column.was_named(one.name))
                continue;
            candidates++;
            const bool is_better =
                one.followed == nullptr || (one.followed->type != one.type && column.type == one.type);
            if (is_better &&
                std::none_of(sent.begin(), &one, [&](const SentColumn &other) { return other.followed == &column; }))
                one.followed = &column;
        }
        is_sure &= candidates == 1 && one.followed != nullptr;
    }
    return is_sure;
}

// A column that has since replaced another, and taken its place in the history, was one of its own while both existed.
void unmatch_successors(Span<SentColumn> sent) {
    for (SentColumn &one : sent) {
        const auto is_replaced = [&](const SentColumn &other) {
            return other.followed != nullptr && !other.followed->is_published && other.followed->place >= 0 &&
                   other.followed->place == one.followed->place;
        };
        if (one.followed != nullptr && one.followed->is_published && std::any_of(sent.begin(), sent.end(), is_replaced))
            one.followed = nullptr;
    }
}

const char *read_name(StringInfo message) {
    const char *name = pq_getmsgrawstring(message);
    pg_verifymbstr(name, static_cast<int>(strlen(name)), false);
    return pstrdup(name);
}

} // namespace

Layout Layout::of_catalog(const FollowedTable &table) {
    Vector<SentColumn> columns = make_vector<SentColumn>();
    for (const FollowedColumn &column : table.columns)
        if (column.is_published && column.place >= 0)
            columns.push({column.name, column.type, column.typmod, false, &column});
    return {columns};
}

// Not logicalrep_read_rel, which drops the typmods, and takes the names to be in our own client's encoding.
Layout Layout::read(StringInfo message) {
    Layout layout;
    layout.schema = read_name(message);
    layout.name = quote_qualified_identifier(layout.schema, read_name(message));
    layout.has_whole_old_rows = pq_getmsgbyte(message) == REPLICA_IDENTITY_FULL;
    layout.columns = make_array<SentColumn>(pq_getmsgint(message, 2));
    for (SentColumn &column : layout.columns) {
        column.identifies_row = (pq_getmsgbyte(message) & 1) != 0;
        column.name = read_name(message);
        column.type = pq_getmsgint(message, 4);
        column.typmod = static_cast<int32>(pq_getmsgint(message, 4));
    }
    return layout;
}

void Layout::match_with(const FollowedTable &table, bool is_partition) {
    if (match_exactly(columns, table, is_partition)) {
        if (is_partition)
            match = identity_holds_key(columns, table) ? Match::Exact : Match::Guessed;
        else
            match = has_whole_old_rows || has_known_identity(columns, table) ? Match::Exact : Match::Earlier;
    } else if (table.keeps_order && !table.is_leaving && !is_partition && columns.size() <= table.columns.size()) {
        match = Match::Earlier;
        for (int i = 0; i < columns.size(); i++)
            columns[i].followed = &table.columns[i];
    } else {
        match = match_by_name(columns, table) ? Match::Earlier : Match::Guessed;
    }
    if (match != Match::Exact)
        unmatch_successors(columns);
}

} // namespace hevo
