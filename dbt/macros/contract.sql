{# A contract's constraints are about the model's rows. They cannot be the history's, where a key has many versions. #}

{# Puts the rows into a table with the contract's types and constraints, and returns its name. The caller drops it. #}
{% macro stage_under_contract(query) %}
  {# Not a temporary one, which could have no foreign key. #}
  {% set staged = hevo_history.sql_name(make_intermediate_relation(this, '__dbt_rows')) %}
  {% set provided = get_column_schema_from_query(query) | map(attribute='name') | list %}
  {% set contract = model.columns %}
  {# The contract may also list the columns that the history adds. dbt's macros take theirs from the model. #}
  {% do model.update({'columns': {}}) %}
  {% for name, column in contract.items() if name in provided or not name.startswith('__hevo') %}
    {% do model.columns.update({name: column}) %}
  {% endfor %}
  {% do get_assert_columns_equivalent(query) %}
  {% call statement('staged') %}
    CREATE UNLOGGED TABLE {{ staged }} {{ get_table_columns_and_constraints() }};
    INSERT INTO {{ staged }} {{ get_select_subquery(query ~ '\n') }}
  {% endcall %}
  {% do model.update({'columns': contract}) %}
  {{ return(staged) }}
{% endmacro %}

{# A load converts its values to the types that the history has, which its readers would then get. #}
{% macro check_contracted_types(history) %}
  {% set query %}
    CREATE TEMPORARY VIEW dbt_contract AS {{ get_empty_schema_sql(model.columns) }};
    SELECT format('%I is %s, not %s', attname, format_type(h.atttypid, h.atttypmod),
                  format_type(c.atttypid, c.atttypmod))
    FROM pg_catalog.pg_attribute h JOIN pg_catalog.pg_attribute c USING (attname)
    WHERE h.attrelid = {{ hevo_history.as_literal(history) }}::regclass
      AND c.attrelid = 'pg_temp.dbt_contract'::regclass AND (h.atttypid, h.atttypmod) <> (c.atttypid, c.atttypmod)
    ORDER BY c.attnum
  {% endset %}
  {% set differences = hevo_history.query_rows(query) | map('first') | list %}
  {% call statement('checked') %}DROP VIEW pg_temp.dbt_contract{% endcall %}
  {% if differences %}
    {% do exceptions.raise_compiler_error("History " ~ history ~ " breaks its contract: " ~ differences | join('; ')
                                          ~ ". Change the type with ALTER TABLE, or in the contract.") %}
  {% endif %}
{% endmacro %}
