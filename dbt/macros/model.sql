{# What every materialization does before and after its own work, which shares one transaction with the hooks. #}

{# Returns the model's table, or none if it has none yet. #}
{% macro begin_model() %}
  {% set existing = load_cached_relation(this) %}
  {% if existing is not none and not (existing.is_table or existing.is_view) %}
    {% do exceptions.relation_wrong_type(existing, 'table') %}
  {% endif %}
  {% do run_hooks(pre_hooks, inside_transaction=false) %}
  {% do run_hooks(pre_hooks, inside_transaction=true) %}

  {% if not hevo_history.query_rows("SELECT 1 FROM pg_catalog.pg_extension WHERE extname = 'hevo_history'") %}
    {% do exceptions.raise_compiler_error("This database lacks the extension. Run CREATE EXTENSION hevo_history.") %}
  {% endif %}
  {% if config.get('sql_header') %}
    {% call statement('header') %}{{ config.get('sql_header') }}{% endcall %}
  {% endif %}
  {# A view, such as dbt clone leaves, holds no data. It goes with its dependents, as for any of dbt's tables. #}
  {% if existing is not none and existing.is_view %}
    {% do adapter.drop_relation(existing) %}
    {{ return(none) }}
  {% endif %}
  {{ return(existing) }}
{% endmacro %}

{% macro finish_model(existing) %}
  {% set relation = this.incorporate(type='table') %}
  {% if existing is none %}
    {% do create_indexes(relation) %}
  {% endif %}
  {% do apply_grants(relation, config.get('grants'), should_revoke=should_revoke(existing, full_refresh_mode=false)) %}
  {% do persist_docs(relation, model) %}
  {% do run_hooks(post_hooks, inside_transaction=true) %}
  {% do adapter.commit() %}
  {% do run_hooks(post_hooks, inside_transaction=false) %}
  {{ return({'relations': [relation]}) }}
{% endmacro %}

{# These flags cut the model's input short, which a history would take for deletes. #}
{% macro is_cut_short() %}
  {{ return(invocation_args_dict.get('empty') or invocation_args_dict.get('sample')) }}
{% endmacro %}

{# Makes the counts of a hevo.load_result the model's result. #}
{% macro report_load(result, always) %}
  {% set counts = [] %}
  {% for name in ['staged', 'versions_added', 'versions_changed', 'versions_removed', 'deleted', 'duplicates',
                  'skipped', 'rejected'] if result[name] or name in always %}
    {% do counts.append(result[name] ~ ' ' ~ name | replace('versions_', '')) %}
  {% endfor %}
  {% do store_raw_result('main', message='load ' ~ result.load_id ~ ': ' ~ counts | join(', '), code='LOAD',
                         rows_affected=result.versions_added + result.versions_changed + result.versions_removed) %}
{% endmacro %}
