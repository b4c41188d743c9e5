{# Loads a model's rows into a history, in one transaction with its hooks. It never drops or empties the table. #}
{% materialization history, adapter='postgres' %}
  {% set options = hevo_history.history_options() %}
  {% set target_relation = this.incorporate(type='table') %}
  {% set existing = load_cached_relation(this) %}
  {% if existing is not none and not existing.is_table %}
    {% do exceptions.relation_wrong_type(existing, 'table') %}
  {% elif existing is not none and should_full_refresh() %}
    {% do log(this ~ " is a history, which a full refresh keeps.", info=true) %}
  {% endif %}
  {% set history = hevo_history.quoted_name(this) %}
  {% set staged = 'pg_temp.dbt_model' %}

  {{ run_hooks(pre_hooks, inside_transaction=false) }}
  {{ run_hooks(pre_hooks, inside_transaction=true) }}

  {% if not hevo_history.query_rows("SELECT 1 FROM pg_catalog.pg_extension WHERE extname = 'hevo_history'") %}
    {% do exceptions.raise_compiler_error("This database lacks the extension. Run CREATE EXTENSION hevo_history.") %}
  {% endif %}
  {# As a view, the model's SQL needs no quoting, and its rows are not stored on the way. #}
  {% call statement('staged') %}
    {{ config.get('sql_header') or '' }}
    CREATE TEMPORARY VIEW {{ staged }} AS (
      {{ sql }}
    )
  {% endcall %}
  {% do hevo_history.declare_history(history, existing, staged, options) %}
  {% if existing is none %}
    {% do create_indexes(target_relation) %}
  {% endif %}
  {% do hevo_history.load_history(history, staged, options) %}
  {% call statement('unstaged') %}DROP VIEW {{ staged }}{% endcall %}

  {% do apply_grants(target_relation, config.get('grants'),
                     should_revoke=should_revoke(existing, full_refresh_mode=false)) %}
  {% do persist_docs(target_relation, model) %}
  {{ run_hooks(post_hooks, inside_transaction=true) }}
  {% do adapter.commit() %}
  {{ run_hooks(post_hooks, inside_transaction=false) }}
  {{ return({'relations': [target_relation]}) }}
{% endmaterialization %}
