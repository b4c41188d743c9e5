#include "core/column_plan.h"

#include <gtest/gtest.h>
#include <strings.h>

#include <algorithm>
#include <map>
#include <random>
#include <set>

#include "support/letters.h"

namespace hevo::test {
namespace {

using Obstacle = ColumnPlan::Obstacle;
using Kind = ColumnStep::Kind;
using Texts = std::vector<std::string>;

enum Type { kInt, kBigint, kText, kPadded, kDate, kPositive }; // the last is a domain over kInt
const Texts type_names{"int", "bigint", "text", "padded", "date", "positive"};

SourceColumn kept(const char *name, Type type) {
    return {name, type, name, type, name};
}
SourceColumn added(const char *name, Type type) {
    return {name, type};
}
SourceColumn dropped(const char *name, Type type) {
    return {nullptr, 0, name, type, name};
}
SourceColumn renamed(const char *former, const char *name, Type type) {
    return {name, type, former, type, former};
}
SourceColumn retyped(const char *name, Type former, Type type) {
    return {name, type, name, former, name};
}

class ColumnPlans : public testing::Test, private ColumnFacts {
protected:
    // The key is added to both, unless the source says what became of it.
    Texts steps(std::vector<HistoryColumn> history, std::vector<SourceColumn> source) {
        if (std::none_of(history.begin(), history.end(), [](const HistoryColumn &column) { return column.is_key; })) {
            history.push_back({"id", kInt, true});
            source.push_back(kept("id", kInt));
        }
        plan = plan_columns(arena_, {history.data(), static_cast<int>(history.size())},
                            {source.data(), static_cast<int>(source.size())}, rules, *this);
        Texts texts;
        for (const ColumnStep &step : plan.steps) {
            const Texts verbs{"widen ", "convert ", "allow null ", "set aside ", "rename ", "add "};
            texts.push_back(verbs[static_cast<int>(step.kind)] + step.column);
            if (step.kind != Kind::AllowNull)
                texts.back() += " " + (step.new_name != nullptr ? step.new_name : type_names[step.type]);
        }
        return texts;
    }

    ColumnRules rules;
    std::set<std::string> unconvertible;
    std::set<std::string> not_null;
    ColumnPlan plan;

private:
    NameUse use_of(const char *name) override {
        const std::map<std::string, NameUse> uses{
            {"secret", NameUse::Excluded}, {"local", NameUse::NotLoaded}, {"__hevo", NameUse::Reserved}};
        return uses.count(name) > 0 ? uses.at(name) : NameUse::Data;
    }
    int find_name(Span<const char *> names, const char *name) override {
        for (const auto compare : {strcmp, strcasecmp})
            for (int i = 0; i < names.size(); i++)
                if (names[i] != nullptr && compare(names[i], name) == 0)
                    return i;
        return -1;
    }
    const char *with_suffix(const char *name, const char *suffix, int number) override {
        return names_.insert(std::string(name) + suffix + (number != 0 ? std::to_string(number) : "")).first->c_str();
    }
    TypeId without_domains(TypeId type) override { return type == kPositive ? kInt : type; }
    bool is_text(TypeId type) override { return type == kText; }
    bool holds_all_of(TypeId wide, TypeId narrow) override {
        return wide == narrow || (wide == kBigint && narrow == kInt) || (wide == kText && narrow == kPadded);
    }
    bool prints_alike(TypeId /*wide*/, TypeId narrow) override { return narrow != kPadded; }
    bool all_convert(const HistoryColumn &column, TypeId /*type*/) override {
        return unconvertible.count(column.name) == 0;
    }
    bool forbids_null(const HistoryColumn &column) override { return not_null.count(column.name) > 0; }

    HeapArena arena_;
    std::set<std::string> names_;
};

TEST_F(ColumnPlans, NothingChanged) {
    EXPECT_EQ(steps({{"a", kInt}, {"gone", kText}}, {kept("a", kInt)}), Texts{});
    EXPECT_EQ(plan.stale_column, nullptr);
}

TEST_F(ColumnPlans, ANewColumnIsAddedWithoutItsDomain) {
    EXPECT_EQ(steps({}, {added("a", kPositive)}), Texts{"add a int"});
    EXPECT_EQ(plan.obstacle, Obstacle::None);
}

TEST_F(ColumnPlans, WithoutEvolveOnlyAdditionsAreBlocked) {
    rules.evolve = false;
    EXPECT_EQ(steps({}, {added("a", kInt)}), Texts{"add a int"});
    EXPECT_EQ(plan.obstacle, Obstacle::MayNotEvolve);
    EXPECT_EQ(steps({{"a", kInt}}, {retyped("a", kInt, kBigint)}), Texts{"widen a bigint"});
    EXPECT_EQ(plan.obstacle, Obstacle::None);
}

TEST_F(ColumnPlans, ColumnsThatAreKeptOutStayOutUnderAnyName) {
    EXPECT_EQ(steps({}, {renamed("secret", "password", kText), added("local", kInt), added("__hevo", kInt)}), Texts{});
    EXPECT_STREQ(plan.targets[0], "secret");
    EXPECT_EQ(plan.targets[2], nullptr);
    EXPECT_EQ(steps({{"a", kText}}, {renamed("a", "secret", kText)}), Texts{});
    EXPECT_STREQ(plan.targets[0], "secret");
}

TEST_F(ColumnPlans, ARenameIsFollowedUnlessTheNameIsTheUsers) {
    EXPECT_EQ(steps({{"a", kInt}}, {renamed("a", "b", kInt)}), Texts{"rename a b"});
    EXPECT_EQ(steps({{"mine", kInt}}, {{"b", kInt, "a", kInt, "mine"}}), Texts{});
    EXPECT_EQ(steps({{"a", kInt}}, {renamed("a", "__hevo", kInt)}), Texts{});
    rules.keeps_names = true;
    EXPECT_EQ(steps({{"a", kInt}}, {renamed("a", "b", kInt), added("a", kText)}), Texts{"add a_2 text"});
    EXPECT_STREQ(plan.targets[0], "a");
}

TEST_F(ColumnPlans, ColumnsTradeNames) {
    EXPECT_EQ(steps({{"a", kInt}, {"b", kText}}, {renamed("a", "b", kInt), renamed("b", "a", kText)}),
              (Texts{"rename a a_renaming", "rename b a", "rename a_renaming b"}));
}

TEST_F(ColumnPlans, ATypeIsWidenedOrConvertedOrSetAside) {
    EXPECT_EQ(steps({{"a", kInt}}, {retyped("a", kInt, kBigint)}), Texts{"widen a bigint"});
    EXPECT_EQ(plan.stale_column, nullptr);
    EXPECT_EQ(steps({{"a", kBigint}}, {retyped("a", kBigint, kInt)}), Texts{"convert a int"});
    EXPECT_STREQ(plan.stale_column, "a");
    unconvertible = {"a"};
    EXPECT_EQ(steps({{"a", kText}, {"a_former", kDate}}, {retyped("a", kText, kInt)}),
              (Texts{"set aside a a_former2", "add a int"}));
    EXPECT_EQ(steps({{"a", kText}}, {{"b", kInt, "a", kText, "a"}}), (Texts{"set aside a b_former", "add b int"}));
}

TEST_F(ColumnPlans, ATypeThatTheUserChoseStaysWhileItFits) {
    EXPECT_EQ(steps({{"a", kText}}, {retyped("a", kInt, kDate)}), Texts{});
    EXPECT_EQ(steps({{"a", kBigint}}, {retyped("a", kInt, kDate)}), Texts{"convert a date"});
    EXPECT_EQ(steps({{"a", kPositive}}, {retyped("a", kPositive, kInt)}), Texts{"widen a int"});
}

TEST_F(ColumnPlans, TheNameOfADroppedColumnIsTakenAgain) {
    rules.keeps_names = true;
    EXPECT_EQ(steps({{"a", kText}}, {dropped("a", kText), added("A", kText)}), Texts{});
    EXPECT_STREQ(plan.stale_column, "A");
    EXPECT_EQ(steps({{"a", kText}, {"b", kInt}}, {renamed("b", "a", kInt)}),
              (Texts{"set aside a a_former", "rename b a"}));
    EXPECT_EQ(plan.stale_column, nullptr);
    EXPECT_EQ(steps({{"a", kText}, {"a_2", kInt}}, {{nullptr, 0, "old", kText, "a"}, {"a", kInt, "a", kInt, "a_2"}}),
              (Texts{"set aside a a_former", "rename a_2 a"}));
    unconvertible = {"a"};
    EXPECT_EQ(steps({{"a", kText}}, {added("a", kInt)}), (Texts{"set aside a a_former", "add a int"}));
}

TEST_F(ColumnPlans, AColumnAddedByHandIsMeantForItsNamesake) {
    EXPECT_EQ(steps({{"a", kInt}, {"b", kInt, false, true}}, {renamed("a", "b", kInt)}), Texts{});
    EXPECT_STREQ(plan.targets[0], "b");
    EXPECT_STREQ(plan.stale_column, "b");
    EXPECT_EQ(steps({{"b", kInt, false, true}}, {added("b", kInt)}), Texts{});
    EXPECT_EQ(plan.stale_column, nullptr);
}

TEST_F(ColumnPlans, AColumnThatWillGetNullsAllowsThem) {
    not_null = {"a"};
    EXPECT_EQ(steps({{"a", kPositive}}, {dropped("a", kPositive)}), (Texts{"widen a int", "allow null a"}));
    EXPECT_EQ(steps({{"a", kInt}}, {{"a", kInt, "a", kInt, "a", true}}), Texts{"allow null a"});
    EXPECT_EQ(steps({{"a", kInt}}, {kept("a", kInt)}), Texts{});
}

TEST_F(ColumnPlans, TheKeyIsNeverSetAside) {
    steps({{"k", kInt, true}}, {dropped("k", kInt)});
    EXPECT_EQ(plan.obstacle, Obstacle::LostKey);
    steps({{"k", kInt, true}}, {renamed("k", "secret", kInt)});
    EXPECT_EQ(plan.obstacle, Obstacle::LostKey);
    EXPECT_EQ(steps({{"k", kPadded, true}}, {retyped("k", kPadded, kText)}), Texts{"convert k text"});
    unconvertible = {"k"};
    steps({{"k", kInt, true}}, {retyped("k", kInt, kDate)});
    EXPECT_EQ(plan.obstacle, Obstacle::KeyDoesNotConvert);
}

// Runs each plan on a model of the history.
TEST_F(ColumnPlans, AnyMigrationLeavesEachColumnOneOfItsOwnAndLosesNone) {
    std::mt19937 random(1);
    std::vector<const char *> names{"a", "b", "c", "d", "a_former", "a_2"};
    const auto any_type = [&] { return static_cast<Type>(random() % kPositive); };
    for (int round = 0; round < 2000; round++) {
        rules.keeps_names = random() % 2 == 0;
        std::shuffle(names.begin(), names.end(), random);
        unconvertible = {names[0], names[1]};
        std::vector<HistoryColumn> history;
        std::vector<SourceColumn> source;
        std::map<std::string, TypeId> model;
        for (int i = 0; i < 4; i++) {
            history.push_back({names[i], any_type()});
            model[names[i]] = history.back().type;
            source.push_back(random() % 4 == 0 ? SourceColumn{} : dropped(names[i], Type(history.back().type)));
        }
        std::shuffle(names.begin(), names.end(), random);
        for (int i = 0; i < 4; i++)
            if (random() % 4 != 0) {
                source[i].name = names[i];
                source[i].type = random() % 2 == 0 ? any_type() : source[i].former_type;
            }

        steps(history, source);
        for (const ColumnStep &step : plan.steps) {
            ASSERT_EQ(model.count(step.column), step.kind == Kind::Add ? 0U : 1U) << round;
            if (step.new_name != nullptr) {
                ASSERT_TRUE(model.emplace(step.new_name, model[step.column]).second) << round;
                model.erase(step.column);
            } else {
                model[step.column] = step.type;
            }
        }
        for (int i = 0; i < 4; i++) {
            if (source[i].name == nullptr)
                continue;
            const auto fed = model.extract(plan.targets[i]);
            ASSERT_FALSE(fed.empty()) << round;
            const TypeId had = fed.mapped();
            const TypeId needed = source[i].type;
            EXPECT_TRUE(had == needed || (had == kBigint && needed == kInt) || (had == kText && needed == kPadded));
            if (!rules.keeps_names) {
                EXPECT_STREQ(plan.targets[i], source[i].name) << round;
            }
        }
    }
}

} // namespace
} // namespace hevo::test
