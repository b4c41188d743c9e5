// What one DDL statement on a tracked table, or on its history, means for the tracking. Each step follows a change,
// reports what the user must do about it, or refuses it. All come after the statement has run.
#pragma once

#include "catalog/renames.h"
#include "catalog/trackings.h"

namespace hevo {

// Makes the histories follow the migrations of this transaction so far. Comes before its changes are recorded.
inline void follow_migrations() {}

class Migration {
public:
    explicit Migration(const Tracking &tracking);

    void rename_column(const char *former, const char *present);
    void drop_columns(Names dropped);
    void alter_table(const List *commands);
    void rename_table() const;

    void rename_history_column(const char *former, const char *present);
    void alter_history(const List *commands);

    [[noreturn]] void refuse(const char *what, const char *reason) const;

private:
    const Column *column_fed_by(const char *live_name) const;
    bool is_key(const Column &column) const;
    bool is_fed(const Column &column) const;
    ColumnType live_type(const char *live_name) const;
    const char *retyping(const Column &column, const ColumnType &type) const;
    const char *retyping_advice(const Column &column, const ColumnType &type) const;
    const char *track_call() const;

    void save_renames();
    void check_new_column(const char *name) const;
    void follow_types(Names retyped) const;
    void warn_of_type(const char *live_name, const char *reason) const;
    bool warn_if_null_fails(const Column &column) const;
    void warn_if_local(const char *live_name) const;
    void warn_of_values(Names rewritten) const;
    void check_table_setting(AlterTableType change) const;

    Oid live_;
    const char *live_name_;
    const History &history_;
    Names live_columns_; // by attribute number; nullptr for a dropped one
    Renames renames_;
};

template <typename T> Span<const T *> nodes_in(const List *list) {
    const Span<const T *> nodes = make_array<const T *>(list_length(list));
    for (int i = 0; i < nodes.size(); i++)
        nodes[i] = static_cast<const T *>(list_nth(list, i));
    return nodes;
}

} // namespace hevo
