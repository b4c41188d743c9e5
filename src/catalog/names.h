// The column names that are never data, and those that a message's fields get.
#pragma once

#include "pg/text.h"

namespace hevo {

// The metadata columns of a history table, but for __hevo_id.
enum Meta {
    kValidFrom,
    kValidTo,
    kIsActive,
    kMarkedDeleted,
    kOpType,
    kSourceModifiedAt,
    kSequence,
    kIngestedAt,
    kLoadId,
    kLoadedAt,
    kMetaCount
};

constexpr std::array<const char *, kMetaCount> kMetaNames{
    "__hevo__valid_from", "__hevo__valid_to",           "__hevo__is_active", "__hevo__marked_deleted",
    "__hevo_op_type",     "__hevo__source_modified_at", "__hevo__sequence",  "__hevo__ingested_at",
    "__hevo__load_id",    "__hevo__loaded_at"};

constexpr const char *kIdName = "__hevo_id";
// Ordinary names, but for a history with an audit trail.
constexpr const char *kActorName = "__hevo__actor";
constexpr const char *kTransactionName = "__hevo__transaction";

// What a staged column can say about its event. The first three are the history's time_column and so on.
enum class Control {
    OwnTime,
    OwnOp,
    OwnSequence,
    Time,
    IngestedAt,
    Op,
    MarkedDeleted,
    Sequence,
    Unchanged,
    Id,
    FileName,
    RowNumber,
};
constexpr int kControlCount = static_cast<int>(Control::RowNumber) + 1;

const char *name_of(Control control); // nullptr for the history's own three

// Both ignore case.
std::optional<Control> control_named(const char *name);
bool is_reserved(const char *name);

// The column that a message's field adds. A field's name can be anything. One that no column can have ends in a hash of
// the whole, so two never become one.
const char *column_name_for(std::string_view field);

// What PostgreSQL makes of a name that is too long, as in CREATE TABLE.
std::string_view cut_name(std::string_view name);

// Whether a name in a setting means the field, in any case: it is the field's own, its cut name, or its column's.
bool names_field(std::string_view name, std::string_view field);

} // namespace hevo
